"""From class scores to the class of every pixel."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw.core.messages import Job, Ticket
from segsnn.hw.lib.parts import Queue, delayed, flow, lookup, state
from segsnn.hw.limits import MAX_SCALE_SHIFT, SCORE_BITS
from segsnn.hw.program import COLUMN_BITS, Region
from segsnn.hw.readout.run_length import SPAN, Span
from segsnn.hw.readout.scores import (
    CORNER_LATENCY,
    OFFSET_BITS,
    WINNER_LATENCY,
    Scores,
    ScoreStore,
)

WHOLE = 2**MAX_SCALE_SHIFT  # positions in a cell are counted in sixteenths


class Segment(data.Struct):
    """Up to SPAN pixels of one row that lie between the same four scores."""

    offsets: data.ArrayLayout(OFFSET_BITS, 2)
    top_row: 2
    down: MAX_SCALE_SHIFT
    across: MAX_SCALE_SHIFT
    odd_column: 1
    last_column: 1
    pixels: 4
    uniform: 1
    class_id: 5  # if `uniform`
    ends_job: 1
    ends_region: 1


class Upsampler(wiring.Component):
    """Bilinear interpolation and argmax. A job is the pixel rows under one row of scores.

    Where four corners have the same best class, so has every pixel between them, and a segment
    takes two cycles. Elsewhere it takes a cycle for each class.
    """

    region: In(Region)
    running: In(1)
    scores: In(flow(Scores))
    job: In(stream.Signature(Job))
    tickets: Out(stream.Signature(Ticket))
    spans: Out(stream.Signature(Span))

    def __init__(self, *, score_words: int) -> None:
        self._score_words = score_words
        super().__init__()

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.store = store = ScoreStore(words=self._score_words)
        wiring.connect(m, wiring.flipped(self.scores), store.scores)
        m.d.comb += [store.region.eq(self.region), store.running.eq(self.running)]

        # The store holds at most four rows, so these queues cannot fill.
        granted, started, finished = (Queue(m, Ticket, 16) for _ in range(3))
        segments = Queue(m, Segment, 16)
        granted.push(self.job.payload.ticket, self.job.valid)
        m.d.comb += self.job.ready.eq(1)
        begins = self._cut(m, store, granted.valid, segments)
        ends = self._classify(m, store, segments)
        m.d.comb += [granted.pop.eq(begins), started.pop.eq(ends)]
        started.push(granted.head, begins)
        finished.push(started.head, ends)
        finished.drain_to(self.tickets)
        return m

    def _cut(self, m: Module, store: ScoreStore, granted: Any, segments: Queue) -> Signal:
        """Cut rows into segments, and look up their corners' winners."""
        region = self.region
        step = region.pixel_step
        two_per_cell = step[0]
        width = delayed(m, Mux(step[3], 2, Mux(step[2], 4, SPAN)))
        y, row, down = state(9), state(8), state(MAX_SCALE_SHIFT)
        column, left, across = state(COLUMN_BITS), state(signed(11)), state(MAX_SCALE_SHIFT)
        offsets = state(Segment.as_shape()["offsets"].shape)

        last_column = delayed(m, column == region.last_score_column)
        last_row = delayed(m, row == region.last_score_row)
        ends_line = delayed(m, left < width)
        last_line = delayed(m, y == region.last_y)
        ends_cell_row = delayed(m, (down + step)[MAX_SCALE_SHIFT]) | last_line

        begins, cutting = Signal(), Signal()
        room = segments.has_room(5)
        with m.FSM():
            with m.State("IDLE"):
                m.d.comb += begins.eq(granted)
                m.d.sync += [left.eq(region.last_x), Cat(column, across, offsets, down).eq(0)]
                with m.If(granted):
                    m.next = "TOP"
            with m.State("TOP"):
                with m.If(room):
                    m.next = "BOTTOM"
            with m.State("BOTTOM"):
                m.d.comb += cutting.eq(1)
                m.next = "TOP"
                m.d.sync += left.eq(left - width)
                with m.If(ends_line):
                    m.d.sync += [left.eq(region.last_x), Cat(column, across, offsets).eq(0)]
                    m.d.sync += [y.eq(y + 1), down.eq(down + step)]
                    with m.If(ends_cell_row):
                        m.d.sync += row.eq(row + 1)
                        m.next = "IDLE"
                with m.Elif(two_per_cell & (across == 0)):
                    m.d.sync += across.eq(SPAN)
                with m.Else():
                    m.d.sync += [across.eq(0), column.eq(column + 1)]
                    for parity, offset in enumerate(offsets):
                        with m.If(column[0] == parity):
                            m.d.sync += offset.eq(offset + region.classes)
        with m.If(~self.running):
            m.d.sync += Cat(y, row).eq(0)

        # A winner says whether its left neighbour agrees, so the right corners tell all four.
        held_column = delayed(m, column)
        m.d.sync += [
            store.cell.column.eq(held_column + ~last_column),
            store.cell.row.eq(delayed(m, row[:2]) + delayed(m, cutting & ~last_row)),
        ]
        segment = Signal(Segment)
        m.d.comb += [
            segment.offsets.eq(offsets),
            segment.top_row.eq(row),
            segment.down.eq(Mux(last_row, 0, down)),
            segment.across.eq(across),
            segment.odd_column.eq(column[0]),
            segment.last_column.eq(last_column),
            segment.pixels.eq(Mux(ends_line, left[:3] + 1, width)),
            segment.ends_job.eq(ends_line & ends_cell_row),
            segment.ends_region.eq(ends_line & last_line),
        ]
        lag = 2 + WINNER_LATENCY
        top, bottom = delayed(m, store.winner), store.winner
        looked_up = state(Segment)
        m.d.sync += [
            looked_up.eq(delayed(m, segment, lag)),
            looked_up.uniform.eq((top == bottom) & top.same_as_left),
            looked_up.class_id.eq(top.class_id),
        ]
        segments.push(looked_up, delayed(m, cutting, lag + 1))
        return begins

    def _classify(self, m: Module, store: ScoreStore, segments: Queue) -> Any:
        """Weigh the corners for SPAN pixels, a class a cycle, and keep each pixel's best."""
        spans = Queue(m, Span, 32)
        spans.drain_to(self.spans)
        room = spans.has_room(16)
        segment, class_id, active, last = state(Segment), state(5), Signal(), Signal(init=1)
        m.d.sync += [class_id.eq(class_id + 1), last.eq(class_id + 1 == self.region.last_class)]
        with m.If(last):
            taken = segments.valid & room
            m.d.comb += segments.pop.eq(room)
            m.d.sync += [segment.eq(segments.head), class_id.eq(0), active.eq(taken)]
            m.d.sync += last.eq(~taken | segments.head.uniform)
        ends = active & last
        m.d.sync += store.top_row.eq(segment.top_row)
        m.d.sync += [
            o.eq(s + class_id) for o, s in zip(store.offsets, segment.offsets, strict=True)
        ]
        first = class_id == 0

        def shares(far: Any, odd: Any) -> list[Any]:
            """The weights of the even and the odd neighbour."""
            near = WHOLE - far
            return [delayed(m, Mux(odd ^ i, far, near), shape=MAX_SCALE_SHIFT + 1) for i in (0, 1)]

        def mix(values: Any, weights: list[Any], bits: int) -> Any:
            even, odd = (delayed(m, v * w) for v, w in zip(values, weights, strict=True))
            return delayed(m, even + odd, shape=signed(bits))

        segment = delayed(m, segment, CORNER_LATENCY)
        vertical = shares(segment.down, segment.top_row[0])
        sides = [
            mix([row[side] for row in store.corners], vertical, SCORE_BITS + MAX_SCALE_SHIFT)
            for side in range(2)
        ]
        segment = delayed(m, segment)
        odd_column = delayed(m, segment.odd_column)
        first, class_id = (delayed(m, v, 1 + CORNER_LATENCY + 4) for v in (first, class_id))
        winners = []
        for pixel in range(SPAN):
            along = delayed(
                m, lookup([pixel * n % WHOLE for n in range(WHOLE)], self.region.pixel_step)
            )
            far = delayed(
                m, Mux(segment.last_column, 0, segment.across | along), shape=MAX_SCALE_SHIFT
            )
            value = mix(sides, shares(far, odd_column), SCORE_BITS + 2 * MAX_SCALE_SHIFT)
            best, winner = state(value.shape()), state(5)
            with m.If(first | (value > best)):
                m.d.sync += [best.eq(value), winner.eq(class_id)]
            winners.append(winner)

        segment = delayed(m, segment, 5)
        span = Signal(Span)
        m.d.comb += [
            span.classes.eq(Cat(Mux(segment.uniform, segment.class_id, winners[0]), *winners[1:])),
            span.pixels.eq(segment.pixels),
            span.uniform.eq(segment.uniform),
            span.ends_region.eq(segment.ends_region),
        ]
        ends = delayed(m, ends, CORNER_LATENCY + 6)
        spans.push(span, ends)
        return delayed(m, ends & segment.ends_job)
