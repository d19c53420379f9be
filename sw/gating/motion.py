"""Optical flow between frames, and masks that follow it."""

import cv2
import numpy as np
from numpy.typing import NDArray

from segsnn.sw.frames import Pixels, Size, size_of

Origins = NDArray[np.float32]  # [height, width, 2]: the (x, y) that each pixel came from

_WORKING_SIZE = (320, 224)  # for every frame, so that neither the cost nor a constant varies
_CUT_DETAIL = 0.45  # the share of the detail that flow leaves unexplained; 0.7 by chance
_CUT_BRIGHTNESS = 40  # mean grey levels
_NOISE = 1  # grey level


def _grid(size: Size) -> Origins:
    return np.stack(np.meshgrid(*(np.arange(side, dtype=np.float32) for side in size)), -1)


def _fetch(image: NDArray, origins: Origins, interpolation: int = cv2.INTER_LINEAR) -> NDArray:
    return cv2.remap(image, origins, None, interpolation, borderMode=cv2.BORDER_REPLICATE)


class Motion:
    """Follows one video, frame by frame."""

    def __init__(self) -> None:
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        self._flow.setFinestScale(1)
        self._flow.setVariationalRefinementIterations(0)
        self._working_grid = _grid(_WORKING_SIZE)
        self._frame_grid = _grid((0, 0))
        self._earlier: NDArray | None = None

    def __call__(self, pixels: Pixels) -> Origins | None:
        """Where each pixel was in the frame before, or None at the start and after a cut."""
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        grey = cv2.resize(grey, _WORKING_SIZE, interpolation=cv2.INTER_AREA)
        earlier, self._earlier = self._earlier, grey
        if earlier is None:
            return None
        flow = self._flow.calc(grey, earlier, None)  # type: ignore[call-overload]
        if _is_cut(_fetch(earlier, flow + self._working_grid), grey):
            return None
        size = size_of(pixels)
        if self._frame_grid.shape[:2] != pixels.shape[:2]:
            self._frame_grid = _grid(size)
        flow = cv2.transform(flow, np.diag(np.divide(size, _WORKING_SIZE)))
        return np.asarray(cv2.resize(flow, size) + self._frame_grid, np.float32)


def _is_cut(expected: NDArray, found: NDArray) -> bool:
    small = [cv2.pyrDown(grey).astype(np.float32) for grey in (expected, found)]
    one, other = (grey - cv2.blur(grey, (5, 5)) for grey in small)
    unexplained, detail = np.abs(one - other).mean(), (np.abs(one) + np.abs(other)).mean()
    return bool(
        unexplained > _CUT_DETAIL * detail + _NOISE / 4
        or np.abs(small[0] - small[1]).mean() > _CUT_BRIGHTNESS
    )


class MovedMask:
    """The flow is chained back to the last new mask, so that rounding does not add up."""

    def __init__(self, mask: NDArray[np.uint8]) -> None:
        self._mask = mask
        self._origins: Origins | None = None

    def follow(self, origins: Origins | None) -> NDArray[np.uint8]:
        """The mask one frame later. With no `origins` it stays where it is."""
        if origins is not None:
            self._origins = origins if self._origins is None else _fetch(self._origins, origins)
        if self._origins is None:
            return self._mask.copy()
        return _fetch(self._mask, self._origins, cv2.INTER_NEAREST)
