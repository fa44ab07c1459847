#!/usr/bin/env python3
"""Measures durable mints over HTTP: on SQLite, on PostgreSQL, and with two replicas."""

import argparse
import json
import select
import socket
import statistics
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "campaign"))

from deployment import Deployment  # noqa: E402
from postgres import Postgres  # noqa: E402

ALLOW = {"read": ["/w/app"], "write": ["/w/app/src"], "exec": ["make"], "net": ["api.a.test"]}


def is_whole(reply: bytes) -> bool:
    """Fails unless it is, or starts, a grant. The body is one line of JSON."""
    if not reply or not b"HTTP/1.1 201".startswith(reply[:12]):
        raise RuntimeError(f"no grant: {reply!r}")
    return reply.endswith(b"}\n")


def measure(site: Deployment, connections: int, seconds: float) -> tuple[float, list[float]]:
    """Mints a second, and the seconds that each took. A connection has one request at a time.

    On bare epoll: this shares the service's cores, and asyncio takes twice the time for a request.
    """
    body = json.dumps({"user": "alice", "task": "t", "allow": ALLOW})
    head = f"POST /v1/grants HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {site.harness}\r\n"
    request = f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode()
    waiting: dict[int, tuple[socket.socket, float, bytes]] = {}
    times = []

    def ask(peer: socket.socket) -> None:
        waiting[peer.fileno()] = peer, time.monotonic(), b""
        peer.sendall(request)

    with ExitStack() as stack:
        poller = stack.enter_context(select.epoll())
        started = time.monotonic()
        for n in range(connections):
            address = "127.0.0.1", site.replicas[n % len(site.replicas)].port
            peer = stack.enter_context(socket.create_connection(address))
            poller.register(peer, select.EPOLLIN)
            ask(peer)
        while waiting:
            for fd, _ in poller.poll():
                peer, asked, reply = waiting.pop(fd)
                part = peer.recv(8192)
                if not is_whole(part and reply + part):
                    waiting[fd] = peer, asked, reply + part
                    continue
                now = time.monotonic()
                times.append(now - asked)
                if now < started + seconds:
                    ask(peer)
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
                rate, times = measure(site, options.connections, options.seconds)
            median, p99 = statistics.median(times), statistics.quantiles(times, n=100)[-1]
            latency = f"median {median * 1000:.1f} ms, p99 {p99 * 1000:.1f} ms"
            print(f"  {name:13}{rate:6.0f} mints a second, {latency}", flush=True)


if __name__ == "__main__":
    main()
