"""Tokens that a tool is given."""

import os
import sys

from ._errors import Denied, Unavailable
from ._library import Secret, StrPath, open_verifier
from ._token import Family, Token

# More than the library takes, so that it is the one to refuse.
TEXT_MAX = 1 << 17


def _hide(text: str | bytes) -> Secret:
    return Secret(text.encode(errors="replace") if isinstance(text, str) else text)


def verify(text: str | bytes, *, home: StrPath | None = None) -> Token:
    """Verifies a token's text."""
    text = _hide(text)
    return Token(Family(open_verifier(home)), text)


def _read(path: str) -> Secret:
    try:
        if path in ("-", "/dev/stdin"):
            return Secret(sys.stdin.buffer.read(TEXT_MAX))
        with open(path, "rb") as file:
            return Secret(file.read(TEXT_MAX))
    except OSError as failure:
        reason = failure.strerror
    # Not the path, since a token may have been put in its place.
    raise Unavailable(f"cannot read the token's file: {reason}")


def load(path: StrPath | None = None, *, home: StrPath | None = None) -> Token:
    """Verifies the token in a file, else in REMIT_TOKEN_FILE, REMIT_TOKEN or REMIT_TASK_FILE.

    Use it as `with remit.load():` to make it the current one.
    """
    name = os.environ.get("REMIT_TOKEN_FILE") if path is None else os.fspath(path) or "."
    if not name and os.environ.get("REMIT_TOKEN"):
        return verify(_hide(os.environ["REMIT_TOKEN"]), home=home)
    name = name or os.environ.get("REMIT_TASK_FILE")
    if not name:
        raise Denied("no token: name its file in REMIT_TOKEN_FILE, or put it in REMIT_TOKEN")
    name = os.path.expanduser(name)
    text = _read(name)
    # A pipe cannot be read twice.
    is_file = name not in ("-", "/dev/stdin") and os.path.isfile(name)
    source = os.path.join(os.getcwd(), name) if is_file else None
    return Token(Family(open_verifier(home), source), text, source)
