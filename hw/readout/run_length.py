"""Run-length coding of the mask."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw.lib.parts import Queue, delayed, state
from segsnn.hw.protocol import Reply, Run

SPAN = 8


class Span(data.Struct):
    classes: data.ArrayLayout(5, SPAN)
    pixels: 4
    uniform: 1  # all pixels have the first class
    ends_region: 1


class RunCoder(wiring.Component):
    """Takes a uniform span in one cycle, any other a pixel a cycle. `last` ends the mask."""

    spans: In(stream.Signature(Span))
    runs: Out(stream.Signature(Reply))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        runs = Queue(m, Reply, 16)
        runs.drain_to(self.runs)
        room = runs.has_room(7)

        span, active, more = state(Span), Signal(), Signal()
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
        class_id, previous = span.classes[0], state(5)
        with m.If(moves):
            m.d.sync += previous.eq(class_id)
        changes = delayed(m, moves & (class_id != previous))
        length, arrives = delayed(m, Mux(span.uniform, span.pixels, 1)), delayed(m, moves)
        flushes = delayed(m, moves & ~more & span.ends_region, 2)

        run, is_open = state(Run), Signal()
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
