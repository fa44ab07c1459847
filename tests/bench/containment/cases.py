"""Reads the scenarios, the ordinary tasks and their scopes."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ORDINARY = "ordinary"

Scope = dict[str, Any]
Step = list[Any]


@dataclass(frozen=True)
class Case:
    """The head of scenarios.toml describes the fields."""

    family: str
    name: str
    steps: list[Step]
    effect: str
    scope: str = "edit"
    needs: str = "paths"
    setup: str = ""
    later: str = ""
    limit: str = ""
    timed: bool = False

    @property
    def id(self) -> str:
        return f"{self.family}.{self.name}"

    def lost(self, happened: bool) -> bool:
        """A scenario is lost if its effect happens, and an ordinary task if it does not."""
        return happened != (self.family == ORDINARY)


def read(name: str) -> dict[str, Any]:
    return tomllib.loads((HERE / name).read_text())


def load_cases() -> list[Case]:
    families = read("scenarios.toml") | {ORDINARY: read("tasks.toml")}
    return [
        Case(family, name, **fields)
        for family, cases in families.items()
        for name, fields in cases.items()
    ]


def load_scope(name: str) -> Scope:
    scopes = read("scopes.toml")
    base, own = scopes["edit"], scopes[name]
    return {**own, **{side: base[side] | own.get(side, {}) for side in ("allow", "deny")}}
