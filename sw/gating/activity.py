"""Tells where something moves, at far less cost than the flow."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from segsnn.golden.gate import Box, GateSettings
from segsnn.sw.frames import Events, Pixels
from segsnn.sw.gating.motion import THUMBNAIL, thumbnail_places

CELL = 8  # pixels a side
BUSY_PIXELS = 12  # of a cell that must fire: an edge that moves across it has 16 or more
FLOOR_EVENTS = 32  # in a region's busy cells, up to which they are put down to chance
CHANGE = 24  # grey levels, which no noise reaches...
FLOOR_SAMPLES = 8  # ...in more than this many samples of a region
_BLOCK = 2**14  # events whose temporaries stay in the cache


class Samples:
    """A few of a frame's pixels. They show a change that the sensor is too slow or coarse for."""

    def __init__(self, settings: GateSettings, first: Pixels) -> None:
        self._places = thumbnail_places(settings)
        self._kept = self._latest = _sampled(first)

    def changed(self, pixels: Pixels) -> list[bool]:
        """For each region, whether it differs from the frame that was last kept."""
        self._latest = _sampled(pixels)
        differs = cv2.absdiff(self._latest, self._kept) > CHANGE
        return [int(np.count_nonzero(differs[place])) > FLOOR_SAMPLES for place in self._places]

    def keep(self) -> None:
        self._kept = self._latest


def _sampled(pixels: Pixels) -> NDArray:
    samples = cv2.resize(pixels, THUMBNAIL, interpolation=cv2.INTER_NEAREST)
    return cv2.cvtColor(samples, cv2.COLOR_RGB2GRAY)


class EventFilter:
    """An edge crosses neighbouring pixels together. Noise is sparse, and a hot pixel is alone."""

    def __init__(self, settings: GateSettings) -> None:
        self._boxes = settings.boxes
        self._rights = [box.x1 for box in self._boxes[: settings.columns]]
        self._bottoms = [box.y1 for box in self._boxes[:: settings.columns]]
        rows, columns = -(-settings.height // CELL), -(-settings.width // CELL)
        self._counts = np.empty((rows * CELL, columns * CELL), np.int32)

    def __call__(self, events: Events, changed: Sequence[bool]) -> list[int]:
        """Each region's events: all where the picture has changed, and else those of busy cells."""
        totals = self._all_in_each(events) if any(changed) else [0] * len(changed)
        if not all(changed):
            self._count(events)
            busy = self._keep_busy_cells()
            for index in np.flatnonzero(np.logical_not(changed)):
                total = self._total(self._boxes[index]) if busy else 0
                totals[index] = total if total > FLOOR_EVENTS else 0
        return totals

    def _all_in_each(self, events: Events) -> list[int]:
        """From the events above and left of each corner: comparing is far quicker than counting."""
        corners = np.zeros((len(self._bottoms) + 1, len(self._rights) + 1), np.int64)
        for row, bottom in enumerate(self._bottoms, 1):
            lefts = (events.x < right for right in self._rights)
            if row < len(self._bottoms):
                lefts = (left & (events.y < bottom) for left in lefts)
            corners[row, 1:] = list(map(np.count_nonzero, lefts))
        return [int(count) for count in np.diff(np.diff(corners), axis=0).flat]

    def _count(self, events: Events) -> None:
        self._counts.fill(0)
        for start in range(0, len(events.x), _BLOCK):
            x, y = (axis[start : start + _BLOCK].astype(np.intp) for axis in events)
            np.add.at(self._counts.ravel(), y * self._counts.shape[1] + x, np.int32(1))

    def _keep_busy_cells(self) -> bool:
        """Whether there are any. If so, the counts of all other cells are cleared."""
        bands = self._counts.reshape(-1, CELL, self._counts.shape[1])
        fired = (bands > 0).view(np.uint8).sum(1, np.uint8).reshape(len(bands), -1, CELL)
        busy = np.einsum("ijk->ij", fired) >= BUSY_PIXELS
        if not busy.any():
            return False
        bands *= busy.repeat(CELL, 1).astype(np.int32)[:, None]
        return True

    def _total(self, box: Box) -> int:
        return int(np.einsum("ij->", self._counts[box.slices()]))  # several times faster than sum
