"""Finds small, dense clusters of events where there were none."""

from typing import Any

from amaranth import Array, Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw.lib.parts import Ram, count_round, delayed, flow, state
from segsnn.hw.limits import MAX_REGIONS, TILES
from segsnn.hw.program import AXIS_SHIFT, TileLayout
from segsnn.hw.protocol import COUNT_BITS, EventRecord

TILE_COUNT_BITS = 12
FULL = 2**TILE_COUNT_BITS - 1
FRAME_SHIFT = 5  # a cluster must also exceed this share of the frame's events
PART_LATENCY = 2
RECORD_CYCLES = 5  # a count is back in memory before the next record reads it
SCAN_LATENCY = 7  # from a tile's turn to its verdict
BANKS = 4


def part(m: Module, axis: Any, coordinate: Value) -> Any:
    """Which column or row of a grid holds `coordinate`, PART_LATENCY cycles later."""
    position = delayed(m, coordinate * axis.scale) + axis.offset
    return delayed(m, position[AXIS_SHIFT:], shape=range(MAX_REGIONS))


class _TileRam:
    """A count for each tile, read in two cycles: one memory of LUTs this deep would be too slow."""

    def __init__(self, m: Module) -> None:
        self._m = m
        self._banks = [Ram(m, TILE_COUNT_BITS, TILES**2 // BANKS) for _ in range(BANKS)]

    def read(self, tile: Value) -> Any:
        words = Array(delayed(self._m, bank.read(tile[:-2])) for bank in self._banks)
        return delayed(self._m, words[delayed(self._m, tile[-2:])])

    def write(self, tile: Value, count: Value, enable: Value) -> None:
        place, count = delayed(self._m, tile[:-2]), delayed(self._m, count, shape=TILE_COUNT_BITS)
        for index, bank in enumerate(self._banks):
            bank.write(place, count, delayed(self._m, enable & (tile[-2:] == index)))


class Tiles(wiring.Component):
    """Counts one frame's events in each tile. Each `scan` looks over the next region's tiles.

    `found` holds from `done` on, if a tile has far more events than it has lately had. With
    `waits`, such a tile stays new for a later frame. With `first`, the past is forgotten.
    """

    layout: In(TileLayout)
    floor: In(TILE_COUNT_BITS)
    frame_events: In(COUNT_BITS)
    records: In(flow(EventRecord))
    first: In(1)
    waits: In(1)
    rewind: In(1)
    scan: In(1)
    done: Out(1)
    found: Out(1)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        scanned, scanning, ends = self._walk(m)
        record, axes = self.records.payload, self.layout
        located = Cat(part(m, axes.across, record.x)[:4], part(m, axes.down, record.y)[:4])
        counting = delayed(m, self.records.valid, PART_LATENCY)
        tile = delayed(m, Mux(counting, located, scanned))
        counts, peaks = _TileRam(m), _TileRam(m)
        count, peak = counts.read(tile), peaks.read(tile)

        total = delayed(m, count + delayed(m, record.count, PART_LATENCY + 3))
        adds, scanning, tile = delayed(m, counting, 4), delayed(m, scanning, 4), delayed(m, tile, 3)
        saturated = Mux(total[TILE_COUNT_BITS:].any(), FULL, total)
        counts.write(tile, Mux(adds, saturated, 0), adds | scanning)

        least = delayed(m, self.floor + self.frame_events[FRAME_SHIFT:])
        least = delayed(m, Mux(least[TILE_COUNT_BITS:].any(), FULL, least), shape=TILE_COUNT_BITS)
        faded = delayed(m, ((peak << 3) - peak)[3:], shape=TILE_COUNT_BITS)
        count, bar = delayed(m, count), delayed(m, least + (peak << 2))
        new, higher = delayed(m, count > bar), delayed(m, count > faded)
        first, waits, scanning = (delayed(m, v) for v in (self.first, self.waits, scanning))
        peak = Mux(higher & ~(new & waits), delayed(m, count), delayed(m, faded))
        peaks.write(delayed(m, tile), Mux(first, 0, peak), scanning)

        with m.If(self.scan):
            m.d.sync += self.found.eq(0)
        with m.Elif(scanning & new & ~waits):
            m.d.sync += self.found.eq(1)
        m.d.comb += self.done.eq(delayed(m, ends, SCAN_LATENCY))
        return m

    def _walk(self, m: Module) -> tuple[Value, Signal, Value]:
        """A region's tiles, one a cycle."""
        layout, scanning = self.layout, Signal()
        left, top, right, down = (state(range(TILES)) for _ in range(4))
        x, y = (left + right)[:4], (top + down)[:4]
        ends_row = right == layout.last_across
        ends = scanning & ends_row & (down == layout.last_down)
        with m.If(scanning):
            count_round(m, right, layout.last_across)
            with m.If(ends_row):
                count_round(m, down, layout.last_down)
        with m.If(self.scan | ends):
            m.d.sync += scanning.eq(self.scan)
        ended, wraps = delayed(m, ends), delayed(m, x == layout.last_column)
        with m.If(ended):
            m.d.sync += left.eq(Mux(wraps, 0, left + layout.last_across + 1))
            m.d.sync += top.eq(Mux(wraps, top + layout.last_down + 1, top))
        with m.If(self.rewind):
            m.d.sync += Cat(left, top, right, down).eq(0)
        return Cat(x, y), scanning, ends
