"""Each task's counters."""

from typing import Any

from amaranth import Cat, Module, Mux
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from segsnn.hw.core.messages import completion_layout, most_job_operations, most_job_spikes
from segsnn.hw.lib.block import Block
from segsnn.hw.lib.parts import Ram, always_ready, delayed
from segsnn.hw.limits import Limits
from segsnn.hw.program import MAX_ROWS

READ_LATENCY = 2


class Counters(Block):
    """Adds up each task's operations and spikes over a region.

    clears       a task whose counts start again
    completions  jobs that have ended; those of one task lie at least four cycles apart
    task         whose counts to read, between completions
    counts       those of `task`, READ_LATENCY cycles later
    """

    def __init__(self, limits: Limits) -> None:
        counts = data.StructLayout(
            {
                "operations": range(MAX_ROWS * most_job_operations(limits) + 1),
                "spikes": range(MAX_ROWS * most_job_spikes(limits) + 1),
            }
        )
        super().__init__(
            limits,
            clears=In(always_ready(limits.task_bits)),
            completions=In(always_ready(completion_layout(limits))),
            task=In(limits.task_bits),
            counts=Out(counts),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        ram = Ram(m, self.counts.shape(), self.limits.tasks)
        arriving, arrives = self.completions.payload, self.completions.valid
        read_task = delayed(m, Mux(arrives, arriving.ticket.task, self.task))
        m.d.comb += self.counts.eq(delayed(m, ram.read(read_task)))

        added, adds = delayed(m, arriving, READ_LATENCY), delayed(m, arrives, READ_LATENCY)
        clears = self.clears.valid
        sums = [
            delayed(m, Mux(clears, 0, self.counts[name] + added[name]), shape=field.shape)
            for name, field in self.counts.shape()
        ]
        written_task = delayed(m, Mux(clears, self.clears.payload, added.ticket.task))
        ram.write(written_task, Cat(sums), delayed(m, clears | adds))
        return m
