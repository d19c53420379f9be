"""Starts regions, and replies to them."""

from typing import Any

from amaranth import Array, Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw.core.counters import READ_LATENCY, Counters, counter_of
from segsnn.hw.core.messages import completion_layout, region_is_odd, ticket_layout
from segsnn.hw.lib.block import Block
from segsnn.hw.lib.parts import Queue, always_ready, delayed, register
from segsnn.hw.limits import Limits
from segsnn.hw.program import REGION_NUMBER_BITS, Region
from segsnn.hw.protocol import Reply

RESTART_CYCLES = 4  # for which the first layer stops between two regions that overlap


class Control(Block):
    """Holds up to two regions: the deep layers finish one while the first layers begin the next.

    Regions are numbered from the last time that the core stood still.

    start        a pulse, while the core is idle or `takes_next`
    takes_next   the first layer has finished, and `region` lets the next one overlap it
    pixel_taken  starts the count of cycles
    running      some region has been started, and its reply is not complete
    feeding      `running`, for the first layer: it also falls between two regions
    started      how many regions have been
    clears       each task in turn, before `running` rises
    completed    every job's ticket
    completions  the counts of those jobs that have any
    runs         of each mask in turn
    replies      as `Core` has them
    counting     a cycle that belongs to some region
    """

    def __init__(self, limits: Limits) -> None:
        super().__init__(
            limits,
            region=In(Region),
            start=In(1),
            takes_next=Out(1),
            pixel_taken=In(1),
            running=Out(1),
            feeding=Out(1),
            started=Out(REGION_NUMBER_BITS),
            clears=Out(always_ready(limits.task_bits)),
            completed=In(always_ready(ticket_layout(limits))),
            completions=In(always_ready(completion_layout(limits))),
            runs=In(stream.Signature(Reply)),
            replies=Out(stream.Signature(Reply)),
            counting=Out(1),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.counters = counters = Counters(self.limits)
        wiring.connect(m, wiring.flipped(self.completions), counters.completions)
        task, answered = register(self.limits.task_bits), register(REGION_NUMBER_BITS)
        m.d.comb += counters.take.payload.eq(counter_of(task, answered[0]))
        m.d.sync += self.clears.payload.eq(task)

        ticket = self.completed.payload
        finishes = self.completed.valid & ticket.last_row
        self._reply(m, counters, task, answered, self._all_finished(m, finishes, answered))
        self._admit(m, counters, task, answered, delayed(m, finishes & (ticket.task == 0)))
        return m

    def _admit(self, m: Module, counters: Counters, task: Any, answered: Any, fed: Any) -> None:
        """`fed` is a pulse, as the first layer finishes a region."""
        requested, idle = Signal(), delayed(m, answered == self.started)
        with m.If(self.start):
            m.d.sync += requested.eq(1)
        begin = [self.started.eq(self.started + 1), self.feeding.eq(1), requested.eq(0)]
        m.d.sync += [self.clears.valid.eq(0), self.takes_next.eq(0)]
        with m.FSM():
            with m.State("IDLE"):
                m.d.sync += Cat(task, answered, self.started, self.counting).eq(0)
                with m.If(requested):
                    m.next = "CLEAR"
            with m.State("CLEAR"):
                m.d.comb += counters.take.valid.eq(1)
                m.d.sync += [self.clears.valid.eq(1), task.eq(task + 1)]
                with m.If(task.all()):
                    m.d.sync += [*begin, self.running.eq(1)]
                    m.next = "FEEDING"
            with m.State("FEEDING"):
                with m.If(fed):
                    m.next = "FED"
            with m.State("FED"):
                m.d.sync += self.takes_next.eq(self.region.overlaps)
                with m.If(idle):
                    m.d.sync += Cat(self.running, self.feeding).eq(0)
                    m.next = "IDLE"
                with m.Elif(requested):
                    m.d.sync += self.feeding.eq(0)
                    m.next = "RESTART_1"
            for cycle in range(1, RESTART_CYCLES):
                with m.State(f"RESTART_{cycle}"):
                    m.next = f"RESTART_{cycle + 1}"
            with m.State(f"RESTART_{RESTART_CYCLES}"):
                m.d.sync += begin
                m.next = "FEEDING"

    def _all_finished(self, m: Module, finishes: Any, answered: Any) -> Any:
        """Whether every task has finished the region that is being answered."""
        odd, done = region_is_odd(self.completed.payload), []
        was_odd = delayed(m, answered[0])
        for parity in range(2):
            unfinished = register(self.limits.task_bits + 1)  # less one: the top bit says none
            with m.If(delayed(m, finishes & (odd == parity))):
                m.d.sync += unfinished.eq(unfinished - 1)
            with m.If(delayed(m, ~self.running | ((was_odd == parity) & (answered[0] != parity)))):
                m.d.sync += unfinished.eq(self.region.last_task)
            done.append(unfinished[-1])
        return delayed(m, Array(done)[answered[0]])

    def _reply(
        self, m: Module, counters: Counters, task: Any, answered: Any, all_finished: Any
    ) -> None:
        replies = Queue(m, Reply, 16)
        replies.drain_to(self.replies)
        room = replies.admits(latency=1, extra=READ_LATENCY + 1)  # a task's counts do not ask again
        reply, sends = Signal(Reply), Signal()
        replies.push(delayed(m, reply), delayed(m, sends))

        cycles, restarts = register(32), Signal()
        with m.If(self.counting):
            m.d.sync += cycles.eq(cycles + 1)
        with m.If(restarts | ~self.running):
            m.d.sync += cycles.eq(1)
        with m.If(self.pixel_taken):
            m.d.sync += self.counting.eq(1)

        last_task = delayed(m, task == self.region.last_task)
        spikes = delayed(m, counters.counts.spikes)
        followed = delayed(m, (answered + 1)[:REGION_NUMBER_BITS] != self.started)
        with m.FSM():
            with m.State("MASK"):
                m.d.comb += [self.runs.ready.eq(room), reply.word.eq(self.runs.payload.word)]
                m.d.comb += sends.eq(self.runs.valid & room)
                with m.If(sends & self.runs.payload.last):
                    m.next = "FINISH"
            with m.State("FINISH"):
                # A stride may have left a last row that the mask did not need.
                with m.If(room & all_finished):
                    m.next = "CYCLES"
            with m.State("CYCLES"):
                m.d.comb += [reply.word.eq(cycles), sends.eq(1), restarts.eq(1)]
                m.d.sync += self.counting.eq(followed)
                m.next = "TAKE"
            with m.State("TAKE"):
                m.d.comb += counters.take.valid.eq(room)
                with m.If(room & counters.take.ready):
                    m.next = "READ_1"
            for wait in range(1, READ_LATENCY):
                with m.State(f"READ_{wait}"):
                    m.next = f"READ_{wait + 1}"
            with m.State(f"READ_{READ_LATENCY}"):
                m.d.comb += [reply.word.eq(counters.counts.operations), sends.eq(1)]
                m.next = "SPIKES"
            with m.State("SPIKES"):
                m.d.comb += [reply.word.eq(spikes), reply.last.eq(last_task), sends.eq(1)]
                m.d.sync += task.eq(task + 1)
                m.next = "TAKE"
                with m.If(last_task):
                    m.d.sync += [task.eq(0), answered.eq(answered + 1)]
                    m.next = "MASK"
