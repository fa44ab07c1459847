"""The callers that a soak holds against remitd: each kind is slow, large or loud in its own way."""

import socket
import ssl
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import cycle

MIB = 1024 * 1024
PATIENCE = 120
FILLER = b" " * (MIB - 1)


@dataclass
class Crowd:
    port: int
    context: ssl.SSLContext | None
    harness_keys: list[str]
    stopping: threading.Event = field(default_factory=threading.Event)
    lock: threading.Lock = field(default_factory=threading.Lock)
    arrivals: int = 0
    outcomes: Counter[tuple[str, str]] = field(default_factory=Counter)

    def connect(self, secure: bool) -> socket.socket:
        link = socket.create_connection(("127.0.0.1", self.port), PATIENCE)
        if self.context is None or not secure:
            return link
        return self.context.wrap_socket(link, server_hostname="127.0.0.1")

    def haunt(self, act: "Act", key: str) -> None:
        """Comes back whenever it is answered or thrown out."""
        while not self.stopping.is_set():
            outcome = "closed"
            with suppress(OSError), self.connect(act not in BELOW_TLS) as link:
                with self.lock:
                    self.arrivals += act in LASTING
                outcome = act(self, link, key).partition(b" ")[2][:3].decode() or outcome
            with self.lock:
                self.outcomes[act.__name__, outcome] += 1
            self.stopping.wait(0.25 if act in BRIEF else 0)

    def gather(self, size: int) -> list[threading.Thread]:
        """`size` callers that stay, and a few of each kind that is soon sent away."""
        acts = [act for act, _ in zip(cycle(LASTING), range(size))] + BRIEF * 3
        pairs = zip(acts, cycle(self.harness_keys))
        threads = [threading.Thread(target=self.haunt, args=pair, daemon=True) for pair in pairs]
        for thread in threads:
            thread.start()
        return threads


Act = Callable[[Crowd, socket.socket, str], bytes]


def head(key: str, framing: str, start: str = "POST /v1/grants") -> bytes:
    return f"{start} HTTP/1.1\r\nAuthorization: Bearer {key}\r\n{framing}\r\n\r\n".encode()


def dribble(link: socket.socket, start: bytes) -> bytes:
    """A byte every other second, which no limit on silence would notice."""
    link.sendall(start)
    link.settimeout(2)
    while True:
        with suppress(TimeoutError):
            return link.recv(100)
        link.sendall(b"a")


def silent(crowd: Crowd, link: socket.socket, key: str) -> bytes:
    return link.recv(100)


def slow_handshake(crowd: Crowd, link: socket.socket, key: str) -> bytes:
    return dribble(link, b"\x16\x03\x01\x3f\x00" if crowd.context else b"GET /")


def slow_head(crowd: Crowd, link: socket.socket, key: str) -> bytes:
    return dribble(link, b"GET /healthz HTTP/1.1\r\nA: " + b"a" * 12_000)


def slow_stranger(crowd: Crowd, link: socket.socket, key: str) -> bytes:
    return dribble(link, head("wrong", "Content-Length: 100000"))


def slow_small_body(crowd: Crowd, link: socket.socket, key: str) -> bytes:
    return dribble(link, head(key, "Content-Length: 8000") + FILLER[:7000])


def slow_large_body(crowd: Crowd, link: socket.socket, key: str) -> bytes:
    return dribble(link, head(key, f"Content-Length: {MIB}") + FILLER[:-1000])


def kept_alive(crowd: Crowd, link: socket.socket, key: str) -> bytes:
    link.sendall(head(key, "Host: a", "HEAD /v1/whoami"))
    link.recv(1000)
    return dribble(link, b"GET /")


def declared_oversize(crowd: Crowd, link: socket.socket, key: str) -> bytes:
    link.sendall(head(key, f"Content-Length: {1000 * MIB}") + FILLER)
    return link.recv(100)


def chunked_oversize(crowd: Crowd, link: socket.socket, key: str) -> bytes:
    chunk = b"%x\r\n%s\r\n" % (len(FILLER), FILLER)
    link.sendall(head(key, "Transfer-Encoding: chunked") + 2 * chunk)
    return link.recv(100)


def oversize_head(crowd: Crowd, link: socket.socket, key: str) -> bytes:
    link.sendall(head(key, "A: " + "a" * 100_000))
    return link.recv(100)


def oversize_handshake(crowd: Crowd, link: socket.socket, key: str) -> bytes:
    record = b"\x16\x03\x01\x40\x00"
    link.sendall(record + b"\x01\xff\xff\xff" + FILLER[:0x3FFC] + (record + FILLER[:0x4000]) * 500)
    return link.recv(100)


def bad_keys(crowd: Crowd, link: socket.socket, key: str) -> bytes:
    answer = b""
    for _ in range(100):
        link.sendall(head("wrong", "Host: a", "HEAD /v1/grants"))
        answer = link.recv(1000)
    return answer


LASTING: list[Act] = [
    silent,
    slow_handshake,
    slow_head,
    slow_stranger,
    slow_small_body,
    slow_large_body,
    kept_alive,
]
BRIEF: list[Act] = [
    declared_oversize,
    chunked_oversize,
    oversize_head,
    oversize_handshake,
    bad_keys,
]
BELOW_TLS = (silent, slow_handshake, oversize_handshake)
