"""Masks that are kept from frame to frame, and follow the flow."""

from typing import Generic, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from segsnn.sw.frames import Size
from segsnn.sw.gating.motion import THUMBNAIL, Flow, fetch, moved

Mask = NDArray[np.uint8]
_Value = TypeVar("_Value", np.uint8, np.float32)  # a class, or the confidence in it


class Mover:
    """Moves masks of one size."""

    def __init__(self, size: Size) -> None:
        self._size, self._scales = size, np.divide(size, THUMBNAIL, dtype=np.float32)
        # Kept, since fresh memory of this size takes longer to map than to fill.
        self._planes = np.empty((2, *size[::-1]), np.float32)

    def __call__(
        self, mask: NDArray[_Value], flow: Flow, outside: int | None = None
    ) -> NDArray[_Value]:
        for axis, plane in enumerate(self._planes):
            cv2.resize(flow[..., axis] * self._scales[axis], self._size, plane)
        across, down = self._planes
        return fetch(mask, across, down, cv2.INTER_NEAREST, outside)


class KeptMask(Generic[_Value]):
    """The flow is chained back to the last new mask, so that rounding does not add up."""

    def __init__(self, size: Size, kind: type[_Value]) -> None:
        self._move = Mover(size)
        self.replace(np.zeros(size[::-1], kind))

    def replace(self, mask: NDArray[_Value]) -> None:
        self._source: NDArray[_Value] = mask
        self._latest: NDArray[_Value] = mask
        self._flow: Flow | None = None

    def follow(self, flow: Flow | None) -> NDArray[_Value]:
        """The mask one frame later, which is not to be changed. With no flow it stays."""
        if flow is not None:
            self._flow = flow if self._flow is None else flow + moved(self._flow, flow)
            self._latest = self._move(self._source, self._flow)
        return self._latest
