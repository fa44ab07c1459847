"""Capability tokens for AI agents. This is a thin layer over an installed Remit.

    @remit.guard("mail/send")
    def send(to): ...

    with remit.task("fix-1", write=["src"], exec=["make"], tool=["mail/send"]) as token:
        token.run(["make"])
        send(to="a@example.com")
"""

from ._context import current
from ._errors import Conflict, Denied, Error, Expired, Invalid, NotFound, Revoked, Unavailable
from ._guard import guard
from ._history import Change, changes, undo
from ._load import load, verify
from ._middleware import ASGIMiddleware, WSGIMiddleware
from ._process import Process
from ._task import Task, TaskToken, task
from ._token import Token

__all__ = [
    "ASGIMiddleware",
    "Change",
    "Conflict",
    "Denied",
    "Error",
    "Expired",
    "Invalid",
    "NotFound",
    "Process",
    "Revoked",
    "Task",
    "TaskToken",
    "Token",
    "Unavailable",
    "WSGIMiddleware",
    "changes",
    "current",
    "guard",
    "load",
    "task",
    "undo",
    "verify",
]
