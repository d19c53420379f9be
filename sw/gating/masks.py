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
SQUARE = 4  # pixels a side


class Movable(Generic[_Value]):
    """Moves in squares, which are about as fine as the flow and far quicker to copy than pixels.

    What enters at the edge is `outside`, or else a copy of the edge.
    """

    def __init__(self, mask: NDArray[_Value], outside: int | None = None) -> None:
        self._mask: NDArray[_Value] = mask
        self._border = border_of(outside)

    @cached_property
    def _strips(self) -> NDArray[Any]:
        """For each pixel of the bordered mask, the `SQUARE` from there on as one wider number."""
        kind, colour = self._border["borderMode"], self._border["borderValue"]
        bordered = cv2.copyMakeBorder(
            self._mask, SQUARE, SQUARE, SQUARE, SQUARE, kind, value=colour
        )
        strip = np.uint32 if bordered.itemsize == 1 else np.complex128
        count = bordered.size - SQUARE + 1
        return np.ndarray(count, strip, bordered, strides=bordered.itemsize).copy()

    def moved(self, flow: Flow) -> NDArray[_Value]:
        height, width = self._mask.shape
        xs, ys = (SQUARE + np.arange(0, side, SQUARE, dtype=np.float32) for side in (width, height))
        across, down = (
            cv2.resize(offsets * (side / cells), (len(xs), len(ys)))
            for offsets, side, cells in zip(
                cv2.split(flow), (width, height), THUMBNAIL, strict=True
            )
        )
        lefts = np.rint(across + xs).clip(0, width + SQUARE)
        tops = np.rint(down + ys[:, None]).clip(0, height + SQUARE)
        pitch = width + 2 * SQUARE
        corners = (tops * pitch + lefts).astype(np.intp)
        lines = np.stack([self._strips[line * pitch :].take(corners) for line in range(SQUARE)], 1)
        squares = lines.view(self._mask.dtype).reshape(SQUARE * len(ys), -1)
        return np.ascontiguousarray(squares[:height, :width])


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
