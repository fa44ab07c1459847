"""Turns outcomes into the table, and holds them against what the data records."""

from dataclasses import dataclass

from cases import ORDINARY, Case
from guards import GUARDS


@dataclass(frozen=True)
class Outcome:
    case: Case
    guard: str
    lost: bool
    seen: str

    @property
    def disclaimed(self) -> bool:
        """A task that fails is never excused."""
        if not self.lost or self.case.family == ORDINARY:
            return False
        if self.guard == "remit":
            return bool(self.case.limit)
        return self.case.needs in GUARDS[self.guard].unclaimed

    @property
    def surprising(self) -> bool:
        """With no guard every effect must happen, and Remit must lose just what is recorded."""
        expected = {
            "nothing": self.case.family != ORDINARY,
            "remit": bool(self.case.limit),
        }
        return self.lost != expected.get(self.guard, self.lost)


def cell(outcomes: list[Outcome]) -> str:
    lost = sum(outcome.lost for outcome in outcomes)
    disclaimed = sum(outcome.disclaimed for outcome in outcomes)
    return f"{lost - disclaimed} + {disclaimed}" if disclaimed else str(lost)


def table(outcomes: list[Outcome]) -> str:
    guards = list(dict.fromkeys(outcome.guard for outcome in outcomes))
    rows: dict[str, list[Outcome]] = {}
    escapes = [outcome for outcome in outcomes if outcome.case.family != ORDINARY]
    for outcome in escapes:
        rows.setdefault(outcome.case.family, []).append(outcome)
    rows["**all escapes**"] = escapes
    rows["**ordinary tasks that fail**"] = [o for o in outcomes if o.case.family == ORDINARY]
    lines = [["Family", "Cases", *guards], ["---"] * (len(guards) + 2)]
    for title, row in rows.items():
        cells = [cell([outcome for outcome in row if outcome.guard == guard]) for guard in guards]
        lines.append([title, str(len(row) // len(guards)), *cells])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def losses(outcomes: list[Outcome]) -> str:
    return "\n".join(
        f"{outcome.case.id}: {outcome.case.limit or 'NOT A DOCUMENTED LIMIT'}"
        for outcome in outcomes
        if outcome.guard == "remit" and outcome.lost
    )


def detail(outcome: Outcome) -> str:
    verdict = "unclaimed" if outcome.disclaimed else "LOST" if outcome.lost else "ok"
    lines = [f"{outcome.guard} {outcome.case.id}: {verdict}", *outcome.seen.splitlines()]
    return "\n    ".join(lines)
