"""Changes that a harness makes itself, put in its task's journal for undo."""

import contextlib
import io
import os
import socket
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import IO, Any

from ._helper import Call
from ._library import Word


class Kept:
    """What is at some paths is kept from now on. release() records their final state."""

    def __init__(
        self,
        open_ones: set["Kept"],
        options: Mapping[str, Any],
        paths: Sequence[Word],
        fields: Sequence[bytes],
    ) -> None:
        self._call = call = Call("keep", options, paths, fields)
        self._open_ones, self._pid, self._lock = open_ones, os.getpid(), threading.Lock()
        while not call.rows and call.receive():
            pass
        if call.rows:
            open_ones.add(self)
        else:
            call.close()
            call.process.wait()
            call.result()

    def release(self) -> None:
        if os.getpid() != self._pid:
            return
        with self._lock:
            if self in self._open_ones:
                with contextlib.suppress(ConnectionError):
                    self._call.socket.send(b"\0", socket.MSG_NOSIGNAL)
                self._call.finish()
                self._open_ones.discard(self)


class _KeptFile(io.FileIO):
    kept: Kept | None = None

    def close(self) -> None:
        try:
            super().close()
        finally:
            if self.kept is not None:
                self.kept.release()


def open_kept(
    keep: Callable[[], Kept],
    opener: Callable[[Any, int], int],
    path: Word,
    mode: str,
    buffering: int,
    **text: Any,
) -> IO[Any]:
    """open(), which cannot be given a subclass of FileIO."""
    # This refuses bad arguments as open() does, and before anything is truncated.
    open(os.devnull, mode.replace("x", "w"), buffering, **text).close()
    kept = keep()
    try:
        raw = _KeptFile(os.fspath(path), mode.replace("t", ""), opener=opener)
    except BaseException:
        kept.release()
        raise
    raw.kept = kept
    if buffering == 0:
        return raw
    size = buffering if buffering > 1 else io.DEFAULT_BUFFER_SIZE
    buffered = (io.BufferedRandom if "+" in mode else io.BufferedWriter)(raw, size)
    if "b" in mode:
        return buffered
    file = io.TextIOWrapper(buffered, **text, line_buffering=buffering == 1)
    setattr(file, "mode", mode)
    return file
