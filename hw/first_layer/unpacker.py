"""From the words of each pixel form to pairs of RGB pixels."""

from typing import Any

from amaranth import Cat, Module, Mux, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw.first_layer.colour import COLOUR_LATENCY, LUMA_LAG, to_rgb
from segsnn.hw.lib.parts import delayed, lookup, register
from segsnn.hw.limits import COLOURS, MAX_WIDTH, PIXEL_BITS
from segsnn.hw.program import PixelForm, Region

Pair = data.ArrayLayout(data.ArrayLayout(PIXEL_BITS, COLOURS), 2)
LINES = 6  # of the line buffer
PAIRS = MAX_WIDTH // 2  # in each

# For each choice of a step, what each level adds to a block's base.
_RISES = [step * level for step in (1, 2, 3, 5, 8, 13, 21, 34) for level in range(8)]


class Block(data.Struct):
    """The lumas of 4x2 pixels in the compact form."""

    levels: data.ArrayLayout(data.ArrayLayout(3, 2), 4)  # by column, then line
    choice: 3
    base: 5  # in eights


class Unpacker(wiring.Component):
    """Writes a pair a cycle into the line buffer, at most 12 cycles after it takes the word.

        form        words                                      pixels  cycles a word
        RGB         three of bytes                             4x1     1
        YCBCR420    Cb Cr Cb Cr, upper lumas, lower lumas      4x2     2
        COMPACT     Cb Cr Cb Cr, then a `Block` for each 4x2   16x2    4

    No word may be taken in the cycle after one that is `pausing`. The first word of each such
    unit completes no pair, and the pairs of a group of four columns go out upper line first.
    """

    region: In(Region)
    running: In(1)
    word: In(32)
    takes: In(1)
    wanted: In(1)  # else the word is dropped
    line: In(range(LINES))  # that the word goes to; the upper one of two
    two_lines: Out(1)
    pausing: Out(1)
    line_ended: Out(1)  # with the word of the cycle before
    address: Out(range(LINES * PAIRS))
    pair: Out(Pair)
    writes: Out(1)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        compact = delayed(m, self.region.form == PixelForm.COMPACT)
        m.d.comb += self.two_lines.eq(delayed(m, self.region.form != PixelForm.RGB))
        place, group = self._count(m, compact)

        word, earlier, chroma = register(32), register(32), register(32)
        held_line, held_group = register(self.line.shape()), register(group.shape())
        right, lower, writing = register(1), register(1), register(1)  # of the pair that is due
        with m.If(self.takes):
            m.d.sync += [
                word.eq(self.word),
                earlier.eq(word),
                held_line.eq(self.line),
                held_group.eq(group),
                right.eq(~self.two_lines & place[1]),
                lower.eq(self.two_lines & ~compact & place[1]),
                writing.eq(self.wanted & (place != 0)),
            ]
            with m.If(place == 0):
                m.d.sync += chroma.eq(self.word)
        with m.Else():
            m.d.sync += [
                right.eq(~right),
                lower.eq(lower | right),
                writing.eq(writing & self.two_lines & (~right | (compact & ~lower))),
            ]

        colour = delayed(m, chroma.word_select(Mux(compact, held_group[1], right), 16))
        lumas = _lumas(m, word, compact, right, lower)
        converted = to_rgb(m, lumas, [colour[:8], colour[8:]])
        rgb = delayed(m, Mux(right, Cat(earlier[16:], word), Cat(earlier, word[:16])))
        start = lookup([n % LINES * PAIRS for n in range(8)], held_line | lower)
        address = delayed(m, start) + delayed(m, Cat(right, held_group))
        for output, early, late in (
            (self.pair, rgb, converted),
            (self.address, address, delayed(m, address, COLOUR_LATENCY)),
            (self.writes, delayed(m, writing), delayed(m, writing, 1 + COLOUR_LATENCY)),
        ):
            m.d.comb += output.eq(delayed(m, Mux(self.two_lines, late, early)))
        return m

    def _count(self, m: Module, compact: Value) -> tuple[Any, Any]:
        """The next word's place in its unit, and its group of four columns."""
        place, group = register(3), register(range(MAX_WIDTH // 4))
        ends_unit = register(1)
        # A unit has three words or more, which leaves time for this register.
        within_unit = compact.replicate(2)
        last_unit = delayed(m, (group | within_unit) == (self.region.last_x[2:] | within_unit))
        ends_line = self.takes & ends_unit & last_unit
        # The word after a compact one waits three cycles: for `takes`, and for these two.
        spacing = register(2)
        m.d.sync += spacing.eq(Cat(self.takes & compact, spacing[0]))
        m.d.comb += [
            self.line_ended.eq(delayed(m, ends_line)),
            self.pausing.eq(
                ends_line | self.line_ended | (self.takes & self.two_lines) | spacing.any()
            ),
        ]
        with m.If(self.takes):
            m.d.sync += [
                place.eq(Mux(ends_unit, 0, lookup([1, 2, 3, 4], place[:2]))),
                ends_unit.eq(place == Mux(compact, 3, 1)),
            ]
            with m.If(Mux(compact, place != 0, ends_unit)):
                m.d.sync += group.eq(group + 1)
        with m.If(self.line_ended | ~self.running):
            m.d.sync += Cat(place, group, ends_unit).eq(0)
        return place, group


def _lumas(m: Module, word: Value, compact: Value, right: Value, lower: Value) -> list[Value]:
    """Those of one pair in `word`, 1 + LUMA_LAG cycles later. A plain byte is a base alone."""
    block = Block(word)
    choice = delayed(m, block.choice)
    lumas = []
    for pixel in range(2):
        left_levels, right_levels = (block.levels[pixel + n].as_value() for n in (0, 2))
        level = Mux(right, right_levels, left_levels).word_select(lower, 3)
        byte = Mux(right, word.word_select(pixel + 2, 8), word.word_select(pixel, 8))
        base = delayed(m, Mux(compact, block.base << 3, byte), 2, shape=8)
        rise = delayed(m, lookup(_RISES, Cat(delayed(m, Mux(compact, level, 0)), choice)))
        total = delayed(m, base + rise)
        lumas.append(delayed(m, Mux(total[8], 255, total[:8]), LUMA_LAG - 2))
    return lumas
