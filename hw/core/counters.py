"""Each task's counters."""

from typing import Any

from amaranth import Cat, Module, Mux
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw.core.messages import Completion
from segsnn.hw.lib.parts import Ram, delayed, flow
from segsnn.hw.program import MAX_TASKS, TASK_BITS

READ_LATENCY = 2


class Counts(data.Struct):
    operations: 32
    spikes: 24


class Counters(wiring.Component):
    """Adds up completions, which for one task lie at least four cycles apart.

    Between completions, `counts` are those of `task`, READ_LATENCY cycles later.
    """

    clears: In(flow(TASK_BITS))
    completions: In(flow(Completion))
    task: In(TASK_BITS)
    counts: Out(Counts)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        ram = Ram(m, Counts, MAX_TASKS)
        completion, valid = self.completions.payload, self.completions.valid
        task = delayed(m, Mux(valid, completion.ticket.task, self.task))
        m.d.comb += self.counts.eq(delayed(m, ram.read(task)))

        completion, clears = delayed(m, completion, READ_LATENCY), self.clears.valid
        sums = [
            delayed(m, Mux(clears, 0, self.counts[name] + completion[name]), shape=field.shape)
            for name, field in Counts.as_shape()
        ]
        ram.write(
            delayed(m, Mux(clears, self.clears.payload, completion.ticket.task)),
            Cat(sums),
            delayed(m, clears | delayed(m, valid, READ_LATENCY)),
        )
        return m
