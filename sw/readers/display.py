"""From a video's stored pixels to the picture that a player shows."""

from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from segsnn.sw.frames import Pixels, resize, size_of
from segsnn.sw.readers.footage import check_pixel_count, to_8_bits


def display_matrix(frame: av.VideoFrame) -> NDArray[np.float64]:
    """The turn and mirroring that take a stored (x, y) to a shown one.

    Its scale is left out, as FFmpeg has put that into the pixels' shape.
    """
    if (stored := frame.side_data.get("DISPLAYMATRIX")) is not None:
        matrix = np.frombuffer(bytes(stored), np.int32).reshape(3, 3)[:2, :2].T.astype(np.float64)
        if np.linalg.det(matrix):
            return np.asarray(matrix / np.hypot(*matrix))
    return np.eye(2)


def pixel_shape(stream: av.VideoStream) -> Fraction:
    """A pixel's width over its height."""
    shape = stream.sample_aspect_ratio
    return Fraction(shape.numerator, shape.denominator) if shape else Fraction(1)


class Display(NamedTuple):
    path: Path | str  # for messages
    pixel_shape: Fraction
    matrix: NDArray[np.float64]
    bit_depth: int | None

    def show(self, frame: av.VideoFrame) -> Pixels:
        size = max(1, round(frame.width * self.pixel_shape)), frame.height
        check_pixel_count(self.path, *size)
        return _turn(resize(self._rgb(frame), size), self.matrix)

    def _rgb(self, frame: av.VideoFrame) -> Pixels:
        """FFmpeg scales 10 and 12 bits itself, unless a camera's were stored as 16."""
        if frame.format.name.startswith("gray16"):
            grey = np.asarray(frame.to_ndarray(format="gray16le"), np.uint16)
            return np.dstack([to_8_bits(self.path, grey, self.bit_depth)] * 3)
        if frame.format.is_rgb and frame.format.components[0].bits == 16:
            deep = np.asarray(frame.to_ndarray(format="rgb48le"), np.uint16)
            return to_8_bits(self.path, deep, self.bit_depth)
        return np.asarray(frame.to_ndarray(format="rgb24"), np.uint8)


def _turn(pixels: Pixels, matrix: NDArray[np.float64]) -> Pixels:
    """About the centre. As in FFmpeg's player, only a quarter turn swaps width and height."""
    if np.array_equal(matrix, np.eye(2)):
        return np.ascontiguousarray(pixels)
    stored = size_of(pixels)
    shown = stored[::-1] if abs(matrix[0, 0]) < np.sin(np.radians(1)) else stored
    shift = (np.subtract(shown, 1) - matrix @ np.subtract(stored, 1)) / 2
    return np.asarray(cv2.warpAffine(pixels, np.column_stack([matrix, shift]), shown))
