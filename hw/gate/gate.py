"""Counts events in each region, and decides which regions to segment."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw.gate.tables import AXIS_SHIFT, BACKLOG_BITS, GateLayout
from segsnn.hw.lib.loader import Load, gather
from segsnn.hw.lib.parts import Ram, always_ready, count_round, delayed, register
from segsnn.hw.limits import MAX_REGIONS
from segsnn.hw.protocol import COUNT_BITS, EventRecord, Reply, Target

FRAME_TICKS = 64  # of backlog, which each frame pays off

LOCATE_LATENCY = 5  # from taking a record to its region: a register, two products and two sums
READ_LATENCY = 2  # from a region to its entry: the address, then the data
RECORD_CYCLES = READ_LATENCY + 3  # the sum, the write's register and the write come first
DRAIN_CYCLES = LOCATE_LATENCY + RECORD_CYCLES  # from a record to the last of its effects
VERDICT_LATENCY = READ_LATENCY + 2  # from a region to its verdict: a comparison, then the rule


class Entry(data.Struct):
    """What has reached a region since it was last segmented."""

    events: COUNT_BITS  # saturates
    flagged: 1


class Gate(wiring.Component):
    """Takes a record every RECORD_CYCLES. `decide` ends a frame, and brings the work last spent.

    A region is due if its count exceeds its limit while the budget has paid for earlier work, if
    a record of no events has flagged it, or at a refresh. Its count then starts again.
    With no flags and no work reported, that is the paper's rule.
    """

    load: In(Load)
    records: In(stream.Signature(EventRecord))
    decide: In(always_ready(BACKLOG_BITS))
    replies: Out(stream.Signature(Reply))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        load = delayed(m, self.load)
        settings = gather(m, load, GateLayout, 1, [Target.GATE_LAYOUT])
        layout, starts_run = settings.value, settings.write[0]
        loaded = gather(m, load, COUNT_BITS, MAX_REGIONS, [Target.GATE_LIMITS])
        limits, entries = Ram(m, COUNT_BITS, MAX_REGIONS), Ram(m, Entry, MAX_REGIONS)
        limits.write(loaded.index, loaded.value, loaded.write[0])

        takes = self.records.valid & self.records.ready
        taken = Signal(DRAIN_CYCLES)  # bit n: a record was taken n + 1 cycles ago
        m.d.sync += [
            taken.eq(Cat(takes, taken)),
            self.records.ready.eq(~takes & ~taken[: RECORD_CYCLES - 2].any()),
        ]
        record = delayed(m, self.records.payload)
        row_start = delayed(m, _part(m, layout.down, record.y) * layout.columns)
        located = delayed(m, row_start + delayed(m, _part(m, layout.across, record.x)))

        region = register(range(MAX_REGIONS))  # whose verdict is next
        address = delayed(m, Mux(taken[LOCATE_LATENCY - 1], located, region), shape=region.shape())
        entry, limit = delayed(m, entries.read(address)), delayed(m, limits.read(address))
        arrived = delayed(m, record.count, LOCATE_LATENCY + READ_LATENCY - 1)
        total = delayed(m, entry.events + arrived)
        flagged = delayed(m, entry.flagged | (arrived == 0))
        grown = Cat(Mux(total[-1], 2**COUNT_BITS - 1, total)[:COUNT_BITS], flagged)
        adds, clears, restarts = taken[LOCATE_LATENCY + READ_LATENCY], loaded.write[0], Signal()
        entries.write(
            delayed(m, Mux(clears, loaded.index, delayed(m, address, READ_LATENCY))),
            delayed(m, Mux(adds, grown, 0)),
            delayed(m, adds | clears | restarts),
        )

        frame = register(layout.last_frame.shape())  # since the last refresh
        exceeded = delayed(m, entry.events > limit)
        required = delayed(m, entry.flagged | (frame == 0))
        paid = self._is_paid(m, layout.most_backlog, starts_run)
        due = delayed(m, required | (exceeded & paid))

        asked, drained = Signal(), delayed(m, ~takes & ~taken.any())
        with m.If(self.decide.valid):
            m.d.sync += asked.eq(1)
        reply, reads = self.replies.payload, Signal()
        judged = delayed(m, reads, VERDICT_LATENCY)
        m.d.sync += reads.eq(0)
        with m.FSM():
            with m.State("COUNT"):
                m.d.sync += region.eq(0)
                with m.If(asked & drained):
                    m.d.sync += [reads.eq(1), asked.eq(0)]
                    m.next = "JUDGE"
            with m.State("JUDGE"):
                with m.If(judged):
                    m.d.comb += restarts.eq(due)
                    m.d.sync += reply.word.eq(Cat(entry.events, due))
                    m.d.sync += reply.last.eq(region == layout.last_region)
                    m.next = "REPLY"
            with m.State("REPLY"):
                m.d.comb += self.replies.valid.eq(1)
                with m.If(self.replies.ready):
                    m.d.sync += [region.eq(region + 1), reads.eq(~reply.last)]
                    m.next = "JUDGE"
                    with m.If(reply.last):
                        m.next = "AGE"
            with m.State("AGE"):
                count_round(m, frame, layout.last_frame)
                m.next = "COUNT"
        with m.If(starts_run):
            m.d.sync += frame.eq(0)
        return m

    def _is_paid(self, m: Module, most: Value, starts_run: Value) -> Any:
        """Whether under a frame's ticks are owed: 5 cycles after `decide`, before any verdict."""
        backlog = register(BACKLOG_BITS)
        owed = delayed(m, backlog + delayed(m, self.decide.payload - FRAME_TICKS))
        owed, too_much = delayed(m, owed), delayed(m, owed > most)
        with m.If(delayed(m, self.decide.valid, 3)):
            m.d.sync += backlog.eq(Mux(owed[-1], 0, Mux(too_much, most, owed)))
        with m.If(starts_run):
            m.d.sync += backlog.eq(0)
        return delayed(m, backlog < FRAME_TICKS)


def _part(m: Module, axis: Any, coordinate: Value) -> Any:
    """Which column or row of the regions holds `coordinate`, two cycles later."""
    position = delayed(m, coordinate * axis.scale) + axis.offset
    return delayed(m, position[AXIS_SHIFT:], shape=range(MAX_REGIONS))
