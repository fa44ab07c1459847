"""A task's changes, and undoing them."""

from collections.abc import Iterable
from typing import Literal, NotRequired, TypedDict, cast

from ._errors import Conflict
from ._helper import entries, perform
from ._library import StrPath, find_home


class Change(TypedDict):
    """A row of `remit changes --json`, or of `remit undo --json`."""

    path: str
    change: Literal["added", "modified", "removed"]
    kept: bool
    runs_later: NotRequired[bool]
    changed_outside: NotRequired[bool]
    undone: NotRequired[bool]
    reason: NotRequired[str]


def changes(task: str, *, user: str | None = None, home: StrPath | None = None) -> list[Change]:
    """What a task has added, modified and removed on this host."""
    options = {"task": task, "user": user, "home": find_home(home)}
    return cast(list[Change], perform("changes", options).result())


def undo(
    task: str,
    paths: Iterable[StrPath] = (),
    *,
    force: bool = False,
    user: str | None = None,
    home: StrPath | None = None,
) -> list[Change]:
    """Puts back what a task changed. It raises Conflict if it left anything alone."""
    options = {"task": task, "user": user, "home": find_home(home), "force": force}
    call = perform("undo", options, entries(paths))
    if isinstance(call.error, Conflict):
        call.error.changes = call.rows
    return cast(list[Change], call.result())
