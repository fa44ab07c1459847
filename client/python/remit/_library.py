"""Finds the installed Remit, and calls libremit. ctypes releases the GIL for each call."""

import ctypes
import errno
import functools
import os
import shutil
import sys
from collections.abc import Iterator
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from ._errors import Invalid, NotFound, Unavailable, make_error

StrPath = str | os.PathLike[str]
Word = StrPath | bytes | os.PathLike[bytes]

HELPER = "libexec/remit/remit-binding"
LIBRARIES = ("lib/libremit.so.0", "lib64/libremit.so.0", "lib/*/libremit.so.0")
# What a verifier reads of the environment when it is opened.
VERIFIER_SETTINGS = ("XDG_STATE_HOME", "HOME", "REMIT_TOKEN_FILE", "REMIT_KEY_FILE")
RESULTS = {
    c_char_p: ("status_name", "error_cause")
    + ("token_user", "token_task", "token_audience", "token_agent", "token_grant_id"),
    ctypes.c_int64: ("token_expiry",),
    None: ("string_free", "token_free", "verifier_free"),
}


class Secret(bytes):
    """A token's text, which not even a traceback with local variables shows."""

    def __repr__(self) -> str:
        return "<token>"

    __str__ = __repr__

    def __reduce__(self) -> NoReturn:
        raise TypeError("a token is not pickled; pass token.serialize() to remit.verify()")


class Failure(ctypes.Structure):
    """remit_error"""

    _fields_ = [("status", c_int), ("os_error", c_int), ("message", ctypes.c_char * 2048)]


class Installation(NamedTuple):
    helper: Path
    library: ctypes.CDLL


def _prefixes() -> Iterator[Path]:
    if named := os.environ.get("REMIT_PREFIX"):
        yield Path(named).expanduser().resolve()
        return
    # A relative entry of PATH may lead into a project that an agent can write.
    for directory in filter(os.path.isabs, os.get_exec_path()):
        if program := shutil.which("remit", path=directory):
            yield Path(program).resolve().parent.parent
    yield from map(Path, (sys.prefix, os.path.expanduser("~/.local"), "/usr/local", "/usr"))


def _open_library(path: Path) -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(str(path))
    except OSError as failure:
        raise Unavailable(f"cannot load Remit: {failure}") from None
    for result, names in RESULTS.items():
        for name in names:
            getattr(library, f"remit_{name}").restype = result
    return library


@functools.cache
def installation() -> Installation:
    for prefix in _prefixes():
        if prefix.is_absolute() and os.access(prefix / HELPER, os.X_OK):
            for path in (path for pattern in LIBRARIES for path in prefix.glob(pattern)):
                return Installation(prefix / HELPER, _open_library(path))
    raise Unavailable(
        "Remit is not installed, or is older than this package. In its source tree, run "
        "examples/quickstart.sh and then cmake --install build --prefix ~/.local. Under another "
        "prefix, put remit on PATH or set REMIT_PREFIX"
    )


def encode(word: Word) -> bytes:
    encoded = os.fsencode(word)
    if 0 in encoded:
        # C would check only what comes before it.
        raise Invalid("a string holds a NUL")
    return encoded


def to_error(failure: Failure, acts_on_file: bool = False) -> Exception:
    library = installation().library
    status = library.remit_status_name(failure.status).decode()
    reason = failure.message.decode(errors="replace")
    if acts_on_file and status == "system" and failure.os_error:
        return OSError(failure.os_error, reason)
    error = make_error(status, reason, library.remit_error_cause(byref(failure)).decode())
    if isinstance(error, NotFound):
        error.errno = errno.ENOENT
    return error


def call(name: str, *arguments: Any, acts_on_file: bool = False) -> None:
    """Calls a function that takes a remit_error last."""
    failure = Failure()
    if getattr(installation().library, name)(*arguments, byref(failure)):
        raise to_error(failure, acts_on_file)


def call_for_text(name: str, *arguments: Any) -> Secret:
    text = c_void_p()
    call(name, *arguments, byref(text))
    try:
        return Secret(ctypes.string_at(text))
    finally:
        installation().library.remit_string_free(text)


class Handle(c_void_p):
    """A pointer that is freed with its last reference."""

    free: Any

    def __del__(self) -> None:
        if self.value:
            self.free(self)


class Verifier(NamedTuple):
    home: str | None
    handle: Handle


def find_home(home: StrPath | None) -> str | None:
    """It is absolute, so that a later change of directory does not move it."""
    named = os.environ.get("REMIT_HOME") if home is None else os.fspath(home)
    return os.path.join(os.getcwd(), named) if named and named[0] not in "/~" else named or None


@functools.lru_cache(maxsize=16)
def _open_verifier(home: str | None, *settings: str | None) -> Verifier:
    handle = Handle()
    handle.free = installation().library.remit_verifier_free
    call("remit_verifier_open", home and encode(home), byref(handle))
    return Verifier(home, handle)


def open_verifier(home: StrPath | None) -> Verifier:
    return _open_verifier(find_home(home), *map(os.environ.get, VERIFIER_SETTINGS))


def verify_text(verifier: Verifier, text: Secret, path: str | None = None) -> Handle:
    """With a `path`, the token is loaded from that file, which it then never permits."""
    handle = Handle()
    handle.free = installation().library.remit_token_free
    if path is None:
        call("remit_verify", verifier.handle, text, c_size_t(len(text)), byref(handle))
    else:
        call("remit_token_load", verifier.handle, encode(path), byref(handle))
    return handle
