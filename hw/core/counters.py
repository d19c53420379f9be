"""Each task's counters."""

from typing import Any

from amaranth import Cat, Module, Mux
from amaranth.lib import data, stream
from amaranth.lib.wiring import In, Out

from segsnn.hw.core.messages import (
    completion_layout,
    most_job_operations,
    most_job_spikes,
    region_is_odd,
)
from segsnn.hw.lib.block import Block
from segsnn.hw.lib.parts import Ram, always_ready, delayed
from segsnn.hw.limits import Limits
from segsnn.hw.program import MAX_ROWS

READ_LATENCY = 2


def counter_of(task: Any, odd_region: Any) -> Any:
    """A model whose regions overlap has at most half of the tasks, and takes the halves in turn."""
    return Cat(task[:-1], task[-1] | odd_region)


class Counters(Block):
    """Adds up each task's operations and spikes over a region.

    completions  jobs that have ended; those of one task lie at least four cycles apart
    take         a counter to read and clear, in a cycle with no completion
    counts       those that were taken READ_LATENCY cycles ago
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
            completions=In(always_ready(completion_layout(limits))),
            take=In(stream.Signature(limits.task_bits)),
            counts=Out(counts),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        ram = Ram(m, self.counts.shape(), self.limits.tasks)
        arriving, arrives = self.completions.payload, self.completions.valid
        m.d.comb += self.take.ready.eq(~arrives)
        ticket = arriving.ticket
        counter = delayed(
            m, Mux(arrives, counter_of(ticket.task, region_is_odd(ticket)), self.take.payload)
        )
        m.d.comb += self.counts.eq(delayed(m, ram.read(counter)))

        added, adds = delayed(m, arriving, READ_LATENCY), delayed(m, arrives, READ_LATENCY)
        sums = [
            delayed(m, Mux(adds, self.counts[name] + added[name], 0), shape=field.shape)
            for name, field in self.counts.shape()
        ]
        writes = delayed(m, arrives | self.take.valid, READ_LATENCY + 1)
        ram.write(delayed(m, counter, READ_LATENCY), Cat(sums), writes)
        return m
