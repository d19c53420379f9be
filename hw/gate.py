"""Counts events in each region, and decides which regions to segment."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw.limits import MAX_REGIONS
from segsnn.hw.loader import Load, gather
from segsnn.hw.parts import Ram, count_round, delayed, state
from segsnn.hw.program import AXIS_SHIFT, GateLayout
from segsnn.hw.protocol import EventRecord, Reply, Target, Verdict

COUNT_BITS = Verdict.as_shape()["events"].width
LOCATE_LATENCY = 5
RECORD_CYCLES = 4  # a count is back in memory before the next record reads it


def part(m: Module, axis: Any, coordinate: Value) -> Any:
    """Which column or row of regions holds `coordinate`, two cycles later."""
    position = delayed(m, coordinate * axis.scale) + axis.offset
    return delayed(m, position[AXIS_SHIFT:], shape=range(MAX_REGIONS))


class Gate(wiring.Component):
    """Takes a record every four cycles, as many as gigabit Ethernet can bring.

    `decide` ends a frame. A region is segmented if its count exceeds its limit, or if the frame
    is a refresh, and its count then starts again.
    """

    load: In(Load)
    records: In(stream.Signature(EventRecord))
    decide: In(1)
    replies: Out(stream.Signature(Reply))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        load = delayed(m, self.load)
        settings = gather(m, load, GateLayout, 1, [Target.GATE_LAYOUT])
        layout = settings.value
        loaded = gather(m, load, COUNT_BITS, MAX_REGIONS, [Target.GATE_LIMITS])
        limits, counts = (Ram(m, COUNT_BITS, MAX_REGIONS) for _ in range(2))
        limits.write(loaded.index, loaded.value, loaded.write[0])

        takes = self.records.valid & self.records.ready
        recent = Signal(LOCATE_LATENCY + RECORD_CYCLES)
        m.d.sync += [
            recent.eq(Cat(takes, recent)),
            self.records.ready.eq(~takes & ~recent[: RECORD_CYCLES - 2].any()),
        ]
        record = delayed(m, self.records.payload)
        row_start = delayed(m, part(m, layout.down, record.y) * layout.columns)
        located = delayed(m, row_start + delayed(m, part(m, layout.across, record.x)))

        region, frame = state(range(MAX_REGIONS)), state(16)
        counting = recent[LOCATE_LATENCY - 1]
        address = delayed(m, Mux(counting, located, region), shape=region.shape())
        count, limit = delayed(m, counts.read(address)), delayed(m, limits.read(address))
        total = delayed(m, count + delayed(m, record.count, LOCATE_LATENCY + 1))
        adds, restarts = recent[LOCATE_LATENCY + 2], Signal()
        clears = loaded.write[0]
        counts.write(
            delayed(m, Mux(clears, loaded.index, delayed(m, address, 2))),
            delayed(m, Mux(adds, Mux(total[-1], 2**COUNT_BITS - 1, total), 0)),
            delayed(m, adds | clears | restarts),
        )

        due = delayed(m, count > limit) | delayed(m, frame == 0)
        reply = self.replies.payload
        wait = state(2)
        with m.FSM():
            with m.State("COUNT"):
                m.d.sync += [region.eq(0), wait.eq(0)]
                with m.If(self.decide):
                    m.next = "READ"
            with m.State("READ"):
                m.d.sync += wait.eq(Mux(recent.any(), 0, wait + 1))
                with m.If(wait.all()):
                    m.d.comb += restarts.eq(due)
                    m.d.sync += [reply.word.eq(Cat(count, due))]
                    m.d.sync += reply.last.eq(region == layout.last_region)
                    m.next = "REPLY"
            with m.State("REPLY"):
                m.d.comb += self.replies.valid.eq(1)
                with m.If(self.replies.ready):
                    m.d.sync += region.eq(region + 1)
                    m.next = "READ"
                    with m.If(reply.last):
                        count_round(m, frame, layout.last_frame)
                        m.next = "COUNT"
        with m.If(settings.write[0]):
            m.d.sync += frame.eq(0)
        return m
