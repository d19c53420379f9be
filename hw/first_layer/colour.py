"""YCbCr to RGB, by JPEG's full-range matrix in 256ths."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Value

from segsnn.hw.lib.parts import adder_tree, delayed

COLOUR_LATENCY = 6
LUMA_LAG = 4  # behind the chroma, whose sums take that long

# For red, green and blue: the factors of Cb - 128 and of Cr - 128.
_FACTORS = ((0, 359), (-88, -183), (454, 0))


def to_rgb(m: Module, lumas: list[Value], chroma: list[Value]) -> Any:
    """The pixels that share one Cb and Cr, COLOUR_LATENCY cycles after those."""
    offsets = [_offset(m, chroma, factors) for factors in _FACTORS]
    sums = [delayed(m, luma + offset) for luma in lumas for offset in offsets]
    return delayed(m, Cat(Mux(v[-1], 0, Mux(v[8:].any(), 255, v))[:8] for v in sums))


def _offset(m: Module, chroma: list[Value], factors: tuple[int, int]) -> Value:
    """Shifts and adds of unsigned terms: -k(v - 128) is k(~v) - 127k."""
    terms, constant = [], 128
    for value, factor in zip(chroma, factors, strict=True):
        operand, size = (value, factor) if factor > 0 else (~value, -factor)
        terms += [operand.shift_left(bit) for bit in range(size.bit_length()) if size >> bit & 1]
        constant -= size * (128 if factor > 0 else 127)
    terms.append(Const(constant))
    levels = (len(terms) - 1).bit_length()
    return delayed(m, adder_tree(m, terms)[8:18].as_signed(), LUMA_LAG - levels)
