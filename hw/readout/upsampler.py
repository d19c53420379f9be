"""From class scores to the class of every pixel."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from segsnn.hw.core.messages import job_layout, ticket_layout
from segsnn.hw.lib.block import Block
from segsnn.hw.lib.parts import ROOM_LATENCY, Queue, always_ready, delayed, register
from segsnn.hw.limits import MAX_SCALE_SHIFT, Limits
from segsnn.hw.program import COLUMN_BITS, ROW_BITS, Region
from segsnn.hw.protocol import ClassId
from segsnn.hw.readout.interpolation import (
    ACROSS_LATENCY,
    DOWN_LATENCY,
    interpolate_across,
    interpolate_down,
)
from segsnn.hw.readout.run_length import SPAN, Span, score_in
from segsnn.hw.readout.scores import (
    CORNER_LATENCY,
    STORED_ROWS,
    WINNER_LATENCY,
    ScoreStore,
    StoredRow,
    offsets_layout,
    scores_layout,
)

CUT_CYCLES = 2  # for each segment: the winner of its top right corner, then of its bottom right
LOOKUP_LATENCY = 2 + WINNER_LATENCY  # from the second of them to that winner

# A class's way, in cycles after its turn in a segment.
CORNERS_CYCLE = 1 + CORNER_LATENCY
SIDES_CYCLE = CORNERS_CYCLE + DOWN_LATENCY
PIXELS_CYCLE = SIDES_CYCLE + ACROSS_LATENCY
WINNERS_CYCLE = PIXELS_CYCLE + 1


def segment_layout(limits: Limits) -> data.StructLayout:
    """Up to SPAN pixels of one row that lie between the same four scores."""
    return data.StructLayout(
        {
            "offsets": offsets_layout(limits),
            "top_row": StoredRow,
            "down": MAX_SCALE_SHIFT,  # in sixteenths of a cell
            "second_half": 1,  # of a cell that is two spans wide
            "odd_column": 1,
            "last_column": 1,
            "pixels": range(SPAN + 1),
            "uniform": 1,
            "class_id": ClassId,  # if `uniform`
            "reports": 1,  # it stands for the scores of its top left corner, not for pixels
            "ends_job": 1,
            "ends_region": 1,
        }
    )


class Upsampler(Block):
    """Bilinear interpolation and argmax. A job is the pixel rows under one row of scores.

    Where four corners have the same best class, so has every pixel between them, and a segment
    takes CUT_CYCLES. Elsewhere it takes a cycle for each class. If the region sends its scores,
    each cell's first segment comes twice, and the first time they leave in place of its pixels.

    region, running, scores  as `ScoreStore` has them
    job      always taken; its row of scores and the next must be in the store
    tickets  a job's, once it no longer needs its row
    spans    the pixels' classes in raster order, queued WINNERS_CYCLE cycles after the last class
    """

    def __init__(self, limits: Limits) -> None:
        super().__init__(
            limits,
            region=In(Region),
            running=In(1),
            scores=In(always_ready(scores_layout(limits))),
            job=In(stream.Signature(job_layout(limits))),
            tickets=Out(stream.Signature(ticket_layout(limits))),
            spans=Out(stream.Signature(Span)),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.store = store = ScoreStore(self.limits)
        wiring.connect(m, wiring.flipped(self.scores), store.scores)
        m.d.comb += [store.region.eq(self.region), store.running.eq(self.running)]

        # A job needs its row in the store, so there are never more tickets than rows.
        granted, started, finished = (
            Queue(m, ticket_layout(self.limits), STORED_ROWS) for _ in range(3)
        )
        segments = Queue(m, segment_layout(self.limits), 16)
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
        """Cut rows into segments, and look up their corners' winners. Says when a job begins."""
        region = self.region
        step = region.pixel_step
        two_per_cell = step[0]
        width = delayed(m, Mux(step[3], 2, Mux(step[2], 4, SPAN)))
        y, row, down = register(len(region.last_y)), register(ROW_BITS), register(MAX_SCALE_SHIFT)
        stored_row = register(StoredRow)  # runs on from one region to the next, as the store does
        column, second_half, reported = register(COLUMN_BITS), register(1), register(1)
        remaining = register(signed(len(region.last_x) + 1))  # pixels of the line, less one
        offsets = register(offsets_layout(self.limits))

        last_column = delayed(m, column == region.last_score_column)
        last_row = delayed(m, row == region.last_score_row)
        ends_line = delayed(m, remaining < width)
        last_line = delayed(m, y == region.last_y)
        ends_cell_row = delayed(m, (down + step)[MAX_SCALE_SHIFT]) | last_line
        reports_next = region.sends_scores & (down == 0) & ~second_half & ~reported
        reports = delayed(m, reports_next)
        start_line = [remaining.eq(region.last_x), Cat(column, second_half, offsets).eq(0)]

        begins, cutting = Signal(), Signal()
        room_to_push = CUT_CYCLES + LOOKUP_LATENCY
        room = segments.has_room((ROOM_LATENCY + room_to_push) // CUT_CYCLES + 1)
        with m.FSM():
            with m.State("IDLE"):
                m.d.comb += begins.eq(granted)
                m.d.sync += [*start_line, down.eq(0), reported.eq(0)]
                with m.If(granted):
                    m.next = "TOP"
            with m.State("TOP"):
                with m.If(room):
                    m.next = "BOTTOM"
                    with m.If(reports_next):
                        m.next = "REPORT"
            with m.State("REPORT"):
                m.d.comb += cutting.eq(1)
                m.d.sync += reported.eq(1)
                m.next = "TOP"
            with m.State("BOTTOM"):
                m.d.comb += cutting.eq(1)
                m.next = "TOP"
                m.d.sync += [remaining.eq(remaining - width), reported.eq(0)]
                with m.If(ends_line):
                    m.d.sync += [*start_line, y.eq(y + 1), down.eq(down + step)]
                    with m.If(ends_cell_row):
                        m.d.sync += [row.eq(row + 1), stored_row.eq(stored_row + 1)]
                        m.next = "IDLE"
                    with m.If(last_line):
                        m.d.sync += Cat(y, row).eq(0)
                with m.Elif(two_per_cell & ~second_half):
                    m.d.sync += second_half.eq(1)
                with m.Else():
                    m.d.sync += [second_half.eq(0), column.eq(column + 1)]
                    for parity, offset in enumerate(offsets):
                        with m.If(column[0] == parity):
                            m.d.sync += offset.eq(offset + region.classes)
        with m.If(~self.running):
            m.d.sync += Cat(y, row, stored_row).eq(0)

        # A winner says whether its left neighbour agrees, so the right corners tell all four.
        m.d.sync += [
            store.cell.column.eq(delayed(m, column) + ~last_column),
            store.cell.row.eq(delayed(m, stored_row) + delayed(m, cutting & ~last_row)),
        ]
        cut = Signal(segment_layout(self.limits))
        m.d.comb += [
            cut.offsets.eq(offsets),
            cut.top_row.eq(stored_row),
            cut.down.eq(Mux(last_row, 0, down)),
            cut.second_half.eq(second_half),
            cut.odd_column.eq(column[0]),
            cut.last_column.eq(last_column),
            cut.pixels.eq(Mux(ends_line, remaining[: exact_log2(SPAN)] + 1, width)),
            cut.reports.eq(reports),
            cut.ends_job.eq(ends_line & ends_cell_row & ~reports),
            cut.ends_region.eq(ends_line & last_line & ~reports),
        ]
        top, bottom = delayed(m, store.winner), store.winner
        looked_up, at_winners = register(cut.shape()), delayed(m, cut, LOOKUP_LATENCY)
        m.d.sync += [
            looked_up.eq(at_winners),
            looked_up.uniform.eq((top == bottom) & top.same_as_left & ~at_winners.reports),
            looked_up.class_id.eq(top.class_id),
        ]
        segments.push(looked_up, delayed(m, cutting, LOOKUP_LATENCY + 1))
        return begins

    def _classify(self, m: Module, store: ScoreStore, segments: Queue) -> Any:
        """Score a segment's pixels a class a cycle, and keep the best. Says when a job ends."""
        spans = Queue(m, Span, 32)
        spans.drain_to(self.spans)
        room = spans.admits(latency=WINNERS_CYCLE)
        segment, class_id = register(segments.head.shape()), register(ClassId)
        active, last = Signal(), Signal(init=1)
        # Without room a class is scored again, which changes no winner.
        with m.If(room & last):
            m.d.comb += segments.pop.eq(1)
            m.d.sync += [segment.eq(segments.head), class_id.eq(0), active.eq(segments.valid)]
            m.d.sync += last.eq(~segments.valid | segments.head.uniform)
        with m.Elif(room):
            m.d.sync += [class_id.eq(class_id + 1), last.eq(class_id + 1 == self.region.last_class)]
        m.d.sync += store.top_row.eq(segment.top_row)
        for read_offset, offset in zip(store.offsets, segment.offsets, strict=True):
            m.d.sync += read_offset.eq(offset + class_id)

        at_corners = delayed(m, segment, CORNERS_CYCLE)
        sides = interpolate_down(m, store.corners, at_corners.top_row[0], at_corners.down)

        at_sides = delayed(m, at_corners, DOWN_LATENCY)
        scores = interpolate_across(m, sides, at_sides, self.region.pixel_step)

        first = delayed(m, (class_id == 0) | segment.reports, PIXELS_CYCLE)
        scored_class = delayed(m, class_id, PIXELS_CYCLE)
        winners, bests = [register(ClassId) for _ in scores], [register(s.shape()) for s in scores]
        for score, winner, best in zip(scores, winners, bests, strict=True):
            with m.If(first | (score > best)):
                m.d.sync += [best.eq(score), winner.eq(scored_class)]

        at_winners = delayed(m, at_sides, WINNERS_CYCLE - SIDES_CYCLE)
        first_class = Mux(at_winners.uniform, at_winners.class_id, winners[0])
        span = Signal(Span)
        complete = delayed(m, room & active & (last | segment.reports), WINNERS_CYCLE)
        m.d.comb += [
            span.classes.eq(Cat(first_class, *winners[1:])),
            span.pixels.eq(at_winners.pixels),
            span.uniform.eq(at_winners.uniform | at_winners.reports),
            span.ends_region.eq(at_winners.ends_region),
            span.is_score.eq(at_winners.reports),
        ]
        with m.If(at_winners.reports):  # a cell's first pixel has the cell's own score
            m.d.comb += score_in(span).eq(bests[0][2 * MAX_SCALE_SHIFT :])
        spans.push(span, complete)
        return delayed(m, complete & at_winners.ends_job)
