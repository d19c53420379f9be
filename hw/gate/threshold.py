"""The adaptive gate's threshold, which follows the sensor and the budget."""

from typing import Any

from amaranth import Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw.lib.parts import delayed, flow, state
from segsnn.hw.program import BACKLOG_BITS, PaceSettings
from segsnn.hw.protocol import COUNT_BITS

FRAME_TICKS = 64
THRESHOLD_SHIFT = 7  # a steady scene settles at a backlog of two frames' work
RISE_SHIFT, FALL_SHIFT = 1, 4  # how much of the way the usual count moves in each frame
PENDING_BITS = COUNT_BITS + 7
THRESHOLD_BITS = COUNT_BITS + BACKLOG_BITS - THRESHOLD_SHIFT


class Pace(wiring.Component):
    """Weighs a frame on `start`, in about 30 cycles. The outputs hold from `done` to the next.

    `arrived` has each record's events, and `kept` the count of each region that is not segmented.
    With `first`, it forgets the frames before.
    """

    settings: In(PaceSettings)
    arrived: In(flow(COUNT_BITS))
    kept: In(flow(COUNT_BITS))
    spent: In(BACKLOG_BITS)
    first: In(1)
    start: In(1)
    done: Out(1)
    events: Out(COUNT_BITS)  # of this frame
    triggered: Out(1)
    region_threshold: Out(THRESHOLD_BITS)
    clusters_wait: Out(1)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        settings, first = self.settings, delayed(m, self.first)
        events, pending = Signal(COUNT_BITS), Signal(PENDING_BITS)
        arrived, kept = (delayed(m, Mux(f.valid, f.payload, 0)) for f in (self.arrived, self.kept))
        m.d.sync += [events.eq(events + arrived), pending.eq(pending + delayed(m, arrived | kept))]

        backlog, usual = state(BACKLOG_BITS), state(COUNT_BITS)
        owed = delayed(m, backlog + delayed(m, self.spent - FRAME_TICKS))
        change = delayed(m, events - usual, shape=signed(COUNT_BITS + 1))
        change = delayed(m, Mux(change[-1], change >> FALL_SHIFT, change >> RISE_SHIFT))
        moved, unset = delayed(m, usual + change), delayed(m, usual == 0)

        product, factor = state(COUNT_BITS + BACKLOG_BITS), state(BACKLOG_BITS)
        term = delayed(m, Mux(factor[-1], usual, 0))
        m.d.sync += [product.eq((product << 1) + term), factor.eq(factor << 1)]
        threshold, steps = self.region_threshold, state(range(BACKLOG_BITS + 2))
        too_low, exceeded = delayed(m, threshold < settings.floor), delayed(m, pending > threshold)
        affordable = delayed(m, backlog <= settings.most_backlog)
        m.d.sync += [
            self.clusters_wait.eq(backlog > settings.most_cluster_backlog),
            self.done.eq(0),
            steps.eq(steps + 1),
        ]

        with m.FSM():
            with m.State("IDLE"):
                with m.If(self.start):
                    m.next = "UPDATE"
            with m.State("UPDATE"):
                within = Mux(owed[-1], 0, Mux(owed[BACKLOG_BITS], 2**BACKLOG_BITS - 1, owed))
                m.d.sync += [
                    backlog.eq(Mux(first, settings.first_backlog, within)),
                    usual.eq(Mux(first, 0, Mux(unset, events, moved))),
                    self.events.eq(events),
                    events.eq(0),
                ]
                m.next = "FACTOR"
            with m.State("FACTOR"):
                m.d.sync += factor.eq(backlog)
                m.next = "CLEAR"
            with m.State("CLEAR"):
                m.d.sync += [product.eq(0), steps.eq(0)]
                m.next = "MULTIPLY"
            with m.State("MULTIPLY"):
                m.d.sync += threshold.eq(product[THRESHOLD_SHIFT:])
                with m.If(steps == BACKLOG_BITS):
                    m.next = "COMPARE_FLOOR"
            with m.State("COMPARE_FLOOR"):
                m.next = "FLOOR"
            with m.State("FLOOR"):
                with m.If(too_low):
                    m.d.sync += threshold.eq(settings.floor)
                m.next = "COMPARE"
            with m.State("COMPARE"):
                m.next = "JUDGE"
            with m.State("JUDGE"):
                m.d.sync += [self.triggered.eq(exceeded & affordable), pending.eq(0), steps.eq(1)]
                m.next = "SHARE"
            with m.State("SHARE"):
                m.d.sync += threshold.eq(threshold >> 1)
                with m.If(steps == settings.share_shift):
                    m.d.sync += self.done.eq(1)
                    m.next = "IDLE"
        return m
