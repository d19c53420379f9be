"""From RGB to the forms that take fewer bytes on the link. `golden.colour` defines the way back."""

from typing import Any

import cv2
import numpy as np

from segsnn.golden.colour import LUMA_STEPS, Compact, Ycbcr
from segsnn.sw.device import PixelFormat
from segsnn.sw.device.interface import Image
from segsnn.sw.frames import Pixels

_GROUP = np.dtype([("chroma", "V4"), ("blocks", "V16")])  # as wholes, which copy far quicker
_TOP_LEVEL = 7
# For each span of a block's lumas, the finest step that leaves none more than half a step out.
_CHOICES = np.searchsorted(np.multiply(LUMA_STEPS, _TOP_LEVEL + 0.5), range(256)).astype(np.uint8)
_STEPS = np.take(LUMA_STEPS, _CHOICES).astype(np.uint8)


def encode(pixels: Pixels, form: PixelFormat) -> Image:
    if form == "compact":
        return to_compact(pixels)
    return to_ycbcr(pixels) if form == "ycbcr420" else pixels


def to_ycbcr(pixels: Pixels) -> Ycbcr:
    """JPEG's full-range conversion, with the mean colour of each 2x2 pixels."""
    luma = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    return Ycbcr(np.asarray(luma, np.uint8), _chroma(_halved(_padded(pixels, 2))))


def to_compact(pixels: Pixels) -> Compact:
    padded = _padded(pixels, 16)
    rows, groups = padded.shape[0] // 2, padded.shape[1] // 16
    means = _halved(padded)
    for columns in (4 * groups, 2 * groups):  # twice by two is quicker than once by four
        means = cv2.resize(means, (columns, rows), interpolation=cv2.INTER_LINEAR)
    words = np.empty((rows, groups), _GROUP)
    words["chroma"] = _chroma(means).reshape(rows, -1).view(_GROUP["chroma"])
    luma = cv2.cvtColor(padded, cv2.COLOR_RGB2GRAY)
    words["blocks"] = _blocks(luma).reshape(rows, -1).view(_GROUP["blocks"])
    return Compact(
        words.view("<u4").reshape(rows, groups, -1), (pixels.shape[0], pixels.shape[1], 3)
    )


def _blocks(luma: Any) -> Any:
    """The four bytes of each 4x2 pixels."""
    planes = cv2.split(luma.reshape(len(luma), -1, 4))
    # [place in the block, row, block], so that each operation runs along whole rows.
    lumas = np.stack([plane[line::2] for plane in planes for line in range(2)])
    base = lumas.min(axis=0) & 0b11111000
    lumas -= base
    span = lumas.max(axis=0)
    step = cv2.LUT(span, _STEPS)
    for plane in lumas:
        cv2.divide(plane, step, dst=plane)
    levels = cv2.min(lumas.reshape(-1, len(base[0])), _TOP_LEVEL).reshape(lumas.shape)
    # Six bits for each column. NumPy multiplies bytes faster than it shifts them.
    first, second, third, fourth = levels[0::2] + 8 * levels[1::2]
    octets = [first + 64 * second, second // 4 + 16 * third, third // 16 + 4 * fourth]
    return cv2.merge([*octets, base | cv2.LUT(span, _CHOICES)])


def _padded(pixels: Pixels, columns: int) -> Any:
    """With its edges repeated, up to whole pairs of lines and a multiple of `columns`."""
    below, beside = len(pixels) % 2, -pixels.shape[1] % columns
    if not below and not beside:
        return pixels
    return cv2.copyMakeBorder(pixels, 0, below, 0, beside, cv2.BORDER_REPLICATE)


def _halved(pixels: Pixels) -> Any:
    return cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def _chroma(pixels: Pixels) -> Any:
    _, red, blue = cv2.split(cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb))
    return cv2.merge([blue, red])
