"""Steadies a video's masks: a pixel changes its class once two frames in a row agree on it."""

import cv2
import numpy as np

from segsnn.golden.gate import Box
from segsnn.sw.frames import Size
from segsnn.sw.gating.masks import Mask, Movable
from segsnn.sw.gating.motion import Motion, windows_around

NEW_SHARE = 0.45  # of a window, above which a class is taken at once. Lower than the gate's.
_UNSEEN = 255  # in place of a class, where the picture has entered at the edge


class Steadier:
    """Follows one run, frame by frame."""

    def __init__(self, size: Size) -> None:
        self._size = size
        self._segmented: list[Box] = []
        self._given = self._shown = np.empty((0, 0), np.uint8)  # the last mask, before and after

    def __call__(self, mask: Mask, segmented: list[Box], motion: Motion | None) -> Mask:
        """The mask to show. Neither it nor `mask` is to be changed afterwards.

        Only boxes that were segmented in the frame before too are steadied. A reused mask does
        not flicker, and to hold on to it would only put off its renewal.
        """
        boxes, shown = [box for box in segmented if box in self._segmented], mask
        if boxes and motion:
            given, held = (
                Movable(m, _UNSEEN).moved(motion.flow) for m in (self._given, self._shown)
            )
            new = windows_around(motion.new > NEW_SHARE)
            new = np.asarray(cv2.resize(new, self._size, interpolation=cv2.INTER_NEAREST), np.uint8)
            unconfirmed, shown = (mask != given) & (held != _UNSEEN) & (new == 0), mask.copy()
            for place in map(Box.slices, boxes):
                np.copyto(shown[place], held[place], where=unconfirmed[place])
        self._segmented, self._given, self._shown = segmented, mask, shown
        return shown
