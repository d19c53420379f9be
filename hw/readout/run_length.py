"""Run-length coding of the mask."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw.lib.parts import Queue, delayed, register
from segsnn.hw.protocol import RUN_MARK_BIT, ClassId, Reply, Run, Score

SPAN = 8
FLUSH_LATENCY = 2  # from a region's last pixel to its last run


class Span(data.Struct):
    """The classes of up to SPAN pixels that follow each other, or a score on its way out."""

    classes: data.ArrayLayout(ClassId, SPAN)
    pixels: range(SPAN + 1)
    uniform: 1  # all pixels have the first class
    ends_region: 1
    is_score: 1  # it lies in the low bits of `classes`, and `uniform` is set


def score_in(span: Any) -> Any:
    return span.classes.as_value()[: Score.width]


class RunCoder(wiring.Component):
    """Joins pixels of one class into runs.

    sends_scores  runs are marked, to tell them from scores
    spans         a uniform one takes one cycle, and any other a cycle for each pixel
    runs          each a `Run`, three cycles after the pixel that ends it, or a score.
                  `last` ends the mask
    """

    sends_scores: In(1)
    spans: In(stream.Signature(Span))
    runs: Out(stream.Signature(Reply))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        runs = Queue(m, Reply, 16)
        runs.drain_to(self.runs)
        span, active, more, room = register(Span), Signal(), Signal(), Signal()
        # A region's last pixel can end two runs, so the next region rests a cycle behind it.
        admits = runs.admits(latency=1 + FLUSH_LATENCY, extra=1)
        m.d.sync += room.eq(admits & ~(room & active & span.ends_region))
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

        moves, passes = room & active & ~span.is_score, delayed(m, room & active & span.is_score)
        class_id, previous = span.classes[0], register(ClassId)
        with m.If(moves):
            m.d.sync += previous.eq(class_id)
        changes = delayed(m, moves & (class_id != previous))
        length, arrives = delayed(m, Mux(span.uniform, span.pixels, 1)), delayed(m, moves)
        flushes = delayed(m, moves & ~more & span.ends_region, FLUSH_LATENCY)

        run, is_open = register(Run), Signal()
        reply = Signal(Reply)
        marked_run = run.as_value() | (self.sends_scores << RUN_MARK_BIT)
        m.d.comb += [
            reply.word.eq(Mux(passes, delayed(m, score_in(span)), marked_run)),
            reply.last.eq(flushes),
        ]
        runs.push(reply, passes | flushes | (changes & is_open))
        with m.If(arrives):
            continues = is_open & ~changes
            m.d.sync += [run.length.eq(Mux(continues, run.length, 0) + length), is_open.eq(1)]
            m.d.sync += run.class_id.eq(previous)
        with m.If(flushes):
            m.d.sync += is_open.eq(0)
        return m
