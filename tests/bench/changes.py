"""The rows of speed.py for what a sandbox's supervisor costs. `scale` shrinks them for a trial."""

import io
import itertools
import math
import re
import shutil
import subprocess
import tarfile
import time
from collections.abc import Iterator
from pathlib import Path

from project import Command, Site, medians, sqlite_size
from row import Row, within

SOURCE = Path(__file__).resolve().parents[2]
GRANT = ["--write", ".", "--exec", "*"]
# As in the README's recipe. A pattern is held against every change.
RECIPE = [*GRANT, "--deny-read", "**/.env"]
TASKS = itertools.count()

CREATE_FILES = """
import os, sys
for number in range(int(sys.argv[1])):
    directory = f"node_modules/package-{number // 100}"
    if number % 100 == 0:
        os.makedirs(directory)
    os.close(os.open(f"{directory}/module-{number}.js", os.O_WRONLY | os.O_CREAT))
"""


def scaled(count: int, scale: float) -> int:
    return math.ceil(count * scale)


def new_task(site: Site, scope: Command, *flags: str) -> list[str | Path]:
    """The words before a command. A path's first change in a task is the one that costs most."""
    return [site.remit, "run", *site.token(f"task-{next(TASKS)}", *scope), *flags, "--"]


def await_receipts(site: Site) -> None:
    """remitd stores the waiting ones before it answers. They would slow the next run."""
    site.output(site.remit, "audit", "--type", "revocation")


def build(site: Site, scale: float) -> Iterator[Row]:
    for name in ("client", "include"):
        shutil.copytree(SOURCE / name, site.project / name)
    sources = sorted(Path("client").glob("base/*.c")) + sorted(Path("client").glob("token/*.c"))
    sources = sources[::3]
    command: Command = ["cc", "-O2", "-c", "-D_GNU_SOURCE", '-DREMIT_VERSION=""']
    command = [*command, "-Iclient", "-Iinclude", *sources]
    confined, free = site.race(scaled(9, scale), [*new_task(site, RECIPE), *command], command)
    yield Row(f"compiling {len(sources)} files", confined, "unconfined", free, 1.08)


def write_archive(path: Path, count: int) -> None:
    """Packages of twenty files in two directories, of 100 bytes to 8 KB."""
    with tarfile.open(path, "w") as archive:
        for number in range(count):
            directory = f"node_modules/package-{number // 20}" + ("/lib" * (number % 20 >= 10))
            if number % 10 == 0:
                member = tarfile.TarInfo(directory)
                member.type, member.mode = tarfile.DIRTYPE, 0o755
                archive.addfile(member)
            member = tarfile.TarInfo(f"{directory}/module-{number % 10}.js")
            member.size = 100 + 80 * (number % 10) ** 2 + 80 * (number % 20)
            archive.addfile(member, io.BytesIO(b"x" * member.size))


def unpack(site: Site, scale: float) -> Iterator[Row]:
    count = scaled(20_000, scale)
    write_archive(site.project / "packages.tar", count)
    # Root would also set each file's owner and mode, which an ordinary user's tar does not.
    extract = "tar -xf packages.tar --no-same-owner --no-same-permissions"
    remove = "rm -r node_modules"

    def timed(line: str, is_confined: bool) -> float:
        prefix = new_task(site, RECIPE) if is_confined else []
        took = site.time([*prefix, "sh", "-c", line])
        await_receipts(site)
        return took

    both = f"{extract} && {remove}"
    turns = []
    for _ in range(scaled(3, scale)):
        halves = timed(extract, False), timed(remove, False)
        site.output("sh", "-c", extract)
        turns.append([sum(halves), halves[1], timed(remove, True), timed(both, True)])
    free, free_removal, removal, confined = medians(turns)
    yield Row(f"unpacking and removing {count:,} files", confined, "unconfined", free, 2)
    yield Row("removing them, with each kept for undo", removal, "unconfined", free_removal)


def supervisor_peak(parent: int) -> int:
    """In bytes so far; 0 if this process has no supervisor now."""
    try:
        for child in Path(f"/proc/{parent}/task/{parent}/children").read_text().split():
            if Path(f"/proc/{child}/exe").readlink().name == "remit-supervisor":
                found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{child}/status").read_text())
                return int(found[1]) * 1024 if found else 0
    except (FileNotFoundError, ProcessLookupError):
        pass
    return 0


def sizes(site: Site, scale: float) -> Iterator[Row]:
    count = scaled(200_000, scale)
    command = [*new_task(site, RECIPE), "/usr/bin/python3", "-c", CREATE_FILES, str(count)]
    store = site.root / "home/service/remit.db"
    empty, peak = sqlite_size(store), 0
    with subprocess.Popen(command, env=site.env) as run:
        # To its very end, since it records the tree's state after the command has gone.
        while run.poll() is None:
            peak = max(peak, supervisor_peak(run.pid))
            time.sleep(0.002)
    if run.returncode != 0 or peak == 0:
        raise RuntimeError("the supervisor's memory was not measured")
    yield within(f"the supervisor's peak memory, {count:,} changes", peak / 1e6, 50, "MB")
    await_receipts(site)
    last = f"node_modules/package-{(count - 1) // 100}/module-{count - 1}.js"
    if last not in site.output(site.remit, "audit", "--json", "--path", last):
        raise RuntimeError("not every change was stored")
    yield within("a changed path in the store", (sqlite_size(store) - empty) / count, 200, "bytes")


def signals(site: Site, scale: float) -> Iterator[Row]:
    program = site.build / "tests/bench/interrupted"
    count = scaled(5000, scale)

    for handler, what, target in [
        ("interrupt", "calls that fail with `EINTR`", None),
        ("restart", "the same with `SA_RESTART`", 0),
    ]:
        printed = site.output(*new_task(site, RECIPE), program, str(count), handler)
        failed, sent = map(int, printed.split())
        yield Row(what, failed, f"{sent:,} signals", sent, target, "calls")


def growth(site: Site, turns: int, what: str, *scopes: Command) -> Row:
    """The scopes have some of something, and ten times as many."""
    some, many = site.race(turns, *([*new_task(site, scope), "true"] for scope in scopes))
    return Row(f"a launch with {what}", many, "a tenth as many", some, 10)


def denies(site: Site, scale: float) -> Iterator[Row]:
    turns = scaled(11, scale)
    paths, matches = scaled(30, scale), scaled(900, scale)

    def denying(count: int) -> Command:
        return [*GRANT, *(f"--deny-read=s/{number}" for number in range(count))]

    Path("s").mkdir()
    for number in range(10 * paths):
        Path(f"s/{number}").touch()
    yield growth(site, turns, f"{10 * paths} denies", denying(paths), denying(10 * paths))

    def matching(count: int) -> Command:
        top = Path(f"matches-{count}")
        top.mkdir()
        for number in range(count):
            (top / f"{number // 100}/{number}").mkdir(parents=True)
            (top / f"{number // 100}/{number}/.env").touch()
        return ["--write", top, *RECIPE[2:]]

    what = f"{10 * matches:,} hidden files"
    yield growth(site, turns, what, matching(matches), matching(10 * matches))
