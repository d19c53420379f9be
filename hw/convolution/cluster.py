"""Two engines with the weights, carries and neurons that they share."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw import limits
from segsnn.hw.convolution.engine import Engine
from segsnn.hw.convolution.neurons import SPIKE_LATENCY, Neurons
from segsnn.hw.convolution.spike_memory import ReadPort
from segsnn.hw.core.messages import OPS_BITS, EngineActivity, Job, Record, StepKind
from segsnn.hw.lib.loader import Load, gather
from segsnn.hw.lib.parts import Ram, delayed, flow, kept, state
from segsnn.hw.limits import ENGINES_PER_CLUSTER, KERNEL, LANES
from segsnn.hw.program import WeightWord
from segsnn.hw.protocol import weight_target
from segsnn.hw.readout.scores import Scores

SUM_LATENCY = 4  # from an engine's addresses to the sum of their weights
CARRY_LATENCY = 3  # from a step's tap sums to the start of its neurons


def lanes_of(bits: int) -> data.ArrayLayout:
    return data.ArrayLayout(signed(bits), LANES)


class Cluster(wiring.Component):
    """Adds 2 x 3 x 3 x 32 weights a cycle, and ends one step a cycle.

    Each spike reads one word: its weights for three horizontal taps and 32 output channels.
    A step sums each tap on its own. The three sums belong to three different output columns, so
    two of them are carried to later steps, and the third completes a column.
    """

    load: In(Load)
    running: In(1)
    jobs: In(stream.Signature(Job)).array(ENGINES_PER_CLUSTER)
    pool: Out(ReadPort).array(ENGINES_PER_CLUSTER)
    room: In(1)
    records: Out(flow(Record))
    scores: Out(flow(Scores))
    activity: Out(data.ArrayLayout(EngineActivity, ENGINES_PER_CLUSTER))

    def __init__(self, *, index: int, weight_words: int) -> None:
        self._index = index
        self._weight_words = weight_words
        super().__init__()

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        first, second = engines = [Engine() for _ in range(ENGINES_PER_CLUSTER)]
        for i, engine in enumerate(engines):
            m.submodules[f"engine_{i}"] = engine
            wiring.connect(m, wiring.flipped(self.jobs[i]), engine.job)
            wiring.connect(m, wiring.flipped(self.pool[i]), engine.pool)
            m.d.comb += [engine.room.eq(self.room), self.activity[i].eq(engine.activity)]
        m.d.comb += [
            first.grant.eq(first.request),
            second.grant.eq(kept(m, second.request & ~first.request)),
        ]

        taps = self._sum_taps(m, engines, self._read_weights(m, engines))
        chosen = Signal.like(first.step.payload)
        m.d.comb += chosen.eq(Mux(second.step.valid, second.step.payload, first.step.payload))
        step = delayed(m, chosen, SUM_LATENCY)
        valid = delayed(m, first.step.valid | second.step.valid, SUM_LATENCY)
        owner = delayed(m, second.step.valid, SUM_LATENCY)

        m.submodules.neurons = neurons = Neurons(
            lanes=LANES, current_bits=limits.CURRENT_BITS, voltage_bits=limits.VOLTAGE_BITS
        )
        self._carry(m, taps, step, valid, owner, neurons)
        step, valid, owner = (delayed(m, v, 1 + CARRY_LATENCY) for v in (step, valid, owner))
        emits = valid & step.emits
        m.d.comb += [
            neurons.valid.eq(emits),
            neurons.control.eq(step.neurons),
            neurons.context.eq(owner),
            self.scores.valid.eq(delayed(m, emits & step.neurons.integrates & step.last_time, 2)),
        ]
        m.d.comb += [s.eq(v) for s, v in zip(self.scores.payload, neurons.voltages, strict=True)]

        done = delayed(m, valid & (step.kind == StepKind.DONE), SPIKE_LATENCY)
        writes = delayed(m, emits & ~step.neurons.integrates, SPIKE_LATENCY)
        owner = delayed(m, owner, SPIKE_LATENCY)
        totals = []
        for i, engine in enumerate(engines):
            total = Signal(OPS_BITS)
            lag = SUM_LATENCY + 1 + CARRY_LATENCY + SPIKE_LATENCY
            added = total + delayed(m, engine.operations, lag)
            m.d.sync += total.eq(Mux(done & (owner == i), 0, added))
            totals.append(total)
        record = state(Record)
        m.d.sync += [
            record.word.eq(Mux(done, Mux(owner, totals[1], totals[0]), neurons.spikes)),
            record.destination.eq(delayed(m, step.destination, SPIKE_LATENCY)),
            record.done.eq(done),
            record.engine.eq(owner),
        ]
        m.d.comb += [
            self.records.payload.eq(record),
            self.records.valid.eq(delayed(m, done | writes)),
        ]
        return m

    def _read_weights(self, m: Module, engines: list[Engine]) -> list[list[Any]]:
        """Each engine's word for each kernel row, from one dual-port memory a row."""
        targets = [weight_target(self._index, row) for row in range(KERNEL)]
        entry = gather(m, self.load, WeightWord, self._weight_words, targets)
        value = delayed(m, entry.value)
        words: list[list[Any]] = [[], []]
        for row, loading in enumerate(entry.write):
            ram = Ram(m, WeightWord, self._weight_words, block=f"weights_{row}")
            shared = delayed(m, Mux(loading, entry.index, engines[0].addresses[row]))
            ram.write(shared, value, delayed(m, loading))
            words[0].append(ram.read(shared))
            words[1].append(ram.read(delayed(m, engines[1].addresses[row])))
        return words

    def _sum_taps(
        self, m: Module, engines: list[Engine], words: list[list[Any]]
    ) -> list[list[Any]]:
        """The sums, by tap and lane, of whichever step ended SUM_LATENCY + 1 cycles ago."""
        second = delayed(m, engines[1].step.valid, SUM_LATENCY)
        # Between regions the sums are held at zero: loading weights makes the ports read junk.
        stopped = delayed(m, ~self.running)
        clears = [
            delayed(m, delayed(m, engine.step.valid, SUM_LATENCY - 1) | stopped)
            for engine in engines
        ]
        taps: list[list[Any]] = [[] for _ in range(KERNEL)]
        for lane in range(LANES):
            for tap in range(KERNEL):
                sums = []
                for rows, clear in zip(words, clears, strict=True):
                    top, middle, bottom = (word[lane][tap] for word in rows)
                    so_far = state(signed(limits.TAP_BITS))
                    total = so_far + delayed(m, top + middle + bottom)
                    m.d.sync += so_far.eq(Mux(clear, 0, total))
                    sums.append(total)
                taps[tap].append(delayed(m, Mux(second, sums[1], sums[0]), shape=so_far.shape()))
        return taps

    def _carry(
        self, m: Module, taps: list[list[Any]], step: Any, valid: Any, owner: Any, neurons: Neurons
    ) -> None:
        """Join the taps of three columns and the bias. `step` is a cycle ahead of `taps`."""

        def arrives(kind: StepKind) -> Any:
            return delayed(m, valid & (step.kind == kind))

        # The engines fill the carries from opposite halves; a deep task runs alone.
        slot = delayed(m, step.carry ^ (owner * (limits.CARRY_DEPTH // 2)), shape=4)
        is_column, left_edge = arrives(StepKind.COLUMN), delayed(m, step.left_edge)
        owner = delayed(m, owner)
        left, centre, right = taps

        parameter = Cat(tap[lane][: limits.WEIGHT_BITS] for lane in range(LANES) for tap in taps)
        biases, thresholds = (
            Ram(m, lanes_of(limits.PARAMETER_BITS), ENGINES_PER_CLUSTER) for _ in range(2)
        )
        biases.write(owner, parameter, arrives(StepKind.BIAS))
        thresholds.write(owner, parameter, arrives(StepKind.THRESHOLD))
        bias, threshold = biases.read(owner), thresholds.read(delayed(m, owner, CARRY_LATENCY + 1))

        one_tap = Ram(m, lanes_of(limits.TAP_BITS), limits.CARRY_DEPTH)
        one_tap.write(slot, Cat(left), is_column)
        partial = [
            delayed(m, delayed(m, Mux(left_edge, 0, carried)) + delayed(m, own))
            for carried, own in zip(one_tap.read(slot), centre, strict=True)
        ]
        two_taps = Ram(m, lanes_of(limits.TAP_BITS + 1), limits.CARRY_DEPTH)
        slot = delayed(m, slot, 2)
        two_taps.write(slot, Cat(partial), delayed(m, is_column, 2))
        for lane, carried in enumerate(two_taps.read(slot)):
            biased = delayed(m, delayed(m, right[lane]) + delayed(m, bias[lane]), 2)
            m.d.comb += [
                neurons.currents[lane].eq(delayed(m, biased + delayed(m, carried))),
                neurons.thresholds[lane].eq(delayed(m, threshold[lane])),
            ]
