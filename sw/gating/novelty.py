"""Finds what an old mask cannot hold: new objects, and what has entered at the frame's edge."""

from collections.abc import Iterable

import cv2
import numpy as np

from segsnn.golden.gate import Box, GateSettings
from segsnn.sw.gating.motion import THUMBNAIL, Map, Motion, moved

WINDOW = (7, 9)  # pixels of a thumbnail, about those of a pedestrian 15 m away
NEW_SHARE = 0.68  # of a window
SWEPT_SHARE = 0.06  # of the picture. A narrow view of so much would lack too much of its context.


class Novelty:
    """Follows one run, frame by frame."""

    def __init__(self, settings: GateSettings) -> None:
        self._places = [_in_thumbnail(box, settings).slices() for box in settings.boxes]
        self._entered = _blank()  # 1 where no pass has seen what the frame now shows
        self._usual = _blank()  # the share of each window that the last frame left unexplained

    def regions(self, motion: Motion) -> list[int]:
        """Those that hold something new in the frame that `motion` leads to."""
        unexplained = cv2.blur(motion.unexplained, WINDOW)
        # What has always been hard to follow, such as leaves or a passing cyclist, is not new.
        rise, self._usual = unexplained - moved(self._usual, motion.flow), unexplained
        self._entered = moved(self._entered, motion.flow, outside=1)
        if cv2.mean(self._entered)[0] > SWEPT_SHARE:
            return list(range(len(self._places)))
        centres = np.maximum(rise, cv2.blur(self._entered, WINDOW)) > NEW_SHARE
        if not centres.any():
            return []
        windows = cv2.dilate(centres.view(np.uint8), np.ones(WINDOW[::-1], np.uint8))
        return [index for index, place in enumerate(self._places) if windows[place].any()]

    def note_segmented(self, regions: Iterable[int]) -> None:
        for index in regions:
            self._entered[self._places[index]] = 0


def _blank() -> Map:
    return np.zeros(THUMBNAIL[::-1], np.float32)


def _in_thumbnail(box: Box, settings: GateSettings) -> Box:
    """The thumbnail's pixels that the box touches."""
    scales = np.divide(THUMBNAIL, (settings.width, settings.height))
    corners = *np.floor(scales * box[:2]), *np.ceil(scales * box[2:])
    return Box(*map(int, corners))
