"""The rows of speed.py for what a sandbox's supervisor costs. `scale` shrinks them for a trial."""

import io
import itertools
import math
import re
import shutil
import statistics
import subprocess
import tarfile
import time
from collections.abc import Iterator
from pathlib import Path

from project import Command, Site
from row import Row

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


def settle(site: Site) -> None:
    """Waits until remitd has stored the last run's receipts, which would slow the next one."""
    status = Path(f"/proc/{site.service_pid}/stat")
    before = -math.inf
    while (ticks := sum(map(int, status.read_text().split()[13:15]))) > before + 2:
        before = ticks
        time.sleep(1.1)


def build(site: Site, scale: float) -> Iterator[Row]:
    for name in ("client", "include"):
        shutil.copytree(SOURCE / name, site.project / name)
    sources = sorted(Path("client").glob("base/*.c")) + sorted(Path("client").glob("token/*.c"))
    sources = sources[: scaled(len(sources), scale)]
    command: Command = ["cc", "-O2", "-c", "-D_GNU_SOURCE", '-DREMIT_VERSION=""']
    command = [*command, "-Iclient", "-Iinclude", *sources]
    confined, free = site.race(scaled(9, scale), [*new_task(site, RECIPE), *command], command)
    yield Row(f"compiling {len(sources)} files under remit run / unconfined", confined, free, 1.08)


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

    def timed(line: str, flags: list[str] | None, before: str = "true") -> float:
        prefix = [] if flags is None else new_task(site, RECIPE, *flags)
        site.output("sh", "-c", before)
        settle(site)
        return site.time([*prefix, "sh", "-c", line])

    both = f"{extract} && {remove}"
    turns = [
        [timed(both, None), timed(both, []), timed(both, ["--no-undo"])]
        + [timed(remove, None, extract), timed(remove, [], extract)]
        for _ in range(scaled(5, scale))
    ]
    medians: list[float] = [statistics.median(times) for times in zip(*turns)]
    free, confined, without_undo, free_removal, removal = medians
    yield Row(f"unpacking and removing {count:,} files / unconfined", confined, free, 2)
    yield Row("  with --no-undo", without_undo, free)
    yield Row("  only removing them, so that undo keeps each", removal, free_removal)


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


def memory(site: Site, scale: float) -> Iterator[Row]:
    count = scaled(200_000, scale)
    command = [*new_task(site, RECIPE), "/usr/bin/python3", "-c", CREATE_FILES, str(count)]
    peak = 0
    with subprocess.Popen(command, env=site.env) as run:
        # To its very end, since it records the tree's state after the command has gone.
        while run.poll() is None:
            peak = max(peak, supervisor_peak(run.pid))
            time.sleep(0.002)
    if run.returncode != 0 or peak == 0:
        raise RuntimeError("the supervisor's memory was not measured")
    yield Row(f"supervisor's peak MB, {count:,} new files / 50 MB", peak / 1e6, 50, 1)


def signals(site: Site, scale: float) -> Iterator[Row]:
    program = site.build / "tests/bench/interrupted"
    count = scaled(5000, scale)

    def failures(prefix: Command, handler: str) -> list[int]:
        return [int(word) for word in site.output(*prefix, program, str(count), handler).split()]

    failed, sent = failures(new_task(site, RECIPE), "interrupt")
    yield Row("calls that fail with EINTR / signals, no SA_RESTART", failed, sent)
    failed, sent = failures([], "interrupt")
    yield Row("  unconfined", failed, sent)
    failed, sent = failures(new_task(site, RECIPE), "restart")
    yield Row("  confined, with SA_RESTART", failed, sent, 0)


def growth(site: Site, turns: int, what: str, *scopes: Command) -> Iterator[Row]:
    """The scopes have none of something, some, and ten times as many."""
    none, some, many = site.race(turns, *([*new_task(site, scope), "true"] for scope in scopes))
    yield Row(f"a launch with {what}", many, some, 10)
    yield Row("  what they add to a launch with none", many - none, some - none)


def launch(site: Site, scale: float) -> Iterator[Row]:
    turns = scaled(21, scale)
    denies, matches = scaled(30, scale), scaled(900, scale)

    def denying(count: int) -> Command:
        return [*GRANT, *(f"--deny-read=s/{number}" for number in range(count))]

    Path("s").mkdir()
    for number in range(10 * denies):
        Path(f"s/{number}").touch()
    what = f"{10 * denies} absolute denies / {denies}"
    yield from growth(site, turns, what, *map(denying, (0, denies, 10 * denies)))

    def matching(count: int) -> Command:
        top = Path(f"matches-{count}")
        top.mkdir()
        for number in range(count):
            (top / f"{number // 100}/{number}").mkdir(parents=True)
            (top / f"{number // 100}/{number}/.env").touch()
        return ["--write", top, *RECIPE[2:]]

    what = f"{10 * matches:,} matches of **/.env / {matches}"
    yield from growth(site, turns, what, *map(matching, (0, matches, 10 * matches)))
