"""Calls to remit-binding, the installed program that does whatever waits or starts a process."""

import asyncio
import contextlib
import json
import os
import socket
import subprocess
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from ._errors import Error, Invalid, Unavailable, make_error
from ._library import Secret, Word, encode, installation

T = TypeVar("T")
Row = dict[str, Any]

POLL_SECONDS = 0.05
CALLS_MAX = 8

_slots = threading.Semaphore(CALLS_MAX)


def _renew_slots() -> None:
    global _slots
    _slots = threading.Semaphore(CALLS_MAX)


os.register_at_fork(after_in_child=_renew_slots)


def entries(value: Any) -> list[Any]:
    """One entry may stand for a list of one."""
    is_one = isinstance(value, (str, bytes, Mapping)) or not isinstance(value, Iterable)
    return [value] if is_one else list(value)


def to_json(value: object) -> str:
    return json.dumps(value, default=os.fsdecode)


def _to_flags(name: str, entry: Any) -> list[str]:
    if entry is True:
        return [f"--{name}"]
    if isinstance(entry, Mapping) and name in ("deny-read", "deny-write"):
        if entry.keys() != {"path", "except"}:
            raise Invalid(f'{name}: expected a path, or {{"path": ..., "except": [...]}}')
        return _to_flags(name, entry["path"]) + flags({"except": entry["except"]})
    is_text = isinstance(entry, (str, bytes, os.PathLike))
    return [f"--{name}={os.fsdecode(entry) if is_text else to_json(entry)}"]


def flags(options: Mapping[str, Any]) -> list[str]:
    """deny_read=["a", "b"] is --deny-read=a --deny-read=b."""
    return [
        flag
        for name, value in options.items()
        if value is not None and value is not False
        for entry in entries(value)
        for flag in _to_flags(name.replace("_", "-"), entry)
    ]


def command(
    channel: int, operation: str, options: Mapping[str, Any], operands: Iterable[Word] = ()
) -> list[bytes]:
    words = [str(installation().helper), str(channel), operation, "--json", *flags(options), "--"]
    return [*map(encode, words), *map(encode, operands)]


def _hide_token(row: Row) -> Row:
    return {**row, "token": Secret(row["token"].encode())} if "token" in row else row


class Channel:
    """This end of the socket to one remit-binding."""

    def __init__(self) -> None:
        self.socket, self.far_end = socket.socketpair()
        # Whatever socket.setdefaulttimeout() says.
        self.socket.setblocking(True)
        self.far_end.setblocking(True)
        self.rows: list[Row] = []
        self.error: Error | None = Unavailable("remit-binding ended without an answer")
        self._pending = b""

    def send(self, fields: Sequence[bytes]) -> None:
        """If the helper has ended, its answer says why."""
        with contextlib.suppress(ConnectionError):
            self.socket.sendall(b"\0".join([*fields, b"\0"]), socket.MSG_NOSIGNAL)

    def receive(self) -> bool:
        """False at the end."""
        size = len(self._pending)
        with contextlib.suppress(ConnectionResetError):
            self._pending += self.socket.recv(1 << 16)
        if len(self._pending) == size:
            return False
        lines, _, self._pending = self._pending.rpartition(b"\n")
        for row in (_hide_token(json.loads(line)) for line in lines.splitlines()):
            if "outcome" not in row:
                self.rows.append(row)
                continue
            outcome = row["outcome"]
            self.error = None if outcome["status"] == "ok" else make_error(**outcome)
            return False
        return True

    def close(self) -> None:
        self.socket.close()
        self.far_end.close()


class Call(Channel):
    """One operation. Ctrl-C does not reach it, so that a revocation is not cut short."""

    def __init__(
        self,
        operation: str,
        options: Mapping[str, Any],
        operands: Iterable[Word] = (),
        fields: Sequence[bytes] = (),
    ) -> None:
        words = command(0, operation, options, operands)
        super().__init__()
        with self.far_end as far_end:
            self.process = subprocess.Popen(
                words, stdin=far_end.fileno(), stdout=far_end.fileno(), start_new_session=True
            )
        if fields:
            self.send(fields)

    def finish(self, gives_up: Callable[[], bool] | None = None) -> None:
        """Reads the answer. If `gives_up` comes true first, it raises TimeoutError."""
        self.socket.settimeout(POLL_SECONDS if gives_up else None)
        try:
            while self._receive_unless(gives_up):
                pass
        except BaseException:
            if gives_up:
                self.process.kill()
            raise
        finally:
            self.close()
            self.process.wait()

    def _receive_unless(self, gives_up: Callable[[], bool] | None) -> bool:
        try:
            return self.receive()
        except TimeoutError:
            if gives_up and gives_up():
                raise
            return True

    def result(self) -> list[Row]:
        if self.error is not None:
            raise self.error
        return self.rows


def perform(
    operation: str,
    options: Mapping[str, Any],
    operands: Iterable[Word] = (),
    fields: Sequence[bytes] = (),
) -> Call:
    """Only a few run at a time, so that a thousand tasks do not start a thousand processes."""
    with _slots:
        call = Call(operation, options, operands, fields)
        call.finish()
    return call


async def in_thread(function: Callable[[], T], interrupt: Callable[[], object] = lambda: None) -> T:
    """Not the loop's own pool, which a few long waits would fill.

    If the caller is cancelled, `interrupt` is called, and `function` is still waited for.
    """
    pool = ThreadPoolExecutor(1, "remit")
    future = asyncio.wrap_future(pool.submit(function))
    pool.shutdown(wait=False)
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        interrupt()
        while not future.done():
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.wait([future])
        future.exception()
        raise
