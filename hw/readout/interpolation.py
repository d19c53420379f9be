"""Bilinear interpolation between four scores, for a span of pixels at once."""

from functools import reduce
from operator import or_
from typing import Any

from amaranth import Module, Mux, Value, signed
from amaranth.utils import exact_log2

from segsnn.hw.lib.parts import delayed
from segsnn.hw.limits import MAX_SCALE_SHIFT, SCORE_BITS
from segsnn.hw.readout.run_length import SPAN

WHOLE = 2**MAX_SCALE_SHIFT  # positions in a cell are counted in sixteenths
SIDE_SHAPE = signed(SCORE_BITS + MAX_SCALE_SHIFT)
PIXEL_SHAPE = signed(SCORE_BITS + 2 * MAX_SCALE_SHIFT)

DOWN_LATENCY = 3  # subtract, multiply, add
ACROSS_LATENCY = 3 + exact_log2(SPAN)  # order the sides, subtract, scale, and double the pixels


def interpolate_down(m: Module, corners: Any, top_is_odd: Value, down: Value) -> list[Value]:
    """The even and the odd column's score, `down` sixteenths below the top row, times WHOLE.

    They come DOWN_LATENCY cycles after the arguments. `corners` is as `ScoreStore` gives it.
    """
    odd_share = delayed(m, Mux(top_is_odd, WHOLE - down, down), shape=range(WHOLE + 1))
    sides = []
    for even, odd in zip(*corners, strict=True):
        change = delayed(m, delayed(m, odd - even) * odd_share)
        sides.append(
            delayed(m, delayed(m, even, 2).shift_left(MAX_SCALE_SHIFT) + change, shape=SIDE_SHAPE)
        )
    return sides


def interpolate_across(m: Module, sides: list[Value], segment: Any, pixel_step: Value) -> list[Any]:
    """The scores of SPAN pixels, ACROSS_LATENCY cycles after `sides` and `segment`.

    They lie on a straight line, so adders do: each stage doubles the pixels that are known.
    """
    even, odd = sides
    left = delayed(m, Mux(segment.odd_column, odd, even))
    right = delayed(m, Mux(segment.odd_column ^ segment.last_column, even, odd))

    rise, second_half = delayed(m, right - left), delayed(m, segment.second_half, 2)
    half_rise = rise.shift_left(MAX_SCALE_SHIFT - 1)
    start = delayed(m, left).shift_left(MAX_SCALE_SHIFT) + Mux(second_half, half_rise, 0)
    # `pixel_step` is a power of two.
    shifted = (Mux(bit, rise.shift_left(shift), 0) for shift, bit in enumerate(pixel_step))

    values = [delayed(m, start, shape=PIXEL_SHAPE)]
    slopes = [delayed(m, reduce(or_, shifted), shape=PIXEL_SHAPE)]
    for shift in reversed(range(exact_log2(SPAN))):
        pairs = ((value, value + slopes[-1].shift_left(shift)) for value in values)
        values = [delayed(m, value, shape=PIXEL_SHAPE) for pair in pairs for value in pair]
        slopes.append(delayed(m, slopes[-1]))
    return values
