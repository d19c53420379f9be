"""The lines of pixels that the first layer reads."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw.first_layer.colour import COLOUR_LATENCY, to_rgb
from segsnn.hw.lib.parts import Ram, count_round, delayed, lookup, state
from segsnn.hw.limits import MAX_WIDTH
from segsnn.hw.program import COLUMN_BITS, Region

Pixel = data.ArrayLayout(8, 3)
Pair = data.ArrayLayout(Pixel, 2)

LINES = 6
PAIRS = MAX_WIDTH // 2
READ_LATENCY = 4


class LineBuffer(wiring.Component):
    """Takes four pixels in three words, and holds the three lines of an output row.

    As YCbCr, three words hold four pixels of two lines: Cb and Cr for each pair, the upper lumas
    and the lower. It then takes a word in every second cycle.

    While `filled`, `pair` is pair `column` of line `kernel_row`, READ_LATENCY cycles later.
    `release` moves two lines down, and `filled` means nothing for the two cycles after it.
    """

    region: In(Region)
    running: In(1)
    pixels: In(stream.Signature(32))
    filled: Out(1)
    column: In(COLUMN_BITS)
    kernel_row: In(2)
    pair: Out(Pair)
    release: In(1)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        ram = Ram(m, Pair, LINES * PAIRS, block="lines")
        ahead = state(signed(4))  # lines written, past the centre line of the output row
        y, word, third, line, group = state(9), state(9), state(2), state(3), state(8)
        all_in, ycbcr = Signal(), self.region.ycbcr
        lines = Cat(~ycbcr, ycbcr)  # that come in together

        takes = self.pixels.valid & self.pixels.ready
        ends_line = takes & (word == self.region.last_line_word)
        ended = delayed(m, ends_line)
        room = Mux(ycbcr, ahead < LINES - 2, ahead < LINES - 1)
        m.d.sync += [
            ahead.eq(ahead + Mux(ended, lines, 0) - 2 * self.release),
            # Words beyond the region are taken and dropped, so that they cannot block the input.
            self.pixels.ready.eq(~ends_line & ~ended & ~(takes & ycbcr) & (all_in | room)),
            self.filled.eq(all_in | (ahead >= 2)),
        ]
        with m.If(takes):
            count_round(m, word, self.region.last_line_word)
            count_round(m, third, 2)
        with m.If(ended):
            m.d.sync += line.eq(Mux((line | ycbcr) == LINES - 1, 0, line + lines))
            m.d.sync += y.eq(y + lines)
            with m.If((y | ycbcr) == (self.region.last_y | ycbcr)):
                m.d.sync += all_in.eq(1)

        with m.If(ended):
            m.d.sync += group.eq(0)
        with m.Elif(takes & third[1]):
            m.d.sync += group.eq(group + 1)
        ram.write(*self._unpack(m, takes & ~all_in, third, line, group))

        turn = state(2)
        with m.If(self.release):
            count_round(m, turn, LINES // 2 - 1)
        starts = [(2 * (n // 4) + n % 4 - 1) % LINES * PAIRS for n in range(16)]
        start = delayed(m, lookup(starts, Cat(self.kernel_row, turn)))
        m.d.comb += self.pair.eq(ram.read(delayed(m, start + delayed(m, self.column))))

        with m.If(~self.running):
            m.d.sync += Cat(ahead, y, word, third, line, group, turn, all_in).eq(0)
            m.d.sync += [self.pixels.ready.eq(0), self.filled.eq(0)]
        return m

    def _unpack(
        self, m: Module, takes: Value, third: Value, line: Value, group: Value
    ) -> tuple[Value, Value, Value]:
        """The address, the pair and the enable of each write."""
        ycbcr = self.region.ycbcr
        word, earlier, chroma = state(32), state(32), state(32)
        last, held_line, held_group = state(1), state(line.shape()), state(group.shape())
        with m.If(takes):
            m.d.sync += [word.eq(self.pixels.payload), earlier.eq(word), last.eq(third[1])]
            m.d.sync += [held_line.eq(line), held_group.eq(group)]
            with m.If(third == 0):
                m.d.sync += chroma.eq(self.pixels.payload)
        completes = delayed(m, takes & (third != 0))
        second = delayed(m, completes & ycbcr)

        start = lookup([n % LINES * PAIRS for n in range(8)], held_line | (ycbcr & last))
        address = delayed(m, start) + delayed(m, Cat(Mux(ycbcr, second, last), held_group))
        halves = (delayed(m, Mux(second, both[16:], both[:16])) for both in (word, chroma))
        converted = to_rgb(m, *([half[:8], half[8:]] for half in halves))
        rgb = delayed(m, Mux(last, Cat(earlier[16:], word), Cat(earlier, word[:16])))
        address, enable = (
            delayed(m, Mux(ycbcr, delayed(m, value, COLOUR_LATENCY), value))
            for value in (address, delayed(m, completes | second))
        )
        return address, delayed(m, Mux(ycbcr, converted, rgb)), enable
