"""The paper's gate: a region is segmented once enough events have fallen in it."""

from dataclasses import dataclass
from typing import NamedTuple


class Box(NamedTuple):
    x0: int
    y0: int
    x1: int
    y1: int

    @property
    def area(self) -> int:
        return (self.x1 - self.x0) * (self.y1 - self.y0)


class Decision(NamedTuple):
    events: int
    segmented: bool


@dataclass(frozen=True, kw_only=True)
class GateSettings:
    width: int
    height: int
    rows: int
    columns: int
    threshold: float
    refresh: int

    @property
    def boxes(self) -> list[Box]:
        """Each region's own pixels, row by row."""
        xs = [j * self.width // self.columns for j in range(self.columns + 1)]
        ys = [i * self.height // self.rows for i in range(self.rows + 1)]
        return [
            Box(xs[j], ys[i], xs[j + 1], ys[i + 1])
            for i in range(self.rows)
            for j in range(self.columns)
        ]
