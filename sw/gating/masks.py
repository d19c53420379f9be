"""Masks that are kept from frame to frame, and follow the flow."""

from functools import cached_property
from typing import Any, Generic, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from segsnn.sw.frames import Size
from segsnn.sw.gating.motion import THUMBNAIL, Flow, border_of, moved

Mask = NDArray[np.uint8]
_Value = TypeVar("_Value", np.uint8, np.float32)  # a class, or the confidence in it


class Movable(Generic[_Value]):
    """Moves in squares of 2x2 pixels. That is still finer than the flow, and half the work."""

    def __init__(self, mask: NDArray[_Value]) -> None:
        self._mask: NDArray[_Value] = mask

    @cached_property
    def _squares(self) -> NDArray[_Value]:
        """The square that starts at each pixel, as four channels."""
        padded = cv2.copyMakeBorder(self._mask, 0, 1, 0, 1, cv2.BORDER_REPLICATE)
        corners = [padded[:-1, :-1], padded[:-1, 1:], padded[1:, :-1], padded[1:, 1:]]
        return np.asarray(cv2.merge(corners))

    def moved(self, flow: Flow, outside: int | None = None) -> NDArray[_Value]:
        """What enters is `outside`, or else a copy of the edge."""
        height, width = self._mask.shape
        xs, ys = (np.arange(0, side, 2, dtype=np.float32) for side in (width, height))
        across, down = (
            cv2.resize(offsets * (side / cells), (len(xs), len(ys)))
            for offsets, side, cells in zip(
                cv2.split(flow), (width, height), THUMBNAIL, strict=True
            )
        )
        across += xs
        down += ys[:, None]
        squares = cv2.remap(self._squares, across, down, cv2.INTER_NEAREST, **border_of(outside))
        # Two pixels side by side travel as one wider number.
        pairs: NDArray[Any] = squares.view(np.uint16 if squares.itemsize == 1 else np.float64)
        lines = np.stack(cv2.split(pairs), axis=1).view(squares.dtype)
        return np.ascontiguousarray(lines.reshape(2 * len(ys), -1)[:height, :width])


class KeptMask(Generic[_Value]):
    """The flow is chained back to the last new mask, so that rounding does not add up."""

    def __init__(self, size: Size, kind: type[_Value]) -> None:
        self.replace(np.zeros(size[::-1], kind))

    def replace(self, mask: NDArray[_Value]) -> None:
        self._source: Movable[_Value] = Movable(mask)
        self._latest: NDArray[_Value] = mask
        self._flow: Flow | None = None

    def follow(self, flow: Flow | None) -> NDArray[_Value]:
        """The mask one frame later, which is not to be changed. With no flow it stays."""
        if flow is not None:
            self._flow = flow if self._flow is None else flow + moved(self._flow, flow)
            self._latest = self._source.moved(self._flow)
        return self._latest
