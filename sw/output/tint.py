"""A mask in its classes' colours, alone or over its frame."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from segsnn.sw.frames import Pixels

OPACITY = 0.6

Colours = Sequence[tuple[int, int, int]]


def coloured(mask: NDArray[np.uint8], colours: Colours) -> Pixels:
    """An id that has no colour is black."""
    palette = np.zeros((256, 1, 3), np.uint8)
    palette[: len(colours), 0] = colours
    return np.asarray(cv2.applyColorMap(mask, palette), np.uint8)


def tinted(
    pixels: Pixels, mask: NDArray[np.uint8], colours: Colours, opacity: float = OPACITY
) -> Pixels:
    blend = coloured(mask, colours)
    cv2.addWeighted(pixels, 1 - opacity, blend, opacity, 0, blend)
    return blend
