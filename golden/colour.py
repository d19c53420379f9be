"""The pixels that the network sees when a frame travels in fewer bytes than RGB."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# JPEG's full-range matrix in 256ths: what Cb - 128 and Cr - 128 add to red, green and blue.
_MATRIX = np.array([[0, -88, 454], [359, -183, 0]])
LUMA_STEPS = (1, 2, 3, 5, 8, 13, 21, 34)


class Ycbcr(NamedTuple):
    luma: NDArray[np.uint8]  # [height, width]
    chroma: NDArray[np.uint8]  # [rows, columns, 2]: Cb and Cr for each 2x2 pixels, rounded up

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.luma.shape, 3)


class Compact(NamedTuple):
    """Five words for each group of 16x2 pixels. Groups may reach beyond the image.

    The first word is the bytes Cb and Cr of the left 8x2 pixels, then those of the right.
    The others are a block of 4x2 pixels each. From its low bits up, a block has eight levels of
    3 bits (column by column, the upper first), a choice of 3 bits and a base of 5:

        luma = min(8 * base + level * LUMA_STEPS[choice], 255)
    """

    words: NDArray[np.uint32]  # [rows, groups, 5]
    shape: tuple[int, int, int]  # of the RGB image


def to_rgb(image: NDArray[np.uint8] | Ycbcr | Compact) -> NDArray[np.uint8]:
    if isinstance(image, Compact):
        return _add_colour(*_expand(image), columns_of_a_colour=8)
    if isinstance(image, Ycbcr):
        return _add_colour(*image, columns_of_a_colour=2)
    return image


def _expand(image: Compact) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    rows, (height, width, _) = len(image.words), image.shape
    chroma = image.words[..., 0].astype("<u4").view(np.uint8).reshape(rows, -1, 2)
    blocks = image.words[..., 1:].reshape(rows, -1)
    base, step = blocks >> 27, np.take(LUMA_STEPS, blocks >> 24 & 7).astype(np.uint32)
    luma = np.empty((2 * rows, 4 * blocks.shape[1]), np.uint8)
    for index, (column, line) in enumerate(np.ndindex(4, 2)):
        level = blocks >> 3 * index & 7
        luma[line::2, column::4] = np.minimum(8 * base + level * step, 255)
    return luma[:height, :width], chroma


def _add_colour(
    luma: NDArray[np.uint8], chroma: NDArray[np.uint8], columns_of_a_colour: int
) -> NDArray[np.uint8]:
    height, width = luma.shape
    offsets = (((chroma.astype(np.int32) - 128) @ _MATRIX + 128) // 256).astype(np.int16)
    spread = offsets.repeat(columns_of_a_colour, axis=1).repeat(2, axis=0)[:height, :width]
    return np.asarray((spread + luma[..., None]).clip(0, 255), np.uint8)
