"""One process for each home, which revokes this one's tasks if it ends without doing so."""

import contextlib
import os
import socket
import threading

from ._helper import Call

_lock = threading.Lock()
_watchers: dict[str | None, tuple[Call, set[str]]] = {}


def _forget() -> None:
    """A forked child must not keep a watcher from seeing its parent's end."""
    global _lock
    _lock = threading.Lock()
    for call, _ in _watchers.values():
        call.close()
        call.process.poll()  # finds that it is no child of this one
    _watchers.clear()


os.register_at_fork(after_in_child=_forget)


def _tell(call: Call, line: str) -> None:
    with contextlib.suppress(ConnectionError):
        call.socket.sendall(line.encode(), socket.MSG_NOSIGNAL)


def watch(home: str | None, grant_id: str) -> None:
    with _lock:
        if home not in _watchers:
            _watchers[home] = Call("watch", {"home": home}), set()
        call, live = _watchers[home]
        live.add(grant_id)
        _tell(call, f"+{grant_id}\n")


def unwatch(home: str | None, grant_id: str) -> None:
    with _lock:
        if home not in _watchers:
            return
        call, live = _watchers[home]
        live.discard(grant_id)
        _tell(call, f"-{grant_id}\n")
        if live:
            return
        del _watchers[home]
    call.socket.shutdown(socket.SHUT_WR)
    call.finish()
