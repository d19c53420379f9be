"""Turns the scheduler's choice into a job."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw.core.messages import Job
from segsnn.hw.core.scheduler import Choice
from segsnn.hw.lib.loader import Load, gather, words_in
from segsnn.hw.lib.parts import Ram, delayed, flow, state
from segsnn.hw.limits import KERNEL
from segsnn.hw.program import (
    FINISHED,
    LINE_BITS,
    MAX_TASKS,
    RECIPROCAL_SHIFT,
    ROW_BITS,
    TASK_STRIDE,
    UNITS,
    Task,
)
from segsnn.hw.protocol import Target

ADDRESS_LATENCY = 6


def row_start(m: Module, ring: Any, row: Value) -> Value:
    """The first line of `row`, ADDRESS_LATENCY - 1 cycles after it and `ring` settle."""
    laps = delayed(m, (row * ring.reciprocal)[RECIPROCAL_SHIFT:][:5])
    place = delayed(m, row - delayed(m, laps * ring.rows, shape=5), shape=5)
    return delayed(m, ring.base + delayed(m, place * ring.pitch, shape=LINE_BITS))


class Dispatcher(wiring.Component):
    """Reads the task and finds its rows in their rings. `unit` offers `job` for one cycle."""

    load: In(Load)
    choice: In(flow(Choice))
    job: Out(Job)
    unit: Out(UNITS)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        depth = MAX_TASKS * TASK_STRIDE
        table = Ram(m, 32, depth, block="tasks")
        loaded = gather(m, self.load, 32, depth, [Target.TASKS])
        table.write(loaded.index, loaded.value, loaded.write[0])

        words = words_in(Task)
        choice, word, reading = state(Choice), state(range(TASK_STRIDE)), Signal()
        m.d.sync += word.eq(word + 1)
        read = reading & (word == words - 1)
        with m.If(read):
            m.d.sync += reading.eq(0)
        with m.If(self.choice.valid):
            m.d.sync += [choice.eq(self.choice.payload), word.eq(0), reading.eq(1)]
        collected, fetched = state(32 * words), table.read(Cat(word, choice.task))
        with m.If(delayed(m, reading, 2)):
            m.d.sync += collected.eq(Cat(collected[32:], fetched))
        task: Any = Task(collected[: Task.as_shape().size])

        shape, job = task.geometry, self.job
        centre = Mux(shape.strided, choice.row << 1, choice.row)
        reach = Mux(shape.pointwise, 0, shape.dilation)
        rows = [delayed(m, row) for row in (centre - reach, centre, centre + reach)]
        for k in range(KERNEL):
            inside = delayed(m, (rows[k] >= 0) & (rows[k] < task.in_rows))
            m.d.comb += [
                job.lines[k].eq(row_start(m, task.source, rows[k][:ROW_BITS])),
                job.slot_masks[k].eq(delayed(m, Mux(inside, task.slot_masks[k], 0))),
            ]
        progress = delayed(m, Mux(choice.row == task.last_row, FINISHED, choice.row + 1))
        m.d.comb += [
            job.out_line.eq(row_start(m, task.sink, choice.row)),
            job.ticket.task.eq(choice.task),
            job.ticket.progress.eq(progress),
            job.geometry.eq(shape),
            job.row.eq(choice.row),
        ]
        m.d.sync += self.unit.eq(Mux(delayed(m, read, 2 + ADDRESS_LATENCY), choice.unit, 0))
        return m
