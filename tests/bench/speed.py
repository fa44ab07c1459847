#!/usr/bin/env python3
"""Prints what a guard costs, as ratios to baselines that are run in turns with it."""

import argparse
import base64
import json
import os
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import store
from row import Row

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parents[1]
SRT = HERE / "containment/node_modules/@anthropic-ai/sandbox-runtime/dist/cli.js"
SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache"]
SYSTEM += ["/etc/passwd", "/etc/group", "/etc/nsswitch.conf", "/etc/hosts", "/etc/services"]
SYSTEM += ["/etc/protocols", "/etc/localtime", "/etc/timezone", "/etc/os-release", "/etc/inputrc"]
SYSTEM += ["/etc/debian_version", "/etc/mime.types", "/etc/terminfo", "/etc/ssl/certs"]
SYSTEM += ["/etc/ssl/openssl.cnf", "/sys/devices/system/cpu"]

Command = Sequence[str | Path]


class Site:
    """A remitd, and a project with its tokens."""

    def __init__(self, build: Path, stack: ExitStack) -> None:
        self.build = build
        self.remit = build / "bin/remit"
        self.root = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
        self.project = self.root / "project"
        self.project.mkdir()
        self.env = {"PATH": "/usr/local/bin:/usr/bin:/bin", "REMIT_HOME": str(self.root / "home")}
        command = [str(build / "bin/remitd"), "--listen", "127.0.0.1:0"]
        service = stack.enter_context(
            subprocess.Popen(
                command, env=self.env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
            )
        )
        stack.callback(service.terminate)
        assert service.stdout is not None
        service.stdout.readline()
        stack.callback(os.chdir, os.getcwd())
        os.chdir(self.project)

    def output(self, *command: str | Path) -> str:
        return subprocess.run(
            command, env=self.env, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    def token(self, name: str, *scope: str | Path) -> list[str | Path]:
        """The flags for a token of two hops and twelve caveats."""
        file = self.root / name
        held: list[str | Path] = ["--token-file", file]
        self.output(self.remit, "mint", "--task", name, *scope, "--deny-net", "b.test", "-o", file)
        self.output(self.remit, "attenuate", *held, "--agent", "coder", *scope[:4], "-o", file)
        self.output(self.remit, "attenuate", *held, "--ttl", "30m", "-o", file)
        return held

    def race(self, turns: int, *commands: Command, stdin: Path = Path(os.devnull)) -> list[float]:
        """Each command's median, from start to exit."""
        streams = [(os.POSIX_SPAWN_OPEN, 0, stdin, os.O_RDONLY, 0)]
        streams += [(os.POSIX_SPAWN_OPEN, 1, Path(os.devnull), os.O_WRONLY, 0)]
        times: list[list[float]] = [[] for _ in commands]
        for _ in range(turns):
            for command, taken in zip(commands, times):
                program = shutil.which(command[0], path=self.env["PATH"]) or command[0]
                start = time.perf_counter()
                child = os.posix_spawn(program, tuple(command), self.env, file_actions=streams)
                if os.waitpid(child, 0)[1] != 0:
                    raise RuntimeError(f"{command} failed")
                taken.append((time.perf_counter() - start) * 1e6)
        return [statistics.median(taken) for taken in times]


def time_peers(site: Site) -> dict[str, float]:
    """The microseconds that other libraries take to verify."""
    token = Path(site.token("peers", "--write", ".", "--exec", "true", "--deny-read", "**/.env")[1])
    key = re.findall(r"audience-key \S+ (\S+)", (site.root / "home/verifier/keys").read_text())[0]
    standard_key = base64.b64encode(base64.urlsafe_b64decode(key + "=")).decode()
    given = json.dumps({"token": token.read_text().strip(), "key": standard_key}).encode()
    env = {**os.environ, "GO111MODULE": "off", "GOPATH": "/usr/share/gocode"}
    took: dict[str, float] = {}
    for *command, file in [
        ("go", "run", "verify.go"),
        ("/usr/bin/python3", "verify.py"),
        ("node", "--experimental-wasm-modules", "--no-warnings", "verify.js"),
    ]:
        printed = subprocess.check_output(
            [*command, file], input=given, env=env, cwd=HERE / "peers"
        )
        took |= json.loads(printed.splitlines()[-1])
    return took


def calls(site: Site) -> Iterator[Row]:
    took = json.loads(site.output(site.build / "tests/bench/calls", site.root))
    library = took["libmacaroons"]
    for kind in ("net", "exec", "tool"):
        yield Row(f"{kind} check / libmacaroons", took[kind], library, 0.25)
    yield Row("  a check's three system calls alone", took["kernel"], library)
    yield Row("verify, seen before / libmacaroons", took["verify_seen"], library, 0.25)
    yield Row(
        "verify, new / libmacaroons and Ed25519",
        took["verify_new"],
        library + took["ed25519"],
        1.35,
    )
    for peer, theirs in time_peers(site).items():
        yield Row(f"  verify, new / {peer}", took["verify_new"], theirs)
    yield Row(
        "check with 1,000,000 revocations / with none", took["net_among_revoked"], took["net"], 1.25
    )


def processes(site: Site) -> Iterator[Row]:
    token = site.token("check", "--write", ".", "--exec", "true", "--deny-read", "**/.env")
    event = site.root / "event"
    call = {"cwd": str(site.project), "tool_name": "Read", "tool_input": {"file_path": "a"}}
    event.write_text(json.dumps(call))
    hook: Command = [site.remit, "hook", "claude", *token]
    with event.open() as file:
        assert subprocess.run(hook, env=site.env, stdin=file, capture_output=True).stdout == b""
    empty, loaded, check, hooked = site.race(
        500,
        [site.build / "tests/bench/empty"],
        [site.remit, "--version"],
        [site.remit, "check", *token, "read", "a"],
        hook,
        stdin=event,
    )
    yield Row("remit check / empty program", check, empty, 2)
    yield Row("remit hook / empty program", hooked, empty, 2)
    yield Row("  remit --version, which only loads", loaded, empty)


def bubblewrap(site: Site) -> list[str | Path]:
    command: list[str | Path] = [
        "bwrap",
        "--unshare-all",
        "--die-with-parent",
        "--dev",
        "/dev",
        "--proc",
        "/proc",
    ]
    for path in filter(os.path.exists, SYSTEM):
        command += (
            ["--symlink", os.readlink(path), path]
            if os.path.islink(path)
            else ["--ro-bind", path, path]
        )
    return [*command, "--tmpfs", "/tmp", "--tmpfs", "/home", "--bind", site.project, site.project]


def sandboxes(site: Site) -> Iterator[Row]:
    run: list[str | Path] = [
        site.remit,
        "run",
        *site.token("run", "--write", ".", "--exec", "*"),
        "--",
    ]
    ours, theirs = site.race(200, [*run, "true"], [*bubblewrap(site), "true"])
    yield Row("remit run -- true / bubblewrap", ours, theirs, 0.6)

    settings = site.root / "srt.json"
    files = {"denyRead": [], "allowWrite": [str(site.project)], "denyWrite": []}
    network: dict[str, list[str]] = {"allowedDomains": [], "deniedDomains": []}
    settings.write_text(json.dumps({"network": network, "filesystem": files}))
    srt: Command = [shutil.which("node") or "node", SRT, "--settings", settings, "--", "true"]
    ours, theirs = site.race(21, [*run, "true"], srt)
    yield Row("  remit run -- true / sandbox-runtime", ours, theirs)

    for name in ("client", "include"):
        shutil.copytree(SOURCE / name, site.project / name)
    sources = sorted(Path("client").glob("base/*.c")) + sorted(Path("client").glob("token/*.c"))
    build: Command = [
        "cc",
        "-O2",
        "-c",
        "-D_GNU_SOURCE",
        '-DREMIT_VERSION=""',
        "-Iclient",
        "-Iinclude",
        *sources,
    ]
    confined, free = site.race(9, [*run, *build], build)
    yield Row(f"compiling {len(sources)} files under remit run / unconfined", confined, free, 1.03)

    for directory in range(1000):
        (site.project / str(directory)).mkdir()
        for number in range(100):
            (site.project / f"{directory}/file-{number}.c").touch()
    plain = site.token("plain", "--write", ".", "--exec", "*")
    denying = site.token("deny", "--write", ".", "--exec", "*", "--deny-read", "**/.env")
    without, with_deny, find = site.race(
        21,
        [site.remit, "run", *plain, "--", "true"],
        [site.remit, "run", *denying, "--", "true"],
        ["find", ".", "-name", ".env"],
    )
    yield Row("added by denying **/.env in 100,000 files / find", with_deny - without, find, 1)
    yield Row("  that whole launch", with_deny, find)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build directory with the tests")
    build = parser.parse_args().build.resolve()
    print(f"{'':58}{'µs':>11}{'baseline':>11}{'ratio':>7}{'target':>7}")
    for part in (calls, processes, sandboxes):
        with ExitStack() as stack:
            for row in part(Site(build, stack)):
                print(row, flush=True)
    for measure in (store.mints, store.pages, store.verification):
        with ExitStack() as stack:
            for row in measure(build, stack):
                print(row, flush=True)


if __name__ == "__main__":
    main()
