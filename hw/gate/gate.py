"""Counts events in each region, and decides which regions to segment."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw.gate.threshold import Pace
from segsnn.hw.gate.tiles import RECORD_CYCLES, Tiles, part
from segsnn.hw.lib.loader import Load, gather
from segsnn.hw.lib.parts import Ram, count_round, delayed, flow, state
from segsnn.hw.limits import MAX_REGIONS
from segsnn.hw.program import BACKLOG_BITS, GateLayout
from segsnn.hw.protocol import COUNT_BITS, EventRecord, Reply, Target

LOCATE_LATENCY = 5
DRAIN_CYCLES = LOCATE_LATENCY + RECORD_CYCLES  # from a record to the last of its effects


class Gate(wiring.Component):
    """Takes a record every RECORD_CYCLES. `decide` ends a frame, and brings the work last spent.

    A region that is segmented starts its count again. By the paper's rule, that is when the count
    exceeds its limit. By the adaptive rule, `Pace` and `Tiles` say when. Under both, a refresh
    segments all regions.
    """

    load: In(Load)
    records: In(stream.Signature(EventRecord))
    decide: In(flow(BACKLOG_BITS))
    replies: Out(stream.Signature(Reply))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.pace = pace = Pace()
        m.submodules.tiles = tiles = Tiles()
        load = delayed(m, self.load)
        settings = gather(m, load, GateLayout, 1, [Target.GATE_LAYOUT])
        layout = settings.value
        loaded = gather(m, load, COUNT_BITS, MAX_REGIONS, [Target.GATE_LIMITS])
        limits, counts = (Ram(m, COUNT_BITS, MAX_REGIONS) for _ in range(2))
        limits.write(loaded.index, loaded.value, loaded.write[0])

        takes = self.records.valid & self.records.ready
        recent = Signal(DRAIN_CYCLES)
        m.d.sync += [
            recent.eq(Cat(takes, recent)),
            self.records.ready.eq(~takes & ~recent[: RECORD_CYCLES - 2].any()),
        ]
        record = delayed(m, self.records.payload)
        row_start = delayed(m, part(m, layout.down, record.y) * layout.columns)
        located = delayed(m, row_start + delayed(m, part(m, layout.across, record.x)))

        region = state(range(MAX_REGIONS))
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

        frame, first, all_due = state(16), state(1), state(1)
        m.d.comb += [
            pace.settings.eq(layout.pace),
            pace.arrived.payload.eq(record.count),
            pace.arrived.valid.eq(recent[0]),
            pace.kept.payload.eq(count),
            pace.first.eq(first),
            tiles.layout.eq(layout.tiles),
            tiles.floor.eq(layout.pace.floor),
            tiles.frame_events.eq(pace.events),
            tiles.records.payload.eq(record),
            tiles.records.valid.eq(recent[0]),
            tiles.first.eq(first),
            tiles.waits.eq(pace.clusters_wait),
        ]
        asked = Signal()
        with m.If(self.decide.valid):
            m.d.sync += [pace.spent.eq(self.decide.payload), asked.eq(1)]

        changed = (pace.triggered & delayed(m, count > pace.region_threshold)) | tiles.found
        due = Mux(layout.adaptive, changed, delayed(m, count > limit)) | delayed(m, frame == 0)
        due, drained = delayed(m, due), delayed(m, ~takes & ~recent.any())
        reply = self.replies.payload
        m.d.sync += Cat(pace.start, tiles.rewind, tiles.scan).eq(0)
        with m.FSM():
            with m.State("COUNT"):
                m.d.sync += [region.eq(0), all_due.eq(1)]
                with m.If(asked & drained):
                    m.d.sync += [pace.start.eq(1), tiles.rewind.eq(1), asked.eq(0)]
                    m.next = "WEIGH"
            with m.State("WEIGH"):
                with m.If(pace.done):
                    m.d.sync += tiles.scan.eq(1)
                    m.next = "SCAN"
            with m.State("SCAN"):
                with m.If(tiles.done):
                    m.d.comb += [restarts.eq(due), pace.kept.valid.eq(~due)]
                    m.d.sync += [reply.word.eq(Cat(count, due)), all_due.eq(all_due & due)]
                    m.d.sync += reply.last.eq(region == layout.last_region)
                    m.next = "REPLY"
            with m.State("REPLY"):
                m.d.comb += self.replies.valid.eq(1)
                with m.If(self.replies.ready):
                    m.d.sync += [region.eq(region + 1), tiles.scan.eq(~reply.last)]
                    m.next = "SCAN"
                    with m.If(reply.last):
                        m.next = "AGE"
            with m.State("AGE"):
                m.d.sync += first.eq(0)
                count_round(m, frame, layout.last_frame)
                with m.If(layout.adaptive & all_due):
                    m.d.sync += frame.eq(layout.last_frame != 0)
                m.next = "COUNT"
        with m.If(settings.write[0]):
            m.d.sync += [frame.eq(0), first.eq(1)]
        return m
