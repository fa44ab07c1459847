"""The callers that a soak holds against remitd: each kind is slow, large or loud in its own way.
A few threads play them all, because one thread each would swamp the machine and not the service."""

import re
import selectors
import socket
import ssl
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import cycle, islice

MIB = 1024 * 1024
PATIENCE = 120
THREADS = 16


@dataclass(frozen=True)
class Kind:
    name: str
    opening: bytes
    inside_tls: bool = True
    trickles: bool = True  # a byte every other second, which no limit on silence would notice
    reads_reply: bool = False


def head(key: str, line: str, start: str = "POST /v1/grants") -> bytes:
    return f"{start} HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {key}\r\n{line}\r\n\r\n".encode()


def slow_kinds(key: str, secure: bool) -> list[Kind]:
    return [
        Kind("silent", b"", inside_tls=False, trickles=False),
        Kind("slow_start", b"\x16\x03\x01\x3f\x00" if secure else b"GET /", inside_tls=False),
        Kind("slow_head", b"GET /healthz HTTP/1.1\r\nA: " + b"a" * 12_000),
        Kind("slow_stranger", head("wrong", "Content-Length: 100000")),
        Kind("slow_small_body", head(key, "Content-Length: 8000") + bytes(7000)),
        Kind("slow_large_body", head(key, f"Content-Length: {MIB}") + bytes(MIB - 1000)),
        Kind("kept_alive", head(key, "Host: a", "HEAD /v1/whoami"), reads_reply=True),
    ]


def loud_kinds(key: str) -> list[Kind]:
    chunk = b"%x\r\n%s\r\n" % (MIB, bytes(MIB))
    record = b"\x16\x03\x01\x40\x00"
    hello = record + b"\x01\xff\xff\xff".ljust(0x4000) + (record + bytes(0x4000)) * 500
    guess = head("wrong", "Host: a", "HEAD /v1/grants")
    return [
        Kind("declared_oversize", head(key, f"Content-Length: {1000 * MIB}") + bytes(MIB)),
        Kind("chunked_oversize", head(key, "Transfer-Encoding: chunked") + 2 * chunk),
        Kind("oversize_head", head(key, "A: " + "a" * 100_000)),
        Kind("oversize_handshake", hello, inside_tls=False),
        Kind("bad_keys", guess * 29 + head("wrong", "Connection: close")),
    ]


@dataclass
class Crowd:
    port: int
    context: ssl.SSLContext | None
    stopping: threading.Event = field(default_factory=threading.Event)
    lock: threading.Lock = field(default_factory=threading.Lock)
    present: int = 0  # of the slow ones
    outcomes: Counter[tuple[str, str]] = field(default_factory=Counter)

    def arrive(self, kind: Kind) -> socket.socket:
        link = socket.create_connection(("127.0.0.1", self.port), PATIENCE)
        if self.context is not None and kind.inside_tls:
            link = self.context.wrap_socket(link, server_hostname="127.0.0.1")
        with suppress(OSError):
            link.sendall(kind.opening)
            if kind.reads_reply:
                link.recv(1000)
        return link

    def leave(self, kind: Kind, link: socket.socket) -> None:
        """Reads to the end, and notes the last status."""
        answer = b""
        with link, suppress(OSError):
            while part := link.recv(100_000):
                answer += part
        statuses = re.findall(rb"HTTP/1.1 (\d+)", answer)
        with self.lock:
            self.outcomes[kind.name, statuses[-1].decode() if statuses else "closed"] += 1

    def be_loud(self, kinds: list[Kind], /) -> None:
        for kind in cycle(kinds):
            if self.stopping.wait(0.05):
                return
            with suppress(OSError):
                self.leave(kind, self.arrive(kind))

    def be_slow(self, absent: list[Kind], /) -> None:
        """Each comes back as soon as it is thrown out."""
        links: dict[socket.socket, Kind] = {}
        trickled = time.monotonic()
        with selectors.DefaultSelector() as selector:
            while not self.stopping.is_set():
                before = len(links)
                with suppress(OSError):
                    if absent:
                        link = self.arrive(absent[-1])
                        links[link] = absent.pop()
                        selector.register(link, selectors.EVENT_READ, link)
                for ended, _ in selector.select(0 if absent else 0.1):
                    selector.unregister(ended.data)
                    absent.insert(0, links.pop(ended.data))
                    self.leave(absent[0], ended.data)
                with self.lock:
                    self.present += len(links) - before
                if time.monotonic() > trickled + 2:
                    trickled = time.monotonic()
                    for link in (link for link, kind in links.items() if kind.trickles):
                        with suppress(OSError):
                            link.send(b"a")
        for link in links:
            link.close()

    def gather(self, size: int, keys: list[str]) -> list[threading.Thread]:
        kinds = [kind for key in keys[1:] for kind in slow_kinds(key, self.context is not None)]
        slow = list(islice(cycle(kinds), size))
        jobs = [(self.be_slow, slow[at::THREADS]) for at in range(THREADS)]
        jobs.append((self.be_loud, loud_kinds(keys[0])))
        threads = [threading.Thread(target=job, args=[part], daemon=True) for job, part in jobs]
        for thread in threads:
            thread.start()
        return threads
