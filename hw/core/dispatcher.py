"""Turns the scheduler's choice into a job."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from segsnn.hw.core.messages import job_layout
from segsnn.hw.core.scheduler import choice_layout
from segsnn.hw.lib.block import Block
from segsnn.hw.lib.loader import Load, gather, words_in
from segsnn.hw.lib.parts import BLOCK_RAM_LATENCY, Ram, always_ready, delayed, register
from segsnn.hw.limits import Limits
from segsnn.hw.program import ROW_BITS, TASK_STRIDE, task_layout, unit_count
from segsnn.hw.protocol import Target

WRAP_LATENCY = 2
LINE_LATENCY = WRAP_LATENCY + 1  # from a task's entry to its job's lines
EXTENSION_LATENCY = 2  # from an extended entry's last word to where its first row lies


def ahead(m: Module, ring: Any, offset: Value, lines: Value) -> Any:
    """`(offset + lines) % ring.size`, WRAP_LATENCY cycles later. Both are less than the size."""
    plain = delayed(m, offset + lines)
    wrapped = plain - ring.size
    return delayed(m, Mux(wrapped < 0, plain, wrapped), shape=offset.shape())


def behind(m: Module, ring: Any, offset: Value, lines: Value) -> Any:
    """`(offset - lines) % ring.size`, likewise."""
    plain = delayed(m, offset - lines)
    return delayed(m, plain + Mux(plain < 0, ring.size, 0), shape=offset.shape())


class Dispatcher(Block):
    """Reads the chosen task's entry, and finds its rows in their rings.

    load    fills the table of tasks
    choice  a task, where it stands and a unit; no other may follow before `unit`
    job     valid while a bit of `unit` is set
    unit    the unit that must take `job`, for one cycle

    The latency is a cycle for each word of a task's entry, plus BLOCK_RAM_LATENCY, plus
    LINE_LATENCY, plus one. An extended entry has more words, and EXTENSION_LATENCY too.
    """

    def __init__(self, limits: Limits) -> None:
        super().__init__(
            limits,
            load=In(Load),
            choice=In(always_ready(choice_layout(limits))),
            job=Out(job_layout(limits)),
            unit=Out(unit_count(limits)),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        choice, job = register(self.choice.payload.shape()), self.job
        with m.If(self.choice.valid):
            m.d.sync += choice.eq(self.choice.payload)
        task, complete = self._read_task(m, choice)
        m.d.sync += self.unit.eq(Mux(delayed(m, complete, LINE_LATENCY), choice.unit, 0))

        geometry = task.geometry
        own_row, last_row = self._row(m, choice, task)
        two_rows = geometry.strided | task.alternate_rows
        centre_row = delayed(m, Mux(two_rows, own_row << 1, own_row) + task.first_row)
        reach = Mux(geometry.pointwise, 0, geometry.dilation)
        for scanner, row in enumerate((centre_row - reach, centre_row, centre_row + reach)):
            held_row = delayed(m, row)
            inside = delayed(m, (held_row >= 0) & (held_row < task.in_rows))
            m.d.sync += job.slot_masks[scanner].eq(Mux(inside, task.slot_masks[scanner], 0))

        restarts, standing = task.options.sweeps.any(), choice.standing
        goes_on = delayed(m, standing.begun & ~(restarts & (standing.progress == 0)))
        centre = self._offset(m, choice, task.source, goes_on, task.first_offset)
        above, below = (move(m, task.source, centre, task.reach) for move in (behind, ahead))
        for line, offset in zip(job.lines, (above, centre, below), strict=True):
            m.d.sync += line.eq(task.source.base + offset)
        m.d.sync += [
            job.out_line.eq(task.sink.base + self._offset(m, choice, task.sink, goes_on, 0)),
            job.ticket.progress.eq(Mux(restarts & last_row, 0, standing.progress + 1)),
            job.ticket.regions.eq(standing.regions + last_row),
        ]
        m.d.comb += [
            job.ticket.task.eq(choice.task),
            job.ticket.last_row.eq(last_row),
            job.geometry.eq(geometry),
            job.options.eq(task.options),
            job.row.eq(own_row),
        ]
        return m

    def _read_task(self, m: Module, choice: Any) -> tuple[Any, Any]:
        """The task's entry, and a pulse LINE_LATENCY cycles before its job is worked out."""
        depth, layout = self.limits.tasks * TASK_STRIDE, task_layout(self.limits)
        table = Ram(m, 32, depth, block="tasks")
        loaded = gather(m, self.load, 32, depth, [Target.TASKS])
        table.write(loaded.index, loaded.value, loaded.write[0])

        words = [register(32) for _ in range(words_in(layout))]
        task, plain_words = layout(Cat(words)[: layout.size]), words_in(layout["options"].offset)
        word, reading, extended = register(range(TASK_STRIDE)), Signal(), task.extended.any()
        reads_last = reading & (word == Mux(extended, len(words) - 1, plain_words - 1))
        m.d.sync += word.eq(word + 1)
        with m.If(reads_last):
            m.d.sync += reading.eq(0)
        with m.If(self.choice.valid):
            m.d.sync += [word.eq(0), reading.eq(1)]

        fetched = table.read(Cat(word, choice.task))
        asked, asked_word = (delayed(m, v, BLOCK_RAM_LATENCY - 1) for v in (reading, word))
        for index, held in enumerate(words):
            with m.If(delayed(m, asked & (asked_word == index))):
                m.d.sync += held.eq(fetched)
        with m.If(~extended):
            m.d.sync += Cat(words[plain_words:]).eq(0)
        arrives = delayed(m, reads_last, BLOCK_RAM_LATENCY)
        return task, Mux(extended, delayed(m, arrives, EXTENSION_LATENCY), arrives)

    def _row(self, m: Module, choice: Any, task: Any) -> tuple[Any, Any]:
        """The job's row in its region, and whether it is the last."""
        rows = Ram(m, ROW_BITS, self.limits.tasks)
        row = delayed(m, Mux(choice.standing.begun, rows.read(choice.task), 0))
        last = delayed(m, row == task.last_row)
        rows.write(choice.task, delayed(m, Mux(last, 0, row + 1)), delayed(m, self.unit.any()))
        return row, last

    def _offset(self, m: Module, choice: Any, ring: Any, goes_on: Any, first: Any) -> Any:
        """How far into `ring` the job lies. A task's rows come in order, each a step further."""
        offsets = Ram(m, self.limits.line_bits, self.limits.tasks)
        offset = delayed(m, Mux(goes_on, offsets.read(choice.task), first))
        offsets.write(choice.task, ahead(m, ring, offset, ring.step), delayed(m, self.unit.any()))
        return offset
