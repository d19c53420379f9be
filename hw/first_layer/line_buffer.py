"""The lines of pixels that the first layer reads."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw.first_layer.unpacker import LINES, PAIRS, Pair, Unpacker
from segsnn.hw.lib.parts import Ram, count_round, delayed, lookup, register
from segsnn.hw.program import COLUMN_BITS, Region

Pixel = Pair.elem_shape
READ_LATENCY = 4


class LineBuffer(wiring.Component):
    """Takes pixel words of any form, and holds the three lines of an output row as RGB.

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
        m.submodules.unpacker = unpacker = Unpacker()
        ahead = register(signed(4))  # lines written, past the centre line of the output row
        y, line, all_in = register(9), register(range(LINES)), Signal()
        two_lines = unpacker.two_lines
        lines = Cat(~two_lines, two_lines)  # that come in together

        takes = self.pixels.valid & self.pixels.ready
        m.d.comb += [
            unpacker.region.eq(self.region),
            unpacker.running.eq(self.running),
            unpacker.word.eq(self.pixels.payload),
            unpacker.takes.eq(takes),
            unpacker.wanted.eq(~all_in),
            unpacker.line.eq(line),
        ]
        room = Mux(two_lines, ahead < LINES - 2, ahead < LINES - 1)
        m.d.sync += [
            ahead.eq(ahead + Mux(unpacker.line_ended, lines, 0) - 2 * self.release),
            # Words beyond the region are taken and dropped, so that they cannot block the input.
            self.pixels.ready.eq(~unpacker.pausing & (all_in | room)),
            self.filled.eq(all_in | (ahead >= 2)),
        ]
        with m.If(unpacker.line_ended):
            m.d.sync += line.eq(Mux((line | two_lines) == LINES - 1, 0, line + lines))
            m.d.sync += y.eq(y + lines)
            with m.If((y | two_lines) == (self.region.last_y | two_lines)):
                m.d.sync += all_in.eq(1)
        ram.write(unpacker.address, unpacker.pair, unpacker.writes)

        turn = register(2)
        with m.If(self.release):
            count_round(m, turn, LINES // 2 - 1)
        starts = [(2 * (n // 4) + n % 4 - 1) % LINES * PAIRS for n in range(16)]
        start = delayed(m, lookup(starts, Cat(self.kernel_row, turn)))
        m.d.comb += self.pair.eq(ram.read(delayed(m, start + delayed(m, self.column))))

        with m.If(~self.running):
            m.d.sync += Cat(ahead, y, line, turn, all_in).eq(0)
            m.d.sync += [self.pixels.ready.eq(0), self.filled.eq(0)]
        return m
