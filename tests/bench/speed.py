#!/usr/bin/env python3
"""Prints what a guard costs, as ratios to baselines that are run in turns with it."""

import argparse
import base64
import getpass
import json
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import bindings
import changes
import egress
import receipts
import store
from project import Command, Site
from row import Row

HERE = Path(__file__).resolve().parent
SRT = HERE / "containment/node_modules/@anthropic-ai/sandbox-runtime/dist/cli.js"
SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache"]
SYSTEM += ["/etc/passwd", "/etc/group", "/etc/nsswitch.conf", "/etc/hosts", "/etc/services"]
SYSTEM += ["/etc/protocols", "/etc/localtime", "/etc/timezone", "/etc/os-release", "/etc/inputrc"]
SYSTEM += ["/etc/debian_version", "/etc/mime.types", "/etc/terminfo", "/etc/ssl/certs"]
SYSTEM += ["/etc/ssl/openssl.cnf", "/sys/devices/system/cpu"]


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


def lasting(site: Site, scale: float) -> Iterator[Row]:
    """Each package has ten files, and lies up to four `node_modules` deep."""
    made = 0
    for files in (20_000, 200_000):
        packages = changes.scaled(files // 10, scale)
        for number in range(made, packages):
            package = Path(*(f"node_modules/p{digit}" for digit in str(number)[:4]), f"lib{number}")
            package.mkdir(parents=True)
            for index in range(10):
                (package / f"file-{index}.js").touch()
        made = packages
        held = site.token(f"kept-{files}", *changes.RECIPE)
        kept: Command = [site.remit, "run", "--keep", *held, "--", "true"]
        first = site.time(kept)
        ours, theirs = site.race(200, kept, [*bubblewrap(site), "true"])
        yield Row(f"remit run --keep -- true, {10 * made:,} files / bubblewrap", ours, theirs, 0.5)
        yield Row("  the first call, which starts the sandbox", first, theirs)
        site.output(site.remit, "revoke", "--task", f"kept-{files}", "--user", getpass.getuser())


def main() -> None:
    parts: dict[str, Callable[[ExitStack], Iterator[Row]]] = {
        "calls": lambda stack: calls(Site(build, stack)),
        "bindings": lambda stack: bindings.guarded(Site(build, stack), scale),
        "processes": lambda stack: processes(Site(build, stack)),
        "sandboxes": lambda stack: sandboxes(Site(build, stack)),
        "lasting": lambda stack: lasting(Site(build, stack), scale),
        "build": lambda stack: changes.build(Site(build, stack), scale),
        "unpack": lambda stack: changes.unpack(Site(build, stack), scale),
        "memory": lambda stack: changes.memory(Site(build, stack), scale),
        "signals": lambda stack: changes.signals(Site(build, stack), scale),
        "launch": lambda stack: changes.launch(Site(build, stack), scale),
        "requests": lambda stack: egress.inspected(Site(build, stack), stack, scale),
        "mints": lambda stack: store.mints(build, stack),
        "pages": lambda stack: store.pages(build, stack),
        "verification": lambda stack: store.verification(build, stack),
        "receipts": lambda stack: receipts.growth(build, stack, scale, False),
        "receipts-postgres": lambda stack: receipts.growth(build, stack, scale, True),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build directory with the tests")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts, help="these parts")
    parser.add_argument(
        "--scale", type=float, default=1, help="of sizes and turns, in the parts that have them"
    )
    arguments = parser.parse_args()
    build, scale = arguments.build.resolve(), arguments.scale
    print(f"{'':58}{'µs':>11}{'baseline':>11}{'ratio':>7}{'target':>7}")
    for name in arguments.only:
        with ExitStack() as stack:
            for row in parts[name](stack):
                print(row, flush=True)


if __name__ == "__main__":
    main()
