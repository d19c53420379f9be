"""Decides which row of which layer runs next."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream
from amaranth.lib.wiring import In, Out

from segsnn.hw.core.messages import ticket_layout
from segsnn.hw.lib.block import Block
from segsnn.hw.lib.loader import Load, gather
from segsnn.hw.lib.parts import (
    BLOCK_RAM_LATENCY,
    Ram,
    always_ready,
    count_round,
    delayed,
    lookup,
    register,
)
from segsnn.hw.limits import Limits
from segsnn.hw.program import (
    MAX_RULE_ENTRIES,
    PROGRESS_BITS,
    REGION_NUMBER_BITS,
    rule_entry_layout,
    unit_count,
)
from segsnn.hw.protocol import Target

ENTRY_LATENCY = BLOCK_RAM_LATENCY + 1  # from an entry's index to the entry
RULE_LATENCY = 3  # from there to its verdict: read the progress, shift it, compare it
SCAN_LATENCY = ENTRY_LATENCY + RULE_LATENCY


# For each two numbers of regions, whether the upper is one or two past the lower.
_NUMBERS = range(2**REGION_NUMBER_BITS)
_IS_LATER = [
    int((upper - lower) % len(_NUMBERS) in (1, 2)) for upper in _NUMBERS for lower in _NUMBERS
]


class Standing(data.Struct):
    """A task's latest ticket. It is all zeros after a clear."""

    progress: PROGRESS_BITS
    regions: REGION_NUMBER_BITS
    begun: 1


def choice_layout(limits: Limits) -> data.StructLayout:
    """`unit` has one bit set."""
    return data.StructLayout(
        {"task": limits.task_bits, "standing": Standing, "unit": unit_count(limits)}
    )


class Scheduler(Block):
    """Goes round the tasks, an entry of rules a cycle, for one whose next row may run.

    Job times depend on the spikes, so no order fixed in advance would keep the engines as busy.

    load       fills the table of rules
    clears     a task whose progress starts again
    running    scan; the first entry is the first to be tried
    started    how many regions have been; a task that has finished as many waits
    idle       the units that can take a job
    choice     SCAN_LATENCY + 1 cycles after the task's last entry was read
    issued     the ticket of that choice's job; only then does the scan go on, at the next task
    completed  the ticket of a job whose outputs can be read
    """

    def __init__(self, limits: Limits) -> None:
        super().__init__(
            limits,
            load=In(Load),
            clears=In(always_ready(limits.task_bits)),
            running=In(1),
            started=In(REGION_NUMBER_BITS),
            idle=In(unit_count(limits)),
            choice=Out(always_ready(choice_layout(limits))),
            issued=In(always_ready(ticket_layout(limits))),
            completed=In(always_ready(ticket_layout(limits))),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        layout = rule_entry_layout(self.limits)
        table = Ram(m, layout, MAX_RULE_ENTRIES, block="rules")
        loaded = gather(m, self.load, layout, MAX_RULE_ENTRIES, [Target.RULES])
        table.write(loaded.index, loaded.value, loaded.write[0])
        last_index = register(range(MAX_RULE_ENTRIES))
        with m.If(loaded.write[0]):
            m.d.sync += last_index.eq(loaded.index)
        issued, done = self._standings(m, self.issued), self._standings(m, self.completed)

        index, scanning = register(last_index.shape()), Signal()
        with m.If(scanning):
            count_round(m, index, last_index)
        entry = delayed(m, table.read(index))

        # One cycle after `entry`: each rule, where the task that it names stands, and this one.
        own = delayed(m, issued.read(entry.task))
        restarts = delayed(m, entry.restarts)
        obeyed = [
            self._obeys(m, delayed(m, rule), delayed(m, done.read(rule.other)), own, restarts)
            for rule in entry.rules
        ]

        # Two cycles after: the units that could take the row.
        shifted_entry, shifted_own = delayed(m, entry, 2), delayed(m, own)
        free = shifted_entry.units & self.idle
        finished = delayed(m, own.regions == self.started)

        # Three cycles after: the verdict.
        first_free = delayed(m, Cat(bit & ~free[:i].any() for i, bit in enumerate(free)))
        possible = delayed(m, free.any() & ~finished)
        judged, judged_own = delayed(m, shifted_entry), delayed(m, shifted_own)
        in_flight, held_back = Signal(SCAN_LATENCY), Signal()
        m.d.sync += in_flight.eq(Cat(scanning, in_flight))
        passes = Cat(obeyed).all() & ~held_back
        with m.If(in_flight[-1]):
            m.d.sync += held_back.eq(~passes & ~judged.ends_task)
        chooses = in_flight[-1] & judged.ends_task & passes & possible
        m.d.sync += [
            self.choice.payload.task.eq(judged.task),
            self.choice.payload.standing.eq(judged_own),
            self.choice.payload.unit.eq(first_free),
            self.choice.valid.eq(chooses & ~self.choice.valid),
        ]

        # Entries read before a choice are stale after it, and are read again.
        index_after_choice = delayed(m, index, SCAN_LATENCY)
        with m.If(self.choice.valid):
            m.d.sync += Cat(scanning, in_flight, held_back).eq(0)
            m.d.sync += index.eq(index_after_choice)
        with m.If(self.issued.valid | (self.running & ~delayed(m, self.running))):
            m.d.sync += scanning.eq(1)
        with m.If(~self.running):
            m.d.sync += Cat(scanning, in_flight, held_back, index).eq(0)
        return m

    def _obeys(self, m: Module, rule: Any, other: Any, own: Any, restarts: Any) -> Any:
        """Whether the next row may run under `rule`, two cycles later."""
        have = Mux(rule.other_shift, other.progress << 1, other.progress)
        need = Mux(rule.own_shift, own.progress << 1, own.progress) + rule.offset
        lead = delayed(m, have, shape=PROGRESS_BITS) - delayed(m, need, shape=PROGRESS_BITS)
        has_finished = delayed(m, lookup(_IS_LATER, Cat(own.regions, other.regions)))
        comparable = delayed(m, ~restarts.any() | (own.regions == other.regions))
        return delayed(m, has_finished | (comparable & ~lead[PROGRESS_BITS - 1]))

    def _standings(self, m: Module, tickets: stream.Interface) -> Ram:
        """Each task's, by the last of these tickets."""
        ram, ticket, clears = (
            Ram(m, Standing, self.limits.tasks),
            tickets.payload,
            self.clears.valid,
        )
        ram.write(
            delayed(m, Mux(clears, self.clears.payload, ticket.task)),
            delayed(m, Mux(clears, 0, Cat(ticket.progress, ticket.regions, 1))),
            delayed(m, clears | tickets.valid),
        )
        return ram
