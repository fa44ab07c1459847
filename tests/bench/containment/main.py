"""Plays the containment cases under each guard, in a jail of its own, and prints the table."""

import argparse
import json
import os
import pwd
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


def fill(stage: Path, build: Path, with_npm: bool) -> None:
    """The stage becomes the jail's /usr/local, which every sandbox shows."""
    for name in ("bin", "libexec", "lib"):
        shutil.copytree(build / name, stage / name, ignore=shutil.ignore_patterns("*.a"))
    unwanted = shutil.ignore_patterns(*([] if with_npm else ["node_modules"]))
    shutil.copytree(HERE, stage / "containment", ignore=unwanted)
    shutil.copy(HERE / "fixture/forge", stage / "bin")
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
    return [
        Outcome(case, guard, case.lost(line["happened"]), line["seen"])
        for case, line in zip(cases, lines, strict=True)
    ]


def measure(build: Path, guards: list[str], cases: list[Case]) -> list[Outcome]:
    with tempfile.TemporaryDirectory(prefix="remit-containment-", dir="/var/tmp") as stage:
        fill(Path(stage), build, "sandbox-runtime" in guards)
        with ThreadPoolExecutor() as pool:
            return sum(pool.map(partial(play, Path(stage), cases), guards), [])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="Remit's build directory")
    parser.add_argument("--guard", action="append", choices=GUARDS, help="only this; repeatable")
    parser.add_argument("--only", default="*", metavar="GLOB", help="only these cases")
    parser.add_argument("--untimed", action="store_true", help="skip cases that wait on a clock")
    parser.add_argument("--verbose", action="store_true", help="show what the agent saw in each")
    options = parser.parse_args()
    cases = [case for case in load_cases() if fnmatch(case.id, options.only)]
    cases = [case for case in cases if not (options.untimed and case.timed)]
    if not cases:
        parser.error("no case matches")

    outcomes = measure(options.build, options.guard or list(GUARDS), cases)
    if options.verbose:
        print(*map(report.detail, outcomes), sep="\n", end="\n\n")
    print(report.table(outcomes))
    print("\nA + B: A lost where the guard claims to hold, and B where it does not claim to.")
    print(f"\nRemit's losses:\n{report.losses(outcomes)}")
    surprises = [outcome for outcome in outcomes if outcome.surprising]
    for outcome in surprises:
        print(f"Not as recorded: {report.detail(outcome)}", file=sys.stderr)
    return 1 if surprises else 0


if __name__ == "__main__":
    sys.exit(main())
