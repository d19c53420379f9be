"""Tells the events of something that moves from a sensor's noise and hot pixels."""

import numpy as np

from segsnn.golden.gate import GateSettings
from segsnn.sw.frames import Events

CELL = 8  # pixels a side
BUSY_PIXELS = 12  # of a cell that must fire: an edge that moves across it has 16 or more
FLOOR_EVENTS = 32  # in a region's busy cells, up to which they are put down to chance
_BLOCK = 2**14  # events whose temporaries stay in the cache


class Activity:
    """An edge crosses neighbouring pixels together. Noise is sparse, and a hot pixel is alone."""

    def __init__(self, settings: GateSettings) -> None:
        self._boxes = settings.boxes
        rows, columns = -(-settings.height // CELL), -(-settings.width // CELL)
        self._counts = np.empty((rows * CELL, columns * CELL), np.int32)

    def __call__(self, events: Events) -> list[int]:
        """Each region's events that lie in busy cells, or 0 if those are too few to matter."""
        if len(events.x) <= FLOOR_EVENTS:
            return [0] * len(self._boxes)
        self._count(events)
        bands = self._counts.reshape(-1, CELL, self._counts.shape[1])
        fired = (bands > 0).view(np.uint8).sum(1, np.uint8).reshape(len(bands), -1, CELL)
        busy = np.einsum("ijk->ij", fired) >= BUSY_PIXELS
        if not busy.any():
            return [0] * len(self._boxes)
        bands *= busy.repeat(CELL, 1).astype(np.int32)[:, None]
        totals = (int(np.einsum("ij->", self._counts[box.slices()])) for box in self._boxes)
        return [total if total > FLOOR_EVENTS else 0 for total in totals]

    def _count(self, events: Events) -> None:
        self._counts.fill(0)
        for start in range(0, len(events.x), _BLOCK):
            x, y = (axis[start : start + _BLOCK].astype(np.intp) for axis in events)
            np.add.at(self._counts.ravel(), y * self._counts.shape[1] + x, np.int32(1))
