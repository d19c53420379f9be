"""Between a large frame's pixels and the fewer that the network sees of it."""

from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from segsnn.golden.gate import Box
from segsnn.sw.confidence import Confidence
from segsnn.sw.frames import Events, Size, size_of

Mask = NDArray[np.uint8]


def scale_events(events: Events, old: Size, new: Size) -> Events:
    """Each goes to the pixel under its own pixel's centre, so scaling up and back moves none."""
    if old == new or not len(events.x):
        return events
    x, y = ((2 * np.arange(n) + 1) * m // (2 * n) for n, m in zip(old, new, strict=True))
    scaled = Events(x.astype(np.int32)[events.x], y.astype(np.int32)[events.y], events.on)
    scaled.unscaled = events.unscaled or (events, old)
    return scaled


def scale_box(box: Box, old: Size, new: Size) -> Box:
    """Boxes that tile the old size tile the new."""
    edges = zip(box, old * 2, new * 2, strict=True)
    return Box(*(round(edge * m / n) for edge, n, m in edges))


def enlarge_mask(mask: Mask, size: Size) -> Mask:
    """Each pixel grows, and loses the corners at which all three neighbours are of one other class.

    That turns a staircase into a slope, whatever the classes' ids, and erases no pixel.
    """
    enlarged = _nearest(mask, size)
    cv2.copyTo(_nearest(_corner_classes(mask), size), _in_corner(size_of(mask), size), enlarged)
    return enlarged


@lru_cache(1)
def _in_corner(old: Size, new: Size) -> NDArray[np.uint8]:
    """1 for each new pixel that lies in a corner of an old one."""
    across, down = map(_from_centres, old, new)
    return np.asarray(np.greater.outer(down, np.float32(0.5) - across), np.uint8)


def enlarge_confidence(confidence: Confidence, size: Size) -> Confidence:
    return np.asarray(cv2.resize(confidence, size, interpolation=cv2.INTER_LINEAR), np.float32)


def _corner_classes(mask: Mask) -> Mask:
    """Twice as high and wide: the class at each of a pixel's four corners."""
    height, width = mask.shape
    padded, corners = np.pad(mask, 1, "edge"), _nearest(mask, (2 * width, 2 * height))
    for bottom, right in np.ndindex(2, 2):
        rows, columns = slice(2 * bottom, 2 * bottom + height), slice(2 * right, 2 * right + width)
        diagonal = padded[rows, columns]
        agree = (padded[rows, 1:-1] == diagonal) & (padded[1:-1, columns] == diagonal)
        np.copyto(corners[bottom::2, right::2], diagonal, where=agree & (mask != diagonal))
    return corners


def _from_centres(old: int, new: int) -> NDArray[np.float32]:
    """How far each new pixel lies from the centre of the old one that holds it: 0 to 0.5."""
    return np.asarray(abs((np.arange(new) + 0.5) * old / new % 1 - 0.5), np.float32)


def _nearest(mask: Mask, size: Size) -> Mask:
    return np.asarray(cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST_EXACT), np.uint8)
