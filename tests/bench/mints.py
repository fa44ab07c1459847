#!/usr/bin/env python3
"""Measures durable mints over HTTP: on SQLite, on PostgreSQL, and with two replicas."""

import argparse
import asyncio
import json
import re
import statistics
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "campaign"))

from deployment import Deployment  # noqa: E402
from postgres import Postgres  # noqa: E402

ALLOW = {"read": ["/w/app"], "write": ["/w/app/src"], "exec": ["make"], "net": ["api.a.test"]}


async def keep_minting(port: int, key: str, until: float) -> list[float]:
    """One connection, with one request at a time. Returns the seconds that each took."""
    body = json.dumps({"user": "alice", "task": "t", "allow": ALLOW})
    head = f"POST /v1/grants HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {key}\r\n"
    request = f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode()
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    times = []
    while (started := time.monotonic()) < until:
        writer.write(request)
        reply = await reader.readuntil(b"\r\n\r\n")
        length = re.search(rb"Content-Length: (\d+)", reply)
        if length is None or not reply.startswith(b"HTTP/1.1 201"):
            raise RuntimeError(reply.decode())
        await reader.readexactly(int(length[1]))
        times.append(time.monotonic() - started)
    writer.close()
    return times


async def measure(site: Deployment, connections: int, seconds: float) -> tuple[float, list[float]]:
    """Mints a second, and the seconds that each took."""
    started = time.monotonic()
    ports = [site.replicas[n % len(site.replicas)].port for n in range(connections)]
    each = [keep_minting(port, site.harness, started + seconds) for port in ports]
    times = [taken for part in await asyncio.gather(*each) for taken in part]
    return len(times) / (time.monotonic() - started), times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build directory")
    parser.add_argument("--connections", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=10)
    options = parser.parse_args()
    print(f"{options.connections} connections, {options.seconds:g} seconds each:")
    with closing(Postgres(durable=True)) as postgres:
        for name, server, replicas in [
            ("SQLite", None, 1),
            ("PostgreSQL", postgres, 1),
            ("two replicas", postgres, 2),
        ]:
            with ExitStack() as stack:
                site = Deployment(options.build, stack, server, replicas)
                rate, times = asyncio.run(measure(site, options.connections, options.seconds))
            median, p99 = statistics.median(times), statistics.quantiles(times, n=100)[-1]
            latency = f"median {median * 1000:.1f} ms, p99 {p99 * 1000:.1f} ms"
            print(f"  {name:13}{rate:6.0f} mints a second, {latency}", flush=True)


if __name__ == "__main__":
    main()
