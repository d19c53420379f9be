"""Finds what an old mask cannot hold: new objects, and what has entered at the frame's edge."""

from collections.abc import Iterable

import numpy as np

from segsnn.golden.gate import GateSettings
from segsnn.sw.gating.motion import (
    Motion,
    blank_map,
    moved,
    thumbnail_places,
    window_shares,
    windows_around,
)

NEW_SHARE = 0.68  # of a window
SWEPT_SHARE = 0.05  # of the picture. A narrow view of so much would lack too much of its context.


class Novelty:
    """Follows one run, frame by frame."""

    def __init__(self, settings: GateSettings) -> None:
        self._places = thumbnail_places(settings)
        self._entered = blank_map()  # 1 where no pass has seen what the frame now shows

    def regions(self, motion: Motion) -> list[int]:
        """Those that hold something new in the frame that `motion` leads to."""
        self._entered = moved(self._entered, motion.flow, outside=1)
        if self._entered.mean() > SWEPT_SHARE:
            return list(range(len(self._places)))
        centres = np.maximum(motion.new, window_shares(self._entered)) > NEW_SHARE
        if not centres.any():
            return []
        windows = windows_around(centres)
        return [index for index, place in enumerate(self._places) if windows[place].any()]

    def note_segmented(self, regions: Iterable[int]) -> None:
        for index in regions:
            self._entered[self._places[index]] = 0
