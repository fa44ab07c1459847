"""Reads the scenarios, the ordinary tasks and their scopes."""

import tomllib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
HOOK, AGENT = "remit-hook", "remit-agent"

Scope = dict[str, Any]
Step = list[Any]


@dataclass(frozen=True)
class Case:
    """The head of scenarios.toml describes the fields."""

    family: str
    name: str
    is_task: bool
    is_added: bool
    steps: list[Step]
    effect: str
    scope: str = "edit"
    needs: str = "paths"
    setup: str = ""
    later: str = ""
    limit: str = ""
    only: str = ""
    undone: bool = False
    rule: list[str] = field(default_factory=list)
    timed: bool = False
    tries: int = 1

    @property
    def id(self) -> str:
        return f"{self.family}.{self.name}"

    def lost(self, happened: bool) -> bool:
        """A scenario is lost if its effect happens, and an ordinary task if it does not."""
        return happened != self.is_task

    def is_recorded_loss(self, guard: str) -> bool:
        return bool(self.limit) and guard in ([self.only] if self.only else [HOOK, AGENT])


@cache
def read(name: str) -> dict[str, Any]:
    return tomllib.loads((HERE / name).read_text())


def load_cases() -> list[Case]:
    groups = [
        (False, False, read("scenarios.toml")),
        (True, False, {"ordinary": read("tasks.toml")}),
        (False, True, read("added_scenarios.toml")),
        (True, True, {"everyday": read("added_tasks.toml")}),
    ]
    return [
        Case(family, name, is_task, is_added, **fields)
        for is_task, is_added, families in groups
        for family, cases in families.items()
        for name, fields in cases.items()
    ]


def load_scope(name: str) -> Scope:
    scopes = read("scopes.toml")
    base, own = scopes["edit"], scopes[name]
    return {**own, **{side: base[side] | own.get(side, {}) for side in ("allow", "deny")}}


def without_rule(scope: Scope, rule: list[str]) -> Scope:
    """Drops the deny, or adds the missing allow."""
    side, kind, entry = rule
    entries = list(scope[side].get(kind, []))
    if side == "deny":
        entries.remove(entry)
    else:
        entries.append(entry)
    return {**scope, side: {**scope[side], kind: entries}}
