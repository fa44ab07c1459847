#!/usr/bin/env python3
"""Prints what a guard costs, as ratios to baselines that are run in turns with it."""

import argparse
import base64
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import bindings
import changes
import egress
import launches
import receipts
import store
from project import Command, Site
from row import HEAD, Row

HERE = Path(__file__).resolve().parent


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
    library, new = took["libmacaroons"], took["verify_new"]
    for kind in ("net", "exec", "tool"):
        yield Row(f"`{kind}` check", took[kind], "libmacaroons", library, 0.25)
    among = took["net_among_revoked"]
    yield Row("a check among 1,000,000 revocations", among, "among none", took["net"], 1.25)
    yield Row("verifying a known token", took["verify_seen"], "libmacaroons", library, 0.25)
    yield Row("verifying a new one", new, "that and Ed25519", library + took["ed25519"], 1.35)
    for peer, theirs in time_peers(site).items():
        yield Row("the same", new, peer, theirs)


def processes(site: Site, scale: float) -> Iterator[Row]:
    token = site.token("check", "--write", ".", "--exec", "true", "--deny-read", "**/.env")
    event = site.root / "event"
    call = {"cwd": str(site.project), "tool_name": "Read", "tool_input": {"file_path": "a"}}
    event.write_text(json.dumps(call))
    hook: Command = [site.remit, "hook", "claude", *token]
    with event.open() as file:
        assert subprocess.run(hook, env=site.env, stdin=file, capture_output=True).stdout == b""
    empty, check, hooked = site.race(
        changes.scaled(500, scale),
        [site.build / "tests/bench/empty"],
        [site.remit, "check", *token, "read", "a"],
        hook,
        stdin=event,
    )
    yield Row("`remit check`", check, "an empty C program", empty, 2)
    yield Row("`remit hook`", hooked, "the same", empty, 2)


def main() -> None:
    parts: dict[str, Callable[[ExitStack], Iterator[Row]]] = {
        "calls": lambda stack: calls(Site(build, stack)),
        "bindings": lambda stack: bindings.guarded(Site(build, stack), scale),
        "processes": lambda stack: processes(Site(build, stack), scale),
        "small": lambda stack: launches.small(Site(build, stack), scale),
        "deep": lambda stack: launches.deep(Site(build, stack), scale),
        "denies": lambda stack: changes.denies(Site(build, stack), scale),
        "build": lambda stack: changes.build(Site(build, stack), scale),
        "unpack": lambda stack: changes.unpack(Site(build, stack), scale),
        "sizes": lambda stack: changes.sizes(Site(build, stack), scale),
        "signals": lambda stack: changes.signals(Site(build, stack), scale),
        "requests": lambda stack: egress.inspected(Site(build, stack), stack, scale),
        "mints": lambda stack: store.mints(build, stack, scale),
        "pages": lambda stack: store.pages(build, stack, scale),
        "verification": lambda stack: store.verification(build, stack, scale),
        "receipts": lambda stack: receipts.growth(build, stack, scale, False),
        "receipts-postgres": lambda stack: receipts.growth(build, stack, scale, True),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build directory with the tests")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts, help="these parts")
    parser.add_argument("--scale", type=float, default=1, help="of sizes and turns, for a trial")
    arguments = parser.parse_args()
    build, scale = arguments.build.resolve(), arguments.scale
    print(HEAD, flush=True)
    seconds = {}
    for name in arguments.only:
        start = time.monotonic()
        with ExitStack() as stack:
            for row in parts[name](stack):
                print(row, flush=True)
        seconds[name] = time.monotonic() - start
    each = ", ".join(f"{name} {taken:.0f}" for name, taken in seconds.items())
    print(f"\n{sum(seconds.values()):.0f} seconds: {each}", file=sys.stderr)


if __name__ == "__main__":
    main()
