"""Optical flow between two frames, and what it leaves unexplained."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from segsnn.golden.gate import Box, GateSettings
from segsnn.sw.frames import Pixels

Map = NDArray[np.float32]  # a value for each pixel of a thumbnail
Flow = NDArray[np.float32]  # [height, width, 2]: from each pixel to the (x, y) it came from

THUMBNAIL = (128, 96)  # for every frame, so that neither the cost nor a constant varies
WINDOW = (7, 9)  # pixels of a thumbnail: about the smallest object that is looked out for

# Thumbnails hold ln(grey + 8) from 0 to 255, so that an edge in shadow weighs as one in the sun.
_LOGARITHMS = np.log1p(np.arange(256) / 8)
_LEVELS = np.round(255 * _LOGARITHMS / _LOGARITHMS[-1]).astype(np.uint8)
_REFINEMENTS = 5
_NEIGHBOURHOOD = (5, 5)  # pixels that share a step of refinement
_DAMPING = 5  # squared levels, which keep a flat patch from moving
_UNEXPLAINED = 7  # levels, which is a change of brightness by a tenth
_CUT_DETAIL = 0.5  # the share of the detail that flow leaves unexplained; 0.75 by chance
_CUT_BRIGHTNESS = 40  # mean levels
_NOISE = 1  # level


class Motion(NamedTuple):
    """From one frame to a later one, at the size of a thumbnail."""

    flow: Flow
    new: Map  # the share of the window around each pixel that the flow can no longer explain


class Follower:
    """Follows one video from its first frame on. It may be shown only some of the later ones."""

    def __init__(self, first: Pixels) -> None:
        self._thumbnail = _thumbnail(first)
        self._unexplained = blank_map()

    def __call__(self, pixels: Pixels) -> Motion | None:
        """How the frame came from the last one shown, or None if a cut lies between them."""
        thumbnails = self._thumbnail, _thumbnail(pixels)
        self._thumbnail = thumbnails[1]
        flow = _coarse_flow(*thumbnails)
        earlier, later = (each.astype(np.float32) for each in thumbnails)
        expected = moved(earlier, flow)
        if _is_cut(expected, later):
            self._unexplained = blank_map()
            return None
        # Judged before the refinement, which would bend the background into a new object's shape.
        wrong = np.abs(cv2.blur(_error(expected, later), (3, 3))) > _UNEXPLAINED
        flow = _refined(flow, earlier, later)
        # What has been hard to follow already, such as leaves or a passing cyclist, is not new.
        usual, self._unexplained = moved(self._unexplained, flow), window_shares(wrong)
        return Motion(flow, self._unexplained - usual)


def blank_map() -> Map:
    return np.zeros(THUMBNAIL[::-1], np.float32)


def thumbnail_places(settings: GateSettings) -> list[tuple[slice, slice]]:
    """The rows and columns of a thumbnail that each region touches."""
    corners = np.reshape(settings.boxes, (-1, 2, 2)) * THUMBNAIL / (settings.width, settings.height)
    outer = np.hstack([np.floor(corners[:, 0]), np.ceil(corners[:, 1])]).astype(int)
    return [Box(*each).slices() for each in outer.tolist()]


def moved(image: NDArray, flow: Flow, outside: int | None = None) -> NDArray:
    """A thumbnail's `image` after the flow."""
    flags = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    return cv2.remap(image, flow, None, flags, **border_of(outside))


def border_of(outside: int | None) -> dict[str, Any]:
    """For `cv2.remap`: what enters is `outside`, or else a copy of the edge."""
    mode = cv2.BORDER_REPLICATE if outside is None else cv2.BORDER_CONSTANT
    return {"borderMode": mode, "borderValue": (outside or 0,) * 4}


def window_shares(marks: NDArray) -> Map:
    """The mean of the window around each pixel of a thumbnail."""
    return np.asarray(cv2.blur(marks.astype(np.float32), WINDOW), np.float32)


def windows_around(centres: NDArray[np.bool]) -> NDArray[np.uint8]:
    """1 all over each window of a thumbnail whose centre is marked."""
    return np.asarray(cv2.dilate(centres.view(np.uint8), np.ones(WINDOW[::-1], np.uint8)), np.uint8)


def _thumbnail(pixels: Pixels) -> NDArray[np.uint8]:
    # In two steps, as OpenCV averages areas fast only when it halves.
    grey = cv2.resize(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), [2 * side for side in THUMBNAIL])
    grey = cv2.resize(grey, THUMBNAIL, interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.LUT(grey, _LEVELS), np.uint8)


def _coarse_flow(earlier: NDArray[np.uint8], later: NDArray[np.uint8]) -> Flow:
    """Dense inverse search at half the size: it follows far, and blurs the outlines."""
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    search.setFinestScale(1)
    search.setUseMeanNormalization(False)
    return np.asarray(search.calc(later, earlier, None), np.float32)  # type: ignore[call-overload]


def _refined(flow: Flow, earlier: Map, later: Map) -> Flow:
    """Steps of Lucas and Kanade's least squares, which give the flow the objects' outlines."""

    def pooled(values: NDArray) -> NDArray:
        return cv2.GaussianBlur(values, _NEIGHBOURHOOD, 0)

    dx, dy = (cv2.Sobel(later, -1, *order, ksize=1, scale=0.5) for order in ((1, 0), (0, 1)))
    xx, xy, yy = pooled(dx * dx) + _DAMPING, pooled(dx * dy), pooled(dy * dy) + _DAMPING
    determinant = xx * yy - xy * xy
    xx, xy, yy = xx / determinant, xy / determinant, yy / determinant
    for _ in range(_REFINEMENTS):
        error = _error(moved(earlier, flow), later)
        ex, ey = pooled(dx * error), pooled(dy * error)
        flow += cv2.merge([yy * ex - xy * ey, xx * ey - xy * ex])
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
