"""Remit's statuses and causes as exceptions."""

from collections.abc import Mapping, Sequence
from typing import Any


class Error(Exception):
    """Its text is one line that holds no secret, and is meant to be shown to the model."""

    status = "system"
    """As `remit check --json` gives it."""
    cause = "system"
    """The status, or else "revoked", "used_up", "stale" or "system"."""


class Denied(Error, PermissionError):
    """The token or the service does not permit it, or there is no token."""

    status = cause = "denied"


class Expired(Denied):
    """The token has expired."""

    status = cause = "expired"


class Revoked(Denied):
    """The token's grant, or one of its hops, was revoked."""

    cause = "revoked"


class Invalid(Error, ValueError):
    """The token is malformed, forged or foreign, or an argument is malformed."""

    status = cause = "invalid_input"


class Unavailable(Error):
    """Remit is not installed or not set up, or the service did not answer."""

    status = cause = "setup"


class NotFound(Error, FileNotFoundError):
    """It is permitted, but there is no such file, program or task."""

    status = cause = "not_found"


class Conflict(Error):
    """It conflicts with what is there, as when undo leaves a file alone."""

    status = cause = "conflict"
    changes: Sequence[Mapping[str, Any]] = ()
    """From undo: each change, with "undone" and perhaps a "reason"."""


_CLASSES: dict[str, type[Error]] = {
    "denied": Denied,
    "expired": Expired,
    "invalid_token": Invalid,
    "invalid_input": Invalid,
    "not_found": NotFound,
    "conflict": Conflict,
}


def make_error(status: str, reason: str, cause: str | None = None) -> Error:
    error = Revoked(reason) if cause == "revoked" else _CLASSES.get(status, Unavailable)(reason)
    error.status, error.cause = status, cause or status
    return error
