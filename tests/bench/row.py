"""One line of speed.py's table."""

from dataclasses import dataclass


@dataclass
class Row:
    what: str
    ours: float
    baseline: float
    target: float | None = None

    def __str__(self) -> str:
        ratio = self.ours / self.baseline
        text = f"{self.what:58}{self.ours:11.1f}{self.baseline:11.1f}{ratio:7.2f}"
        if self.target is None:
            return text
        return f"{text}{self.target:7.2f}  {'holds' if ratio <= self.target else 'MISSED'}"
