"""One engine: from a job to three weight addresses a cycle."""

from functools import reduce
from operator import and_
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw.convolution.fetcher import DECODE_LATENCY, Fetcher, Margins
from segsnn.hw.convolution.scanner import Scanner
from segsnn.hw.convolution.spike_memory import read_port
from segsnn.hw.core.messages import EngineActivity, EngineState, StepKind, job_layout, step_layout
from segsnn.hw.lib.block import Block
from segsnn.hw.lib.parts import Queue, always_ready, delayed, lookup, own_net
from segsnn.hw.limits import KERNEL, Limits
from segsnn.hw.program import BIAS_ROW, THRESHOLD_ROW, ZERO_WORD

ROOM_TO_STEP = 2  # cycles from `room` to the `step` that it allows


class Engine(Block):
    """A fetcher and a scanner for each kernel row, which meet at the end of every step.

    job, read   as `Fetcher` has them
    room        no step ends while it is low
    request     all three scanners have reached the step's end
    grant       ends the step, in the same cycle
    step        the step that has ended, a cycle after its `grant`
    addresses   a weight word to add for each kernel row; a step's last ones come with `step`
    operations  the spikes behind `addresses`, times the taps that they reach
    activity    for a profile
    """

    def __init__(self, limits: Limits) -> None:
        super().__init__(
            limits,
            job=In(stream.Signature(job_layout(limits))),
            read=Out(read_port(limits)),
            room=In(1),
            request=Out(1),
            grant=In(1),
            step=Out(always_ready(step_layout(limits))),
            addresses=Out(data.ArrayLayout(range(limits.weight_words), KERNEL)),
            operations=Out(range(KERNEL * KERNEL + 1)),
            activity=Out(EngineActivity),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.fetcher = fetcher = Fetcher(self.limits)
        wiring.connect(m, wiring.flipped(self.job), fetcher.job)
        wiring.connect(m, wiring.flipped(self.read), fetcher.read)
        scanners = [Scanner(self.limits) for _ in range(KERNEL)]
        for row, scanner in enumerate(scanners):
            m.submodules[f"scanner_{row}"] = scanner
            wiring.connect(m, fetcher.words[row], scanner.words)

        steps = Queue(m, step_layout(self.limits), 32)
        steps.push(fetcher.steps.payload, fetcher.steps.valid)
        step_room = Margins.behind(self.limits, DECODE_LATENCY).room_in(steps)
        rooms = [step_room, *(scanner.room.as_value() for scanner in scanners)]
        m.d.comb += fetcher.room.eq(reduce(and_, rooms))

        # A step is queued before any of its tokens, so it need not be waited for.
        tokens = [scanner.tokens for scanner in scanners]
        step, ended = delayed(m, steps.head), delayed(m, self.grant)
        top, middle, bottom = (token.valid & token.payload.ends_step for token in tokens)
        rested = self._rested(m, steps.head.pause, step.pause, ended)
        m.d.comb += [
            self.request.eq(own_net(m, top & middle) & own_net(m, bottom & rested)),
            steps.pop.eq(self.grant),
            self.step.payload.eq(step),
            self.step.valid.eq(ended),
        ]

        spikes = []
        parameter_kinds = {BIAS_ROW: StepKind.BIAS, THRESHOLD_ROW: StepKind.THRESHOLD}
        for row, token in enumerate(tokens):
            m.d.comb += token.ready.eq(self.grant | ~token.payload.ends_step)
            spike = delayed(m, token.valid & token.ready & token.payload.spike)
            otherwise: Any = ZERO_WORD
            if row in parameter_kinds:
                wanted = ended & (step.kind == parameter_kinds[row])
                otherwise = Mux(wanted, step.operand.parameters.word, ZERO_WORD)
            address = delayed(m, token.payload.address)
            m.d.comb += self.addresses[row].eq(Mux(spike, address, otherwise))
            spikes.append(spike)

        products = [
            rows.bit_count() * taps for taps in range(KERNEL + 1) for rows in range(2**KERNEL)
        ]
        m.d.comb += self.operations.eq(lookup(products, Cat(*spikes, step.taps)))
        self._report(m, Cat(spikes).any())
        return m

    def _rested(self, m: Module, pause: Value, ended_pause: Value, ended: Value) -> Signal:
        """Whether the last step's pause is over, and there is room for another step.

        `request` can afford no logic, so this register is worked out a cycle ahead: from `pause`
        in the cycle of the grant, from `ended_pause` in the next, and from a counter after that.
        """
        rest, rested = Signal.like(ended_pause), Signal()
        with m.If(ended):
            m.d.sync += rest.eq(ended_pause)
        with m.Elif(rest != 0):
            m.d.sync += rest.eq(rest - 1)
        resting = Mux(ended, ended_pause[1:].any(), rest > 2)
        m.d.sync += rested.eq(self.room & Mux(self.grant, pause == 0, ~resting))
        return rested

    def _report(self, m: Module, spiking: Value) -> None:
        step, ended, task = self.step.payload, self.step.valid, Signal(self.limits.task_bits)
        with m.If(ended & (step.kind == StepKind.BIAS)):
            m.d.sync += task.eq(step.operand.parameters.task)
        with m.Elif(ended & (step.kind == StepKind.DONE)):
            m.d.sync += task.eq(0)
        m.d.comb += self.activity.task.eq(task)
        with m.If(task != 0):
            waiting = Mux(ended, EngineState.SILENT, EngineState.STALLED)
            m.d.comb += self.activity.state.eq(Mux(spiking, EngineState.SPIKES, waiting))
