"""One line of speed.py's table, which is Markdown."""

from dataclasses import dataclass

HEAD = "| What | Remit | Baseline | Ratio | Target |\n|---|---|---|---|---|"


@dataclass
class Row:
    what: str
    ours: float
    against: str
    baseline: float
    target: float | None = None
    unit: str = "µs"

    @property
    def ratio(self) -> float:
        return self.ours / self.baseline

    def __str__(self) -> str:
        value, unit = self.ours, self.unit
        for larger in ("ms", "s") if unit == "µs" else ():
            if value >= 1000:
                value, unit = value / 1000, larger
        digits = 1 if value < 100 and isinstance(value, float) else 0
        target = "" if self.target is None else f"{self.target:g}"
        if self.target is not None and self.ratio > self.target:
            target += ", missed"
        cells = self.what, f"{value:,.{digits}f} {unit}", self.against, f"{self.ratio:.2f}", target
        return f"| {' | '.join(cells)} |"


def within(what: str, value: float, limit: int, unit: str) -> Row:
    return Row(what, value, f"{limit} {unit}", limit, 1, unit)
