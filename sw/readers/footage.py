"""Frames yet to be decoded, whatever file holds them."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.errors import InputError, Option, wrong_argument
from segsnn.sw.frames import MAX_PIXELS, Pixels

SHALLOW_BITS = 14  # a 16-bit picture that fills no more is a sensor's unscaled data

Loader = Callable[[], Pixels]


class Footage(NamedTuple):
    """`loaders` gives one for each index; any thread may call it."""

    names: Sequence[str]
    loaders: Callable[[range], Iterator[Loader]]
    times: Sequence[int] | None = None  # microseconds


def frame_name(index: int) -> str:
    return f"{index:06d}"


def numbered(count: int) -> list[str]:
    return [frame_name(index) for index in range(count)]


def select(frames: slice, count: int, what: str) -> range:
    """The indices that the user's slice chooses, of `count` frames or windows."""
    if not isinstance(frames, slice):
        raise wrong_argument("frames", "a slice, such as slice(100)", frames)
    if not (indices := range(count)[frames]) or indices.step < 0:
        raise InputError(f"{Option('frames')} selects none of the {count} {what}")
    return indices


def check_pixel_count(path: Path | str, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{path}: {width}x{height} is over the limit of {MAX_PIXELS:,} pixels")


def to_8_bits(path: Path | str, values: NDArray[np.integer], bit_depth: int | None) -> Pixels:
    """The top 8 bits of data that is stored in 16, and has `bit_depth` of them."""
    brightest = int(values.max())
    if values.min() < 0 or brightest >> 16:
        raise InputError(f"{path}: its pixels do not lie between 0 and 65,535")
    if bit_depth and brightest >> bit_depth:
        raise InputError(
            f"{path} holds values up to {brightest}, too many for {Option('bit_depth', bit_depth)}"
        )
    # 8 bits widened to 16 are multiples of 257, however dark the picture.
    if not bit_depth and brightest.bit_length() <= SHALLOW_BITS and (values % 257).any():
        raise InputError(
            f"{path} has 16-bit pixels, but none above {brightest}, and would be read as nearly "
            f"black: give the bits that the camera made with {Option('bit_depth')}"
        )
    return (values >> ((bit_depth or 16) - 8)).astype(np.uint8)
