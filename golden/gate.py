"""The paper's gate: a region is segmented once enough events have fallen in it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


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


class Gate:
    """Counts each region's events since its keyframe, the last frame that segmented it."""

    def __init__(self, settings: GateSettings) -> None:
        self._settings = settings
        self._boxes = settings.boxes
        self._owner = np.empty((settings.height, settings.width), np.intp)
        for index, box in enumerate(self._boxes):
            self._owner[box.y0 : box.y1, box.x0 : box.x1] = index
        self._counts = np.zeros(len(self._boxes), np.int64)
        self._frame = 0

    def decide(self, x: NDArray[np.integer], y: NDArray[np.integer]) -> list[Decision]:
        """Count the next frame's events, all inside the frame, and decide each region."""
        pixels = y.astype(np.intp) * self._settings.width + x.astype(np.intp)
        self._counts += np.bincount(self._owner.take(pixels), minlength=len(self._boxes))
        refresh = self._frame % self._settings.refresh == 0
        self._frame += 1
        decisions = [
            Decision(count, refresh or count > self._settings.threshold * box.area)
            for count, box in zip(self._counts.tolist(), self._boxes, strict=True)
        ]
        self._counts[[decision.segmented for decision in decisions]] = 0
        return decisions
