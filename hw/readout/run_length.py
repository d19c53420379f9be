"""Run-length coding of the mask."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw.lib.parts import Queue, delayed, register
from segsnn.hw.protocol import ClassId, Reply, Run

SPAN = 8
FLUSH_LATENCY = 2  # from a region's last pixel to its last run


class Span(data.Struct):
    """The classes of up to SPAN pixels that follow each other."""

    classes: data.ArrayLayout(ClassId, SPAN)
    pixels: range(SPAN + 1)
    uniform: 1  # all pixels have the first class
    ends_region: 1


class RunCoder(wiring.Component):
    """Joins pixels of one class into runs.

    spans  a uniform one takes one cycle, and any other a cycle for each pixel
    runs   each a `Run`, three cycles after the pixel that ends it; `last` ends the mask
    """

    spans: In(stream.Signature(Span))
    runs: Out(stream.Signature(Reply))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        runs = Queue(m, Reply, 16)
        runs.drain_to(self.runs)
        room = runs.admits(latency=FLUSH_LATENCY, extra=1)  # the last pixel can end two runs

        span, active, more = register(Span), Signal(), Signal()
        m.d.comb += self.spans.ready.eq(room & ~more)
        with m.If(room & more):
            m.d.sync += [
                span.classes.eq(Cat(span.classes[1:])),
                span.pixels.eq(span.pixels - 1),
                more.eq(span.pixels != 2),
            ]
        with m.Elif(room):
            incoming = self.spans.payload
            m.d.sync += [span.eq(incoming), active.eq(self.spans.valid)]
            m.d.sync += more.eq(self.spans.valid & ~incoming.uniform & (incoming.pixels != 1))

        moves = room & active
        class_id, previous = span.classes[0], register(ClassId)
        with m.If(moves):
            m.d.sync += previous.eq(class_id)
        changes = delayed(m, moves & (class_id != previous))
        length, arrives = delayed(m, Mux(span.uniform, span.pixels, 1)), delayed(m, moves)
        flushes = delayed(m, moves & ~more & span.ends_region, FLUSH_LATENCY)

        run, is_open = register(Run), Signal()
        reply = Signal(Reply)
        m.d.comb += [reply.word.eq(run), reply.last.eq(flushes)]
        runs.push(reply, flushes | (changes & is_open))
        with m.If(arrives):
            continues = is_open & ~changes
            m.d.sync += [run.length.eq(Mux(continues, run.length, 0) + length), is_open.eq(1)]
            m.d.sync += run.class_id.eq(previous)
        with m.If(flushes):
            m.d.sync += is_open.eq(0)
        return m
