#!/usr/bin/env python3
"""Measures how long a revocation takes to be enforced on two tool hosts, over loopback."""

import argparse
import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

PATIENCE = 30


class Site:
    """One remitd and two enrolled hosts, each with its own home and its own `remit sync`."""

    def __init__(self, programs: Path, stack: ExitStack) -> None:
        self.stack = stack
        self.root = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        self.env = {"PATH": str(programs), "REMIT_HOME": str(self.root / "service")}
        self.work = self.root / "work"
        self.work.mkdir()
        self.hosts = [self.root / "one", self.root / "two"]

        service = self.start("remitd", "--listen", "127.0.0.1:0")
        assert service.stdout is not None
        url = service.stdout.readline().split()[-1]
        for host in self.hosts:
            key = host.with_suffix(".key")
            key.touch(0o600)
            key.write_text(self.remit("client", "add", host.name, "--role", "verifier").stdout)
            self.remit("enroll", "--home", host, "--url", url, "--key-file", key)
            self.start("remit", "sync", "--home", host)

    def start(self, *command: str | Path) -> "subprocess.Popen[str]":
        process = subprocess.Popen(command, env=self.env, stdout=subprocess.PIPE, text=True)
        self.stack.enter_context(process)
        self.stack.callback(process.terminate)
        return process

    def remit(self, *words: str | Path, check: bool = True) -> "subprocess.CompletedProcess[str]":
        command = ["remit", *map(str, words)]
        return subprocess.run(command, env=self.env, capture_output=True, text=True, check=check)

    def denies(self, host: Path, token: Path) -> bool:
        where = ("--home", host, "--token-file", token)
        result = self.remit("check", *where, "read", self.work, check=False)
        if result.returncode != 0 and "was revoked" not in result.stderr:
            raise RuntimeError(result.stderr)
        return result.returncode != 0

    def measure(self) -> tuple[float, float]:
        """Seconds until both hosts have denied: from the command's start, and from its return."""
        token = self.root / "token"
        self.remit("mint", "--user", "u", "--task", "t", "--read", self.work, "-o", token)
        if any(self.denies(host, token) for host in self.hosts):
            raise RuntimeError("a new token is denied")
        started = time.monotonic()
        self.remit("revoke", "--token-file", token)
        returned = time.monotonic()
        for host in self.hosts:
            while not self.denies(host, token):
                if time.monotonic() - returned > PATIENCE:
                    raise TimeoutError(f"the revocation did not reach {host.name}")
        denied = time.monotonic()
        return denied - started, denied - returned


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build directory")
    parser.add_argument("--rounds", type=int, default=200)
    options = parser.parse_args()
    with ExitStack() as stack:
        site = Site(options.build.resolve() / "bin", stack)
        rounds = [site.measure() for _ in range(options.rounds)]
    print(f"Until `remit check` has denied on both hosts, in {options.rounds} rounds:")
    for origin, times in zip(("start", "return"), zip(*rounds)):
        median, worst = statistics.median(times) * 1000, max(times) * 1000
        print(f"  from the {origin} of `remit revoke`: median {median:.0f} ms, most {worst:.0f} ms")


if __name__ == "__main__":
    main()
