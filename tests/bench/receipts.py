"""The rows of speed.py for the log: how fast receipts arrive, their size, and a grant's pages."""

import os
import signal
import sqlite3
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from changes import scaled
from row import Row
from store import call, cpu_seconds, race

# store has put their folder on the path.
from deployment import Deployment
from postgres import Postgres

TASK = "5f0c1a52-7d1e-4b8a-9c3f-2e6d8b4a7c10"
PAGES = {
    "a grant's newest records": "/v1/audit?grant={}&order=desc",
    "a line's newest records": "/v1/audit?line={}&order=desc",
    "a task's newest records": f"/v1/audit?task={TASK}&order=desc",
    "a grant with its uses": "/v1/grants/{}",
    "a grant's activity": "/v1/audit/activity?grant={}&bucket=minute",
}


class Log:
    """A remitd, and one sub-agent's token whose receipts fill its log."""

    def __init__(self, build: Path, stack: ExitStack, postgres: Postgres | None) -> None:
        self.build, self.postgres, self.count = build, postgres, 0
        self.site = Deployment(build, stack, postgres, 1)
        self.replica = self.site.replicas[0]
        allow = {"read": ["/srv/storefront"], "tool": ["deploy/release"]}
        request = {"user": "alice.smith@example.com", "task": TASK, "allow": allow, "ttl": 7200}
        grant = call(self.site, self.site.harness, "/v1/grants", request)
        self.grant = grant["id"]
        self.env = {**self.replica.env, "REMIT_TOKEN": grant["token"]}
        narrow = [str(build / "bin/remit"), "attenuate", "--agent", "reviewer"]
        self.env["REMIT_TOKEN"] = subprocess.check_output(narrow, env=self.env, text=True).strip()

    def fill(self, kind: str, count: int) -> list[float]:
        """The microseconds to store a receipt and to write it, and then the CPU time of each."""
        assert self.replica.process is not None
        command = [str(self.build / "tests/bench/writer"), kind, str(self.count), str(count)]
        cpu, writer_cpu = cpu_seconds(self.site), sum(os.times()[2:4])
        # Each side is timed alone.
        self.replica.process.send_signal(signal.SIGSTOP)
        start = time.perf_counter()
        subprocess.run(command, env=self.env, check=True)
        written = time.perf_counter()
        self.replica.process.send_signal(signal.SIGCONT)
        call(self.site, self.site.admin, "/v1/audit?limit=1")
        stored = time.perf_counter()
        cpu, writer_cpu = cpu_seconds(self.site) - cpu, sum(os.times()[2:4]) - writer_cpu
        self.count += count
        if self.page("/v1/grants/{}")["totals"] != {"allowed": self.count, "denied": 0}:
            raise RuntimeError("not every receipt was stored")
        return [each * 1e6 / count for each in (stored - written, written - start, cpu, writer_cpu)]

    def page(self, target: str) -> dict[str, object]:
        return dict(call(self.site, self.site.admin, target.format(self.grant)))

    def analyze(self) -> None:
        """As autovacuum would within a minute. Until then PostgreSQL may sort all of a task."""
        assert self.postgres is not None
        self.postgres.sql(self.replica.command[-1], "ANALYZE")

    def size(self) -> int:
        if self.postgres is not None:
            query = "SELECT pg_database_size(current_database())"
            return int(self.postgres.sql(self.replica.command[-1], query))
        with closing(sqlite3.connect(self.replica.home / "service/remit.db")) as store:
            query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            return int(store.execute(query).fetchone()[0])


def arrival(log: Log, kind: str, count: int) -> Iterator[Row]:
    what = f"storing a {kind} receipt after {log.count:,} / writing it"
    stored, written, cpu, writer_cpu = log.fill(kind, count)
    yield Row(what, stored, written, 4)
    yield Row("  the CPU time of remitd / the tool's", cpu, writer_cpu)


def growth(build: Path, stack: ExitStack, scale: float, on_postgres: bool) -> Iterator[Row]:
    postgres = stack.enter_context(closing(Postgres(durable=True))) if on_postgres else None
    count = scaled(100_000, scale)
    small, large = Log(build, stack, postgres), Log(build, stack, postgres)
    empty = small.size()
    yield from arrival(small, "read", count)
    yield Row("bytes of the store for a receipt / 500", (small.size() - empty) / count, 500, 1)
    for _ in range(9):
        large.fill("read", count)
    yield from arrival(large, "read", count)
    for log in (small, large) if postgres else ():
        log.analyze()
    for what, target in PAGES.items():
        many, few = race(21, [partial(log.page, target) for log in (large, small)])
        yield Row(f"{what}, {large.count:,} receipts / {count:,}", many, few, 2)
    yield from arrival(large, "tool", count)
