"""Decides which row of which layer runs next."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw.core.messages import Ticket
from segsnn.hw.lib.loader import Load, gather
from segsnn.hw.lib.parts import Ram, delayed, flow, state
from segsnn.hw.program import (
    MAX_RULE_ENTRIES,
    MAX_TASKS,
    PROGRESS_BITS,
    ROW_BITS,
    TASK_BITS,
    UNITS,
    RuleEntry,
)
from segsnn.hw.protocol import Target

SCAN_LATENCY = 6  # from an entry's address to its verdict


class Choice(data.Struct):
    task: TASK_BITS
    row: ROW_BITS
    unit: UNITS  # one bit set


class Scheduler(wiring.Component):
    """Goes round the tasks, four rules a cycle, for one whose next row may run on an idle unit.

    After a `choice` it waits for `issued`, the job's ticket, and goes on from the next task.
    `clears` names a task whose progress starts again. Job times depend on the spikes, so no
    order fixed in advance would keep the engines as busy.
    """

    load: In(Load)
    clears: In(flow(TASK_BITS))
    running: In(1)
    idle: In(UNITS)
    choice: Out(flow(Choice))
    issued: In(flow(Ticket))
    completed: In(flow(Ticket))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        table = Ram(m, RuleEntry, MAX_RULE_ENTRIES, block="rules")
        loaded = gather(m, self.load, RuleEntry, MAX_RULE_ENTRIES, [Target.RULES])
        table.write(loaded.index, loaded.value, loaded.write[0])
        last_index = state(range(MAX_RULE_ENTRIES))
        with m.If(loaded.write[0]):
            m.d.sync += last_index.eq(loaded.index)
        issued, done = self._progress(m, self.issued), self._progress(m, self.completed)

        index, scanning = state(last_index.shape()), Signal()
        with m.If(scanning):
            m.d.sync += index.eq(Mux(index == last_index, 0, index + 1))
        entry = delayed(m, table.read(index))
        row = delayed(m, issued.read(entry.task))
        holds = []
        for rule in entry.rules:
            progress = delayed(m, done.read(rule.other))
            rule = delayed(m, rule)
            have = delayed(m, Mux(rule.other_shift, progress << 1, progress))
            need = delayed(m, Mux(rule.own_shift, row << 1, row) + rule.offset)
            holds.append(delayed(m, have >= need))
        entry, row = delayed(m, entry, 2), delayed(m, row)
        free = entry.units & self.idle
        unit = delayed(m, Cat(bit & ~free[:i].any() for i, bit in enumerate(free)))
        possible = delayed(m, free.any() & ~row[ROW_BITS])
        entry, row = delayed(m, entry), delayed(m, row)

        # Entries read before a choice are stale after it.
        in_flight = Signal(SCAN_LATENCY)
        m.d.sync += in_flight.eq(Cat(scanning, in_flight))
        held_back = Signal()
        passes = Cat(holds).all() & ~held_back
        with m.If(in_flight[-1]):
            m.d.sync += held_back.eq(~passes & ~entry.ends_task)
        choice = self.choice.payload
        m.d.sync += [choice.task.eq(entry.task), choice.row.eq(row), choice.unit.eq(unit)]
        chooses = in_flight[-1] & entry.ends_task & passes & possible
        m.d.sync += self.choice.valid.eq(chooses & ~self.choice.valid)
        next_index = delayed(m, index, SCAN_LATENCY)
        with m.If(self.choice.valid):
            m.d.sync += [scanning.eq(0), in_flight.eq(0), held_back.eq(0)]
            m.d.sync += index.eq(next_index)
        with m.If(self.issued.valid | (self.running & ~delayed(m, self.running))):
            m.d.sync += scanning.eq(1)
        with m.If(~self.running):
            m.d.sync += Cat(scanning, in_flight, held_back, index).eq(0)
        return m

    def _progress(self, m: Module, tickets: stream.Interface) -> Ram:
        ram = Ram(m, PROGRESS_BITS, MAX_TASKS)
        clears = self.clears.valid
        ram.write(
            delayed(m, Mux(clears, self.clears.payload, tickets.payload.task)),
            delayed(m, Mux(clears, 0, tickets.payload.progress)),
            delayed(m, clears | tickets.valid),
        )
        return ram
