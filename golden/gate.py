"""The gate: a region is segmented once enough events have fallen in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

TICKS = 64  # of backlog, which the budget pays off in each frame
MAX_BACKLOG = 2**16 - 1


class Box(NamedTuple):
    x0: int
    y0: int
    x1: int
    y1: int

    @property
    def area(self) -> int:
        return (self.x1 - self.x0) * (self.y1 - self.y0)

    def slices(self, left: int = 0, top: int = 0) -> tuple[slice, slice]:
        """Its rows and columns in an image whose corner is at `left`, `top` of the frame."""
        return slice(self.y0 - top, self.y1 - top), slice(self.x0 - left, self.x1 - left)


class Decision(NamedTuple):
    events: int
    segmented: bool


class Hints(NamedTuple):
    """What the host adds to a frame's events. With none, the gate follows the paper's rule."""

    counts: Sequence[int] = ()  # for each region, events that the host has summed already
    flagged: Sequence[int] = ()  # regions that are due whatever their counts and the backlog
    spent: int = 0  # the work that the last decisions took, in ticks


NO_HINTS = Hints()


@dataclass(frozen=True, kw_only=True)
class GateSettings:
    width: int
    height: int
    rows: int
    columns: int
    threshold: float  # events a pixel
    refresh: int
    most_backlog: int = MAX_BACKLOG  # work that would take the backlog past this is forgiven

    @cached_property
    def boxes(self) -> list[Box]:
        """Each region's own pixels, row by row."""
        xs = [j * self.width // self.columns for j in range(self.columns + 1)]
        ys = [i * self.height // self.rows for i in range(self.rows + 1)]
        return [
            Box(xs[j], ys[i], xs[j + 1], ys[i + 1])
            for i in range(self.rows)
            for j in range(self.columns)
        ]


class Gate:
    """Counts each region's events since its keyframe, the last frame that segmented it."""

    def __init__(self, settings: GateSettings) -> None:
        self._settings = settings
        # A pixel's region is the first of its row of regions, plus its column.
        self._row_start = np.empty(settings.height, np.uint8)
        self._column = np.empty(settings.width, np.uint8)
        for index, box in enumerate(settings.boxes):
            column = index % settings.columns
            self._row_start[box.y0 : box.y1], self._column[box.x0 : box.x1] = index - column, column
        self._counts = np.zeros(len(settings.boxes), np.int64)
        self._frame = self._backlog = 0

    def decide(
        self, x: NDArray[np.integer], y: NDArray[np.integer], hints: Hints = NO_HINTS
    ) -> list[Decision]:
        """Count the next frame's events, all inside the frame, and decide each region."""
        settings = self._settings
        regions = self._row_start.take(y) + self._column.take(x)
        self._counts += np.bincount(regions, minlength=len(self._counts))
        self._counts += hints.counts or 0
        self._backlog = min(max(self._backlog + hints.spent - TICKS, 0), settings.most_backlog)
        refresh, paid = self._frame % settings.refresh == 0, self._backlog < TICKS
        self._frame += 1
        decisions = []
        for index, box in enumerate(settings.boxes):
            count = int(self._counts[index])
            changed = count > settings.threshold * box.area
            due = refresh or index in hints.flagged or (changed and paid)
            decisions.append(Decision(count, due))
            if due:
                self._counts[index] = 0
        return decisions
