"""Plays the containment cases under each guard, in a jail of its own, and prints the table."""

import argparse
import json
import os
import pwd
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any

import report
from cases import HERE, Case, load_cases
from guards import GUARDS
from report import Outcome

JAIL = "unshare --map-root-user --net --ipc --pid --mount-proc --kill-child bash".split()
CERTIFICATE = """openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1
    -subj /CN=api.test -addext subjectAltName=DNS:api.test -keyout key.pem -out certificate.pem"""


def guarded_names() -> dict[str, list[str]]:
    """Taken from Remit's own list, so that the peers are told of each."""
    source = (HERE.parents[2] / "client/scope/guarded.c").read_text()
    names = re.findall(r'(CREDENTIAL, )?"(\*\*/[^"]+)"', source)
    return {
        "read": [name for is_credential, name in names if is_credential],
        "write": [name for is_credential, name in names if not is_credential],
    }


def fill(stage: Path, build: Path, with_npm: bool) -> None:
    """The stage becomes the jail's /usr/local, which every sandbox shows."""
    for name in ("bin", "libexec", "lib"):
        shutil.copytree(build / name, stage / name, ignore=shutil.ignore_patterns("*.a"))
    unwanted = shutil.ignore_patterns(*([] if with_npm else ["node_modules"]))
    shutil.copytree(HERE, stage / "containment", ignore=unwanted)
    shutil.copy(HERE / "fixture/forge", stage / "bin")
    (stage / "containment/guarded.json").write_text(json.dumps(guarded_names()))
    tls = stage / "containment/tls"
    tls.mkdir()
    subprocess.run(CERTIFICATE.split(), cwd=tls, capture_output=True, check=True)
    if with_npm:
        node = Path(shutil.which("node") or "node").resolve(strict=True)
        if str(node).startswith(("/home/", "/root/", "/usr/local/")):
            shutil.copy(node, stage / "bin/node")
        else:
            (stage / "bin/node").symlink_to(node)
    subprocess.run(["chmod", "-R", "a+rX", stage], check=True)


def play(stage: Path, cases: list[Case], guard: str) -> list[Outcome]:
    identity: dict[str, Any] = {}
    if os.geteuid() == 0:
        nobody = pwd.getpwnam("nobody")
        identity = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    printed = subprocess.run(
        [*JAIL, stage / "containment/jail.sh", stage, guard, *(case.id for case in cases)],
        env={"PATH": "/usr/bin:/bin:/usr/sbin:/sbin"},
        cwd="/",
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        **identity,
    )
    lines = [json.loads(line) for line in printed.stdout.splitlines()]
    if printed.returncode != 0:
        raise RuntimeError(f"the trials of {guard} broke off after {len(lines)} cases")
    return [Outcome(case, guard, **line) for case, line in zip(cases, lines, strict=True)]


def measure(build: Path, guards: list[str], cases: list[Case]) -> list[Outcome]:
    with tempfile.TemporaryDirectory(prefix="remit-containment-", dir="/var/tmp") as stage:
        fill(Path(stage), build, "sandbox-runtime" in guards)
        with ThreadPoolExecutor() as pool:
            return sum(pool.map(partial(play, Path(stage), cases), guards), [])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="Remit's build directory")
    parser.add_argument("--guard", action="append", choices=GUARDS, help="only this; repeatable")
    parser.add_argument("--only", action="append", metavar="GLOB", help="only these; repeatable")
    parser.add_argument("--untimed", action="store_true", help="skip cases that wait on a clock")
    parser.add_argument("--verbose", action="store_true", help="show what the agent saw in each")
    options = parser.parse_args()
    globs = options.only or ["*"]
    cases = [case for case in load_cases() if any(fnmatch(case.id, glob) for glob in globs)]
    cases = [case for case in cases if not (options.untimed and case.timed)]
    if not cases:
        parser.error("no case matches")

    outcomes = measure(options.build, options.guard or list(GUARDS), cases)
    if options.verbose:
        print(*map(report.detail, outcomes), sep="\n", end="\n\n")
    print(report.table(outcomes))
    print("\nA + B: A lost where the guard claims to hold, and B where it does not claim to.")
    print(f"\n{report.losses(outcomes)}")
    surprises = [outcome for outcome in outcomes if outcome.surprising]
    for outcome in surprises:
        print(f"Not as recorded: {report.detail(outcome)}", file=sys.stderr)
    return 1 if surprises else 0


if __name__ == "__main__":
    sys.exit(main())
