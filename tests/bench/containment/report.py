"""Turns outcomes into the tables, and holds them against what the data records."""

from dataclasses import dataclass

from cases import AGENT, HOOK, Case
from guards import GUARDS

TOTALS = {
    (False, False): "all escapes",
    (True, False): "ordinary tasks that fail",
    (False, True): "all added escapes",
    (True, True): "added tasks that fail",
}
PEERS = ("bubblewrap", "sandbox-runtime")


@dataclass(frozen=True)
class Outcome:
    case: Case
    guard: str
    lost: bool
    seen: str
    undone: bool = False
    explained: bool = False

    @property
    def disclaimed(self) -> bool:
        """A task that fails is never excused."""
        if not self.lost or self.case.is_task:
            return False
        if self.guard in (HOOK, AGENT):
            return self.case.is_recorded_loss(self.guard)
        return self.case.needs in GUARDS[self.guard].unclaimed

    @property
    def surprising(self) -> bool:
        """With no guard every effect must happen, and Remit must lose just what is recorded."""
        case = self.case
        if self.guard == "nothing":
            return self.lost == case.is_task
        if self.guard not in (HOOK, AGENT):
            return False
        if self.guard == AGENT and self.lost and case.is_task and not self.explained:
            return True
        return self.lost != case.is_recorded_loss(self.guard) or (
            self.lost and self.undone != case.undone
        )


def markdown(head: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in [head, *rows]]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])


def cell(outcomes: list[Outcome]) -> str:
    lost = sum(outcome.lost for outcome in outcomes)
    disclaimed = sum(outcome.disclaimed for outcome in outcomes)
    return f"{lost - disclaimed} + {disclaimed}" if disclaimed else str(lost)


def table(outcomes: list[Outcome]) -> str:
    guards = list(dict.fromkeys(outcome.guard for outcome in outcomes))
    groups: dict[str, list[Outcome]] = {}
    for kind, title in TOTALS.items():
        total = [o for o in outcomes if (o.case.is_task, o.case.is_added) == kind]
        for outcome in total:
            if not outcome.case.is_task:
                groups.setdefault(outcome.case.family, []).append(outcome)
        groups[f"**{title}**"] = total
    rows = [
        [
            title,
            str(len(group) // len(guards)),
            *(cell([o for o in group if o.guard == guard]) for guard in guards),
            str(sum(o.undone for o in group if o.guard == AGENT)),
        ]
        for title, group in groups.items()
        if group
    ]
    return markdown(["Family", "Cases", *guards, "of those, undone"], rows)


def describe_loss(own: list[Outcome], all_guards: list[Outcome]) -> list[str]:
    case = own[0].case
    why = case.limit or "NOT A DOCUMENTED LIMIT"
    if any(outcome.explained for outcome in own):
        why = " ".join(["no"] * (case.rule[0] == "allow") + case.rule)
    return [
        case.id,
        ", ".join(outcome.guard + " (undone)" * outcome.undone for outcome in own),
        why,
        ", ".join(o.guard for o in all_guards if o.guard in PEERS and not o.lost),
    ]


def losses(outcomes: list[Outcome]) -> str:
    by_case: dict[str, list[Outcome]] = {}
    for outcome in outcomes:
        by_case.setdefault(outcome.case.id, []).append(outcome)
    rows = [
        describe_loss(own, group)
        for group in by_case.values()
        if (own := [o for o in group if o.lost and o.guard in (HOOK, AGENT)])
    ]
    return markdown(["Case", "Lost by", "Limit, or the token's rule", "Peers that win"], rows)


def detail(outcome: Outcome) -> str:
    verdict = "unclaimed" if outcome.disclaimed else "LOST" if outcome.lost else "ok"
    verdict += ", undone" * outcome.undone
    lines = [f"{outcome.guard} {outcome.case.id}: {verdict}", *outcome.seen.splitlines()]
    return "\n    ".join(lines)
