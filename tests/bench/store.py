"""The rows of speed.py for remitd on SQLite: its rate, and how its reads grow with the store."""

import os
import re
import sqlite3
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

from changes import scaled
from project import medians
from row import Row

sys.path.append(str(Path(__file__).resolve().parents[1] / "campaign"))

from deployment import Deployment  # noqa: E402
from mints import ALLOW, measure  # noqa: E402

# Copies of one grant: a second apart, long expired, for 100 users, and ten to a task.
FILL = """
WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < :count)
INSERT INTO grants (id, client_id, user_name, task, audience, request, created_at, expires_at,
    audience_generation, seal_generation)
SELECT lower(hex(randomblob(16))), client_id, 'user-' || (n % 100), 'task-' || (n / 10), audience,
    request, created_at - 9000 - :count + n, created_at - 5400 - :count + n, 1, 1
FROM numbers, (SELECT * FROM grants LIMIT 1)
"""


def call(site: Deployment, key: str, target: str, body: Any = None) -> Any:
    status, answer = site.replicas[0].call(key, target, body)
    if status not in (200, 201):
        raise RuntimeError(f"{target}: {status} {answer}")
    return answer


def race(turns: int, jobs: Sequence[Callable[[], object]]) -> list[float]:
    """Each job's median, in microseconds."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(turns):
        for job, taken in zip(jobs, times):
            start = time.perf_counter()
            job()
            taken.append((time.perf_counter() - start) * 1e6)
    return [statistics.median(taken) for taken in times]


def time_inserts(bare: sqlite3.Connection) -> float:
    """In microseconds, as a mean: a median would leave out the commits that checkpoint."""
    commits = [[(os.urandom(16).hex(), "x" * 300) for _ in range(32)] for _ in range(500)]
    start = time.perf_counter()
    for rows in commits:
        with bare:
            bare.executemany("INSERT INTO grants (id, request) VALUES (?, ?)", rows)
    return (time.perf_counter() - start) * 1e6 / sum(map(len, commits))


def mints(build: Path, stack: ExitStack, scale: float) -> Iterator[Row]:
    site = Deployment(build, stack, None, 1)
    bare = stack.enter_context(closing(sqlite3.connect(site.replicas[0].home / "bare.db")))
    bare.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
        "CREATE TABLE grants (seq INTEGER PRIMARY KEY, id TEXT UNIQUE, request TEXT)"
    )
    turns = [(1e6 / measure(site, 64, 2 * scale)[0], time_inserts(bare)) for _ in range(3)]
    mint, insert = medians(turns)
    yield Row("a durable mint, 64 connections", mint, "an SQLite insert", insert, 2)


def with_grants(build: Path, stack: ExitStack, count: int) -> Deployment:
    site = Deployment(build, stack, None, 1)
    request = {"user": "alice", "task": "live", "allow": ALLOW}
    call(site, site.harness, "/v1/grants", request)
    with closing(sqlite3.connect(site.replicas[0].home / "service/remit.db", timeout=60)) as store:
        store.executescript("PRAGMA cache_size = -1000000; PRAGMA synchronous = OFF")
        with store:
            store.execute(FILL, {"count": count})
    call(site, site.admin, "/v1/revocations", {"task": "live"})
    call(site, site.harness, "/v1/grants", request)
    site.replicas[0].call(site.harness, "/v1/grants", {**request, "allow": {"colour": []}})
    return site


def pages(build: Path, stack: ExitStack, scale: float) -> Iterator[Row]:
    most = scaled(1_000_000, scale)
    sites = [with_grants(build, stack, count) for count in (most, most // 10)]
    since = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - 1800))
    statuses = [f"status={status}" for status in ("active", "expired", "revoked", "refused")]
    rows = []
    for query in ("user=user-7", "task=task-7", *statuses, f"since={since}"):
        jobs = [partial(call, site, site.admin, f"/v1/grants?{query}") for site in sites]
        assert all(job()["grants"] for job in jobs)
        large, small = race(21, jobs)
        rows.append(Row(f"pages of {most:,} grants", large, "a tenth as many", small, 2))
    yield max(rows, key=lambda row: row.ratio)


def with_records(build: Path, stack: ExitStack, count: int) -> Deployment:
    site = Deployment(build, stack, None, 1)
    key = call(site, site.admin, "/v1/clients", {"name": "host", "role": "verifier"})["key"]
    receipt = {"type": "receipt", "time": "2026-01-01T00:00:00Z", "verdict": "denied"}
    for _ in range(count // 1000):
        receipts = [{**receipt, "id": os.urandom(16).hex()} for _ in range(1000)]
        call(site, key, "/v1/receipts", {"receipts": receipts})
    # So that its peak memory is that of verifying.
    site.replicas[0].kill()
    site.replicas[0].start()
    return site


def verification(build: Path, stack: ExitStack, scale: float) -> Iterator[Row]:
    most = scaled(10, scale) * 10_000
    sites = [with_records(build, stack, count) for count in (most, most // 10)]
    remit = build / "bin/remit"

    def verify(site: Deployment) -> None:
        command = [str(remit), "audit", "verify"]
        subprocess.run(command, env=site.replicas[0].env, check=True, capture_output=True)

    def peak(site: Deployment) -> float:
        assert site.replicas[0].process is not None
        status = Path(f"/proc/{site.replicas[0].process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024

    large, small = race(3, [partial(verify, site) for site in sites])
    yield Row(f"`remit audit verify`, {most:,} records", large, "a tenth as many", small, 11)
    yield Row(
        "`remitd`'s peak memory in it", peak(sites[0]), "the same", peak(sites[1]), None, "MB"
    )
