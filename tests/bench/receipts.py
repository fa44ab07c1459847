"""The rows of speed.py for the log: how fast receipts arrive, their size, and a grant's pages."""

import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from changes import scaled
from project import sqlite_size
from row import Row, within
from store import call, race

# store has put their folder on the path.
from deployment import Deployment
from postgres import Postgres

TASK = "5f0c1a52-7d1e-4b8a-9c3f-2e6d8b4a7c10"
PAGES = [
    "/v1/audit?grant={}&order=desc",
    "/v1/audit?line={}&order=desc",
    f"/v1/audit?task={TASK}&order=desc",
    "/v1/grants/{}",
    "/v1/audit/activity?grant={}&bucket=minute",
]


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
        """The microseconds to store a receipt and to write it."""
        assert self.replica.process is not None
        command = [str(self.build / "tests/bench/writer"), kind, str(self.count), str(count)]
        # Each side is timed alone.
        self.replica.process.send_signal(signal.SIGSTOP)
        start = time.perf_counter()
        subprocess.run(command, env=self.env, check=True)
        written = time.perf_counter()
        self.replica.process.send_signal(signal.SIGCONT)
        call(self.site, self.site.admin, "/v1/audit?limit=1")
        stored = time.perf_counter()
        self.count += count
        if self.page("/v1/grants/{}")["totals"] != {"allowed": self.count, "denied": 0}:
            raise RuntimeError("not every receipt was stored")
        return [each * 1e6 / count for each in (stored - written, written - start)]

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
        return sqlite_size(self.replica.home / "service/remit.db")


def arrival(log: Log, kind: str, count: int) -> Row:
    name = "PostgreSQL" if log.postgres else "SQLite"
    stored, written = log.fill(kind, count)
    return Row(f"storing a `{kind}` receipt, {name}", stored, "writing it", written, 4)


def growth(build: Path, stack: ExitStack, scale: float, on_postgres: bool) -> Iterator[Row]:
    postgres = stack.enter_context(closing(Postgres(durable=True))) if on_postgres else None
    count = scaled(100_000, scale)
    small, large = Log(build, stack, postgres), Log(build, stack, postgres)
    empty = small.size()
    small.fill("read", count)
    size = (small.size() - empty) / count
    for _ in range(8):
        large.fill("read", count)
    yield arrival(large, "read", count)
    yield arrival(large, "tool", count)
    yield within("a receipt there", size, 500, "bytes")
    for log in (small, large) if postgres else ():
        log.analyze()
    what, rows = f"a grant's pages there, {large.count:,} receipts", []
    for target in PAGES:
        many, few = race(21, [partial(log.page, target) for log in (large, small)])
        rows.append(Row(what, many, "a tenth as many", few, 2))
    yield max(rows, key=lambda row: row.ratio)
