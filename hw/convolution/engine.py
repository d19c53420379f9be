"""One engine: from a job to three weight addresses a cycle."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw.convolution.fetcher import Fetcher
from segsnn.hw.convolution.scanner import LINE_AND_CONTROL, Scanner, Token
from segsnn.hw.convolution.spike_memory import ReadPort
from segsnn.hw.core.messages import EngineActivity, EngineState, Job, Step, StepKind
from segsnn.hw.lib.parts import Queue, delayed, flow, kept, lookup
from segsnn.hw.limits import KERNEL
from segsnn.hw.program import BIAS_ROW, TASK_BITS, THRESHOLD_ROW, ZERO_WORD

ADDRESS_BITS = Token.as_shape()["address"].width


class Engine(wiring.Component):
    """A fetcher and a scanner for each kernel row, which meet at the end of every step.

    The engine raises `request` when all three have reached it, and the step ends in the cycle
    of the `grant`. `step`, `addresses` and `operations` (spikes x taps) follow a cycle later.
    No step ends while `room` is low.
    """

    job: In(stream.Signature(Job))
    pool: Out(ReadPort)
    room: In(1)
    request: Out(1)
    grant: In(1)
    step: Out(flow(Step))
    addresses: Out(data.ArrayLayout(ADDRESS_BITS, KERNEL))
    operations: Out(4)
    activity: Out(EngineActivity)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.fetcher = fetcher = Fetcher()
        wiring.connect(m, wiring.flipped(self.job), fetcher.job)
        wiring.connect(m, wiring.flipped(self.pool), fetcher.pool)
        scanners = [Scanner() for _ in range(KERNEL)]
        for row, scanner in enumerate(scanners):
            m.submodules[f"scanner_{row}"] = scanner
            wiring.connect(m, fetcher.words[row], scanner.words)

        steps = Queue(m, Step, 32)
        steps.push(fetcher.steps.payload, fetcher.steps.valid)
        step_room = steps.has_room(LINE_AND_CONTROL + 4)
        m.d.comb += [
            fetcher.room.eq(Cat(step_room, *(s.room for s in scanners)).all()),
            fetcher.room_for_two.eq(Cat(step_room, *(s.room_for_two for s in scanners)).all()),
        ]

        tokens = [scanner.tokens for scanner in scanners]
        rested = Signal()
        # A step is queued long before its tokens, so it need not be waited for.
        top, middle, bottom = (token.valid & token.payload.ends_step for token in tokens)
        m.d.comb += [
            self.request.eq(kept(m, top & middle) & kept(m, bottom & rested)),
            steps.pop.eq(self.grant),
        ]
        step, ended = delayed(m, steps.head), delayed(m, self.grant)
        m.d.comb += [self.step.payload.eq(step), self.step.valid.eq(ended)]

        rest = Signal.like(step.pause)
        with m.If(ended):
            m.d.sync += rest.eq(step.pause)
        with m.Elif(rest != 0):
            m.d.sync += rest.eq(rest - 1)
        resting = Mux(ended, step.pause[1:].any(), rest > 2)
        m.d.sync += rested.eq(self.room & Mux(self.grant, steps.head.pause == 0, ~resting))

        spikes = []
        parameters = {BIAS_ROW: StepKind.BIAS, THRESHOLD_ROW: StepKind.THRESHOLD}
        for row, token in enumerate(tokens):
            m.d.comb += token.ready.eq(self.grant | ~token.payload.ends_step)
            spike = delayed(m, token.valid & token.ready & token.payload.spike)
            otherwise: Any = ZERO_WORD
            if row in parameters:
                wanted = ended & (step.kind == parameters[row])
                otherwise = Mux(wanted, step.destination.ticket.task, ZERO_WORD)
            address = delayed(m, token.payload.address)
            m.d.comb += self.addresses[row].eq(Mux(spike, address, otherwise))
            spikes.append(spike)

        products = [(n % 8).bit_count() * (n // 8) for n in range(32)]
        m.d.comb += self.operations.eq(lookup(products, Cat(*spikes, step.taps)))
        self._report(m, Cat(spikes).any())
        return m

    def _report(self, m: Module, spiking: Value) -> None:
        step, ended, task = self.step.payload, self.step.valid, Signal(TASK_BITS)
        with m.If(ended & (step.kind == StepKind.BIAS)):
            m.d.sync += task.eq(step.destination.ticket.task)
        with m.Elif(ended & (step.kind == StepKind.DONE)):
            m.d.sync += task.eq(0)
        m.d.comb += self.activity.task.eq(task)
        with m.If(task != 0):
            waiting = Mux(ended, EngineState.SILENT, EngineState.STALLED)
            m.d.comb += self.activity.state.eq(Mux(spiking, EngineState.SPIKES, waiting))
