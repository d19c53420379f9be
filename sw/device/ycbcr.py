"""Frames as YCbCr 4:2:0, which halves their bytes on the link."""

import cv2
import numpy as np

from segsnn.golden.colour import Ycbcr
from segsnn.sw.frames import Pixels


def encode(pixels: Pixels) -> Ycbcr:
    """JPEG's full-range conversion, with the mean colour of each 2x2 pixels."""
    height, width, _ = pixels.shape
    even = cv2.copyMakeBorder(pixels, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
    means = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    _, red, blue = cv2.split(cv2.cvtColor(means, cv2.COLOR_RGB2YCrCb))
    luma = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    return Ycbcr(np.asarray(luma, np.uint8), np.asarray(cv2.merge([blue, red]), np.uint8))
