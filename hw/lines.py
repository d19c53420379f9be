"""The lines of pixels that the first layer reads."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw.limits import MAX_WIDTH
from segsnn.hw.parts import Ram, count_round, delayed, lookup, state
from segsnn.hw.program import COLUMN_BITS, Region

Pixel = data.ArrayLayout(8, 3)
Pair = data.ArrayLayout(Pixel, 2)

LINES = 6
PAIRS = MAX_WIDTH // 2
READ_LATENCY = 4


class LineBuffer(wiring.Component):
    """Takes four pixels in three words, and holds the three lines of an output row.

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
        y, word, third, line, pairs = state(9), state(9), state(2), state(3), state(COLUMN_BITS)
        all_in = Signal()

        takes = self.pixels.valid & self.pixels.ready
        ends_line = takes & (word == self.region.last_line_word)
        ended = delayed(m, ends_line)
        m.d.sync += [
            ahead.eq(ahead + ended - 2 * self.release),
            # Words beyond the region are taken and dropped, so that they cannot block the input.
            self.pixels.ready.eq(~ends_line & ~ended & (all_in | (ahead < LINES - 1))),
            self.filled.eq(all_in | (ahead >= 2)),
        ]
        with m.If(takes):
            count_round(m, word, self.region.last_line_word)
            count_round(m, third, 2)
        with m.If(ended):
            count_round(m, line, LINES - 1)
            m.d.sync += y.eq(y + 1)
            with m.If(y == self.region.last_y):
                m.d.sync += all_in.eq(1)

        earlier, later = state(32), self.pixels.payload
        with m.If(takes):
            m.d.sync += earlier.eq(later)
        completes = takes & (third != 0)
        with m.If(ended):
            m.d.sync += pairs.eq(0)
        with m.Elif(completes):
            m.d.sync += pairs.eq(pairs + 1)
        starts = [n % LINES * PAIRS for n in range(8)]
        ram.write(
            delayed(m, delayed(m, lookup(starts, line)) + delayed(m, pairs)),
            delayed(m, Mux(third[1], Cat(earlier[16:], later), Cat(earlier, later[:16])), 2),
            delayed(m, completes & ~all_in, 2),
        )

        turn = state(2)
        with m.If(self.release):
            count_round(m, turn, LINES // 2 - 1)
        starts = [(2 * (n // 4) + n % 4 - 1) % LINES * PAIRS for n in range(16)]
        start = delayed(m, lookup(starts, Cat(self.kernel_row, turn)))
        m.d.comb += self.pair.eq(ram.read(delayed(m, start + delayed(m, self.column))))

        with m.If(~self.running):
            m.d.sync += Cat(ahead, y, word, third, line, pairs, turn, all_in).eq(0)
            m.d.sync += [self.pixels.ready.eq(0), self.filled.eq(0)]
        return m
