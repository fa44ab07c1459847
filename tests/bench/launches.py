"""The rows of speed.py for starting a command: in an empty project, and in a deep one."""

import getpass
import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from changes import GRANT, SOURCE, scaled
from project import Command, Site, medians
from row import Row

SRT = SOURCE / "tests/bench/containment/node_modules/@anthropic-ai/sandbox-runtime/dist/cli.js"
SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache"]
SYSTEM += ["/etc/passwd", "/etc/group", "/etc/nsswitch.conf", "/etc/hosts", "/etc/services"]
SYSTEM += ["/etc/protocols", "/etc/localtime", "/etc/timezone", "/etc/os-release", "/etc/inputrc"]
SYSTEM += ["/etc/debian_version", "/etc/mime.types", "/etc/terminfo", "/etc/ssl/certs"]
SYSTEM += ["/etc/ssl/openssl.cnf", "/sys/devices/system/cpu"]
# The denies are those of `remit agent`.
DEFAULTS = [*GRANT, "--deny-read", "**/.env", "--deny-read", "**/.env.*"]
FIND = ["find", ".", "-name", ".env", "-o", "-name", ".env.*"]


def bubblewrap(site: Site) -> Command:
    command = ["bwrap", "--unshare-all", "--die-with-parent", "--dev", "/dev", "--proc", "/proc"]
    for path in filter(os.path.exists, SYSTEM):
        if os.path.islink(path):
            command += ["--symlink", os.readlink(path), path]
        else:
            command += ["--ro-bind", path, path]
    command += ["--tmpfs", "/tmp", "--tmpfs", "/home"]
    return [*command, "--bind", site.project, site.project, "true"]


def run_true(site: Site, task: str, scope: Command, *flags: str) -> Command:
    return [site.remit, "run", *flags, *site.token(task, *scope), "--", "true"]


def small(site: Site, scale: float) -> Iterator[Row]:
    cold = run_true(site, "cold", GRANT)
    ours, theirs = site.race(scaled(200, scale), cold, bubblewrap(site))
    yield Row("`remit run -- true`, in an empty project", ours, "bubblewrap", theirs, 1.5)

    settings = site.root / "srt.json"
    files = {"denyRead": [], "allowWrite": [str(site.project)], "denyWrite": []}
    network: dict[str, list[str]] = {"allowedDomains": [], "deniedDomains": []}
    settings.write_text(json.dumps({"network": network, "filesystem": files}))
    srt: Command = [shutil.which("node") or "node", SRT, "--settings", settings, "--", "true"]
    ours, theirs = site.race(scaled(7, scale), cold, srt)
    yield Row("the same", ours, "sandbox-runtime", theirs)


def copy_names(source: Path, target: Path) -> None:
    """No launch reads these files, so they are left empty."""
    subprocess.run(["cp", "-r", "--attributes-only", source.resolve(), target], check=True)


def count_files(top: Path) -> int:
    return sum(len(files) for _, _, files in os.walk(top))


class Packages:
    """A real `node_modules`, which grows by copies of itself inside its packages."""

    def __init__(self, site: Site, top: Path) -> None:
        self.top, self.original = top, site.root / "node_modules"
        copy_names(SOURCE / "tests/node_modules", self.original)
        self.step, self.count = count_files(self.original), 0
        packages = sorted(file.parent.name for file in self.original.glob("*/package.json"))
        self.places = iter([top, *(top / name / "node_modules" for name in packages)])

    def grow(self, files: int) -> None:
        while self.count < files:
            if not (place := next(self.places)).exists():
                subprocess.run(["cp", "-al", self.original, place], check=True)
                self.count += self.step


def make_repository(top: Path) -> None:
    subprocess.run(["git", "init", "-q", top], check=True)
    (top / ".gitignore").write_text("node_modules\n")
    (top / ".env").touch()
    copy_names(SOURCE / "client", top / "src")


def grep(site: Site, turns: int, files: str) -> Row:
    bare = site.root / "bare"
    make_repository(bare)
    hook: Command = [site.remit, "hook", "claude", *site.token("grep", "--read", bare, *DEFAULTS)]
    events = {site.root / "deep.json": site.project, site.root / "bare.json": bare}
    for event, top in events.items():
        call = {"cwd": str(top), "tool_name": "Grep", "tool_input": {"pattern": "needle"}}
        event.write_text(json.dumps(call))
        answer = subprocess.check_output(hook, env=site.env, input=event.read_bytes())
        if ".env" not in json.loads(answer)["hookSpecificOutput"]["updatedInput"]["glob"]:
            raise RuntimeError(f"the search does not leave out .env: {answer!r}")
    times = [[site.time(hook, event) for event in events] for _ in range(turns)]
    ours, without = medians(times)
    return Row(f"a hook's `Grep`, beside {files}", ours, "one without them", without, 1.25)


def deep(site: Site, scale: float) -> Iterator[Row]:
    make_repository(site.project)
    packages = Packages(site, site.project / "node_modules")
    for wanted in (20_000, 200_000):
        packages.grow(scaled(wanted, scale))
        files = f"{round(packages.count, -3):,} files"
        cold, agent, plain, empty, find = site.race(
            scaled(11, scale),
            run_true(site, f"cold-{wanted}", DEFAULTS),
            [site.remit, "agent", "--", "true"],
            run_true(site, f"plain-{wanted}", GRANT),
            bubblewrap(site),
            FIND,
        )
        what = f"`remit run -- true`, in {files}"
        yield Row(what, cold, "bubblewrap and `find`", empty + find, 1)
        yield Row("`remit agent true` there", agent, "the same", empty + find)
        yield Row("`remit run` there, without denies", plain, "bubblewrap", empty)
        kept = run_true(site, f"kept-{wanted}", DEFAULTS, "--keep")
        site.time(kept)
        ours, empty = site.race(scaled(200, scale), kept, bubblewrap(site))
        yield Row("`remit run --keep` there", ours, "bubblewrap", empty, 0.5)
        site.output(site.remit, "revoke", "--task", f"kept-{wanted}", "--user", getpass.getuser())
    yield grep(site, scaled(101, scale), files)
