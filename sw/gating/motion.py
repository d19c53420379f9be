"""Optical flow between two frames, and what it leaves unexplained."""

from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from segsnn.sw.frames import Pixels

Map = NDArray[np.float32]  # a value for each pixel of a thumbnail
Flow = NDArray[np.float32]  # [height, width, 2]: from each pixel to the (x, y) it came from

THUMBNAIL = (128, 96)  # for every frame, so that neither the cost nor a constant varies

# Thumbnails hold ln(grey + 8) from 0 to 255, so that an edge in shadow weighs as one in the sun.
_LOGARITHMS = np.log1p(np.arange(256) / 8)
_LEVELS = np.round(255 * _LOGARITHMS / _LOGARITHMS[-1]).astype(np.uint8)
_REFINEMENTS = 3
_WINDOW = (5, 5)  # pixels that share a step of refinement
_DAMPING = 5  # squared levels, which keep a flat patch from moving
_UNEXPLAINED = 7  # levels, which is a change of brightness by a tenth
_CUT_DETAIL = 0.45  # the share of the detail that flow leaves unexplained; 0.7 by chance
_CUT_BRIGHTNESS = 40  # mean levels
_NOISE = 1  # level
_SAMPLE_STEP = 8  # pixels
_SAMPLE_CHANGE = 8  # mean grey levels


class Motion(NamedTuple):
    """From one frame to a later one, at the size of a thumbnail."""

    flow: Flow
    unexplained: Map  # 1 where the flow does not account for the new picture, else 0


class Picture:
    """A frame, and what the gates work out from it, each part only once it is asked for."""

    def __init__(self, pixels: Pixels) -> None:
        self.pixels = pixels

    @cached_property
    def thumbnail(self) -> NDArray[np.uint8]:
        grey = cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY)
        # OpenCV averages areas fast only when it halves.
        grey = cv2.resize(grey, (4 * THUMBNAIL[0], 4 * THUMBNAIL[1]))
        for _ in range(2):
            grey = cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        return np.asarray(cv2.LUT(grey, _LEVELS), np.uint8)

    @cached_property
    def samples(self) -> Pixels:
        """A few of the pixels, which show a gross change at almost no cost."""
        step = 1 / _SAMPLE_STEP
        sampled = cv2.resize(self.pixels, None, fx=step, fy=step, interpolation=cv2.INTER_NEAREST)
        return np.asarray(sampled, np.uint8)

    def resembles(self, samples: Pixels) -> bool:
        return cv2.norm(self.samples, samples, cv2.NORM_L1) <= _SAMPLE_CHANGE * samples.size

    def motion_since(self, thumbnail: NDArray[np.uint8]) -> Motion | None:
        """How the picture came from an earlier one, or None if a cut lies between them."""
        flow = _coarse_flow(thumbnail, self.thumbnail)
        earlier, later = thumbnail.astype(np.float32), self.thumbnail.astype(np.float32)
        expected = moved(earlier, flow)
        if _is_cut(expected, later):
            return None
        # Judged before the refinement, which would bend the background into a new object's shape.
        unexplained = np.abs(cv2.blur(_error(expected, later), (3, 3))) > _UNEXPLAINED
        return Motion(_refined(flow, earlier, later), unexplained.astype(np.float32))


def moved(image: NDArray, flow: Flow, outside: float | None = None) -> NDArray:
    """`image` after the flow. What enters is `outside`, or else a copy of the edge."""
    border = cv2.BORDER_REPLICATE if outside is None else cv2.BORDER_CONSTANT
    flags = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    return cv2.remap(image, flow, None, flags, borderMode=border, borderValue=outside or 0)


def _coarse_flow(earlier: NDArray[np.uint8], later: NDArray[np.uint8]) -> Flow:
    """Dense inverse search at half the size: it follows far, and blurs the outlines."""
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    search.setFinestScale(1)
    search.setUseMeanNormalization(False)
    return np.asarray(search.calc(later, earlier, None), np.float32)  # type: ignore[call-overload]


def _refined(flow: Flow, earlier: Map, later: Map) -> Flow:
    """Steps of Lucas and Kanade's least squares, which give the flow the objects' outlines."""

    def pooled(values: NDArray) -> NDArray:
        return cv2.GaussianBlur(values, _WINDOW, 0)

    dx, dy = (cv2.Sobel(later, -1, *order, ksize=1, scale=0.5) for order in ((1, 0), (0, 1)))
    xx, xy, yy = pooled(dx * dx) + _DAMPING, pooled(dx * dy), pooled(dy * dy) + _DAMPING
    inverse = 1 / (xx * yy - xy * xy)
    for _ in range(_REFINEMENTS):
        error = _error(moved(earlier, flow), later)
        ex, ey = pooled(dx * error), pooled(dy * error)
        flow += cv2.merge([(yy * ex - xy * ey) * inverse, (xx * ey - xy * ex) * inverse])
    return flow


def _error(expected: Map, found: Map) -> Map:
    """The difference, but for a change of exposure."""
    difference = found - expected
    return difference - np.float32(cv2.mean(difference)[0])


def _is_cut(expected: Map, found: Map) -> bool:
    one, other = (levels - cv2.blur(levels, (5, 5)) for levels in (expected, found))
    detail = cv2.norm(one, cv2.NORM_L1) + cv2.norm(other, cv2.NORM_L1)
    return (
        cv2.norm(one, other, cv2.NORM_L1) > _CUT_DETAIL * detail + _NOISE / 4 * found.size
        or cv2.norm(expected, found, cv2.NORM_L1) > _CUT_BRIGHTNESS * found.size
    )
