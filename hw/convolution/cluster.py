"""One or two engines, with the weights, carries and neurons that they share."""

from typing import Any, NamedTuple

from amaranth import Cat, Const, Module, Mux, Signal, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw.convolution.engine import ROOM_TO_STEP, Engine
from segsnn.hw.convolution.neurons import CURRENT_CYCLE, SPIKE_LATENCY, VOLTAGE_CYCLE, Neurons
from segsnn.hw.convolution.spike_memory import read_port
from segsnn.hw.core.messages import (
    EngineActivity,
    StepKind,
    job_layout,
    most_job_operations,
    record_layout,
)
from segsnn.hw.lib.block import Block
from segsnn.hw.lib.loader import Load, gather
from segsnn.hw.lib.parts import (
    BLOCK_RAM_LATENCY,
    ContextStore,
    Ram,
    always_ready,
    delayed,
    own_net,
    register,
)
from segsnn.hw.limits import (
    CARRY_DEPTH,
    CURRENT_BITS,
    KERNEL,
    PARAMETER_BITS,
    SWEEP_NEURONS,
    TAP_BITS,
    WEIGHT_BITS,
    Limits,
)
from segsnn.hw.program import weight_word_layout
from segsnn.hw.protocol import weight_target
from segsnn.hw.readout.scores import scores_layout

# A step's way, in cycles after its engine gives it with its last addresses.
WEIGHTS_CYCLE = 1 + BLOCK_RAM_LATENCY  # the last weight words are read
TOTALS_CYCLE = WEIGHTS_CYCLE + 1  # their three rows are added, and join the step's earlier ones
TAPS_CYCLE = TOTALS_CYCLE + 1  # the three tap sums are registered
CARRY_LATENCY = 4  # from there to the currents
NEURONS_CYCLE = TAPS_CYCLE + CARRY_LATENCY - CURRENT_CYCLE
SPIKES_CYCLE = NEURONS_CYCLE + SPIKE_LATENCY
ROOM_TO_RECORD = ROOM_TO_STEP + SPIKES_CYCLE + 1


class _Stage(NamedTuple):
    """The step that is at one place of the pipeline, and the engine that it came from."""

    step: Any
    valid: Any
    engine: Any

    def after(self, m: Module, cycles: int) -> "_Stage":
        return _Stage(*(delayed(m, value, cycles) for value in self))

    def holds(self, kind: StepKind) -> Any:
        return self.valid & (self.step.kind == kind)


class Cluster(Block):
    """Adds 3 x 3 x lanes weights a cycle for each engine, and ends one step a cycle.

    Each spike reads one word: its weights for three horizontal taps and every lane. A step sums
    each tap on its own. The three sums belong to three different output columns, so two of them
    are carried to later steps, and the third completes a column.

    load         fills the weight memories of cluster `index`
    running      low between regions
    jobs, reads  each engine's
    room         for records; the last comes ROOM_TO_RECORD cycles after it was high
    records      each output's spikes, and then each job's ticket with its operations
    scores       a read-out's voltages after the last time step
    activity     each engine's
    """

    def __init__(self, limits: Limits, index: int) -> None:
        self._index, engines = index, limits.engines_per_cluster
        super().__init__(
            limits,
            load=In(Load),
            running=In(1),
            jobs=In(stream.Signature(job_layout(limits))).array(engines),
            reads=Out(read_port(limits)).array(engines),
            room=In(1),
            records=Out(always_ready(record_layout(limits))),
            scores=Out(always_ready(scores_layout(limits))),
            activity=Out(data.ArrayLayout(EngineActivity, engines)),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        engines = [Engine(self.limits) for _ in self.jobs]
        for index, engine in enumerate(engines):
            m.submodules[f"engine_{index}"] = engine
            wiring.connect(m, wiring.flipped(self.jobs[index]), engine.job)
            wiring.connect(m, wiring.flipped(self.reads[index]), engine.read)
            m.d.comb += [engine.room.eq(self.room), self.activity[index].eq(engine.activity)]
        at_totals = self._arbitrate(m, engines).after(m, TOTALS_CYCLE)
        taps = self._sum_taps(m, engines, self._read_weights(m, engines), at_totals.engine)

        m.submodules.neurons = neurons = Neurons(
            lanes=self.limits.lanes,
            contexts=SWEEP_NEURONS if self.limits.spike_input else len(engines),
            current_bits=CURRENT_BITS,
            voltage_bits=self.limits.voltage_bits,
            subtracts=bool(self.limits.spike_input),
            fraction_bits=self.limits.fraction_bits,
        )
        self._carry(m, taps, at_totals, neurons)

        before_neurons = at_totals.after(m, NEURONS_CYCLE - TOTALS_CYCLE - 1)
        at_neurons = before_neurons.after(m, 1)
        # The engines fill the voltages from opposite ends.
        from_the_top = before_neurons.engine.replicate(len(neurons.context))
        emits, control = at_neurons.valid & at_neurons.step.emits, at_neurons.step.neurons
        scores = emits & control.integrates & at_neurons.step.last_time
        m.d.comb += [
            neurons.valid.eq(emits),
            neurons.control.eq(control),
            neurons.context.eq(before_neurons.step.neuron ^ from_the_top),
            self.scores.valid.eq(delayed(m, scores, VOLTAGE_CYCLE)),
        ]
        for score, voltage in zip(self.scores.payload, neurons.voltages, strict=True):
            m.d.comb += score.eq(voltage)
        self._record(m, engines, at_neurons, neurons)
        return m

    def _arbitrate(self, m: Module, engines: list[Engine]) -> _Stage:
        """Let one step end in each cycle, the first engine's if both ask."""
        first, *others = engines
        m.d.comb += first.grant.eq(first.request)
        if not others:
            return _Stage(first.step.payload, first.step.valid, Const(0))
        (second,) = others
        chosen = Signal.like(first.step.payload)
        m.d.comb += [
            second.grant.eq(own_net(m, second.request & ~first.request)),
            chosen.eq(Mux(second.step.valid, second.step.payload, first.step.payload)),
        ]
        return _Stage(chosen, first.step.valid | second.step.valid, second.step.valid)

    def _read_weights(self, m: Module, engines: list[Engine]) -> list[list[Any]]:
        """Each engine's word for each kernel row in WEIGHTS_CYCLE, from one memory a row."""
        layout, depth = weight_word_layout(self.limits), self.limits.weight_words
        targets = [weight_target(self._index, row) for row in range(KERNEL)]
        entry = gather(m, self.load, layout, depth, targets)
        loaded_word = delayed(m, entry.value)
        by_row = []
        for row, loading in enumerate(entry.write):
            ram = Ram(m, layout, depth, block=f"weights_{row}")
            first, *others = (engine.addresses[row] for engine in engines)
            addresses = [delayed(m, address) for address in (first, *others)]
            write_address = delayed(m, entry.index)
            if others:  # a block RAM has two ports, so loading borrows the first engine's
                addresses[0] = write_address = delayed(m, Mux(loading, entry.index, first))
            ram.write(write_address, loaded_word, delayed(m, loading))
            by_row.append([ram.read(address) for address in addresses])
        return [list(rows) for rows in zip(*by_row, strict=True)]

    def _sum_taps(
        self, m: Module, engines: list[Engine], words: list[list[Any]], ending_engine: Any
    ) -> list[list[Any]]:
        """A step's sums in TAPS_CYCLE, by tap and lane. `ending_engine` is in TOTALS_CYCLE."""
        # Between regions the sums are held at zero: loading weights makes the ports read junk.
        stopped = delayed(m, ~self.running)
        clears = [
            delayed(m, delayed(m, engine.step.valid, TOTALS_CYCLE - 1) | stopped)
            for engine in engines
        ]

        def tap_sum(lane: int, tap: int) -> Any:
            totals = []
            for rows, clear in zip(words, clears, strict=True):
                top, middle, bottom = (word[lane][tap] for word in rows)
                so_far = register(signed(TAP_BITS))
                totals.append(so_far + delayed(m, top + middle + bottom))
                m.d.sync += so_far.eq(Mux(clear, 0, totals[-1]))
            return delayed(m, _of_engine(ending_engine, totals), shape=signed(TAP_BITS))

        return [[tap_sum(lane, tap) for lane in range(self.limits.lanes)] for tap in range(KERNEL)]

    def _carry(self, m: Module, taps: list[list[Any]], at_totals: _Stage, neurons: Neurons) -> None:
        """Join the taps of three columns and the bias, CARRY_LATENCY cycles after `taps`."""
        lanes, contexts = self.limits.lanes, self.limits.engines_per_cluster
        left, centre, right = taps

        def by_lane(bits: int) -> data.ArrayLayout:
            return data.ArrayLayout(signed(bits), lanes)

        # In TAPS_CYCLE. The engines fill the carries from opposite halves; a deep task runs alone.
        opposite = at_totals.step.carry ^ (at_totals.engine * (CARRY_DEPTH // 2))
        place = delayed(m, opposite, shape=range(CARRY_DEPTH))
        engine, left_edge = delayed(m, at_totals.engine), delayed(m, at_totals.step.left_edge)
        is_bias, is_threshold, is_column = (
            delayed(m, at_totals.holds(kind))
            for kind in (StepKind.BIAS, StepKind.THRESHOLD, StepKind.COLUMN)
        )

        # A bias or threshold comes the way of the weights, a third of it as each tap.
        parameter = Cat(tap[lane][:WEIGHT_BITS] for lane in range(lanes) for tap in taps)
        fraction_bits = self.limits.fraction_bits
        biases = ContextStore(m, by_lane(fraction_bits + PARAMETER_BITS), contexts)
        thresholds = ContextStore(m, by_lane(PARAMETER_BITS), contexts)
        fine, unbiased = delayed(m, at_totals.step.fine_bias), delayed(m, at_totals.step.unbiased)
        given = (parameter.word_select(lane, PARAMETER_BITS) for lane in range(lanes))
        biases.write(engine, Cat(_with_fraction(b, fine, fraction_bits) for b in given), is_bias)
        thresholds.write(engine, parameter, is_threshold)
        bias, threshold = biases.read(engine), thresholds.read(delayed(m, engine, CARRY_LATENCY))

        # The left tap waits for the next column's centre tap.
        one_tap = Ram(m, by_lane(TAP_BITS), CARRY_DEPTH)
        one_tap.write(place, Cat(left), is_column)
        left_and_centre = [
            delayed(m, delayed(m, Mux(left_edge, 0, carried)) + delayed(m, own))
            for carried, own in zip(one_tap.read(place), centre, strict=True)
        ]

        # Two cycles later, their sum starts to wait for the right tap of the column after that.
        two_taps, later_place = Ram(m, by_lane(TAP_BITS + 1), CARRY_DEPTH), delayed(m, place, 2)
        two_taps.write(later_place, Cat(left_and_centre), delayed(m, is_column, 2))
        for lane, carried in enumerate(two_taps.read(later_place)):
            own_bias = delayed(m, Mux(unbiased, 0, bias[lane]))
            fraction, whole = own_bias[:fraction_bits], own_bias[fraction_bits:].as_signed()
            right_and_bias = delayed(m, delayed(m, right[lane]) + whole, 2)
            current = Cat(delayed(m, fraction, 2), right_and_bias + delayed(m, carried))
            m.d.comb += [
                neurons.currents[lane].eq(delayed(m, current)),
                neurons.thresholds[lane].eq(delayed(m, threshold[lane])),
            ]

    def _record(
        self, m: Module, engines: list[Engine], at_neurons: _Stage, neurons: Neurons
    ) -> None:
        """Send an output's spikes, or at a job's end its operations."""
        step = at_neurons.step
        done = delayed(m, at_neurons.holds(StepKind.DONE), SPIKE_LATENCY)
        fires = delayed(m, neurons.valid & ~step.neurons.integrates, SPIKE_LATENCY)
        sender = delayed(m, at_neurons.engine, SPIKE_LATENCY)
        operations = [Signal(range(most_job_operations(self.limits) + 1)) for _ in engines]
        for index, (engine, total) in enumerate(zip(engines, operations, strict=True)):
            added = total + delayed(m, engine.operations, SPIKES_CYCLE)
            m.d.sync += total.eq(Mux(done & (sender == index), 0, added))

        record = register(record_layout(self.limits))
        m.d.sync += [
            record.word.eq(Mux(done, _of_engine(sender, operations), neurons.spikes)),
            record.destination.eq(delayed(m, step.operand.destination, SPIKE_LATENCY)),
            record.done.eq(done),
            record.engine.eq(sender),
        ]
        m.d.comb += [
            self.records.payload.eq(record),
            self.records.valid.eq(delayed(m, done | fires)),
        ]


def _with_fraction(bias: Any, fine: Any, bits: int) -> Any:
    """A fine bias comes with its fraction in place of its top bits, so that few need to move."""
    if not bits:
        return bias
    whole, fraction = bias[:-bits], bias[-bits:]
    return Cat(Mux(fine, fraction, 0), whole, Mux(fine, whole[-1].replicate(bits), fraction))


def _of_engine(engine: Any, values: list[Any]) -> Any:
    return Mux(engine, values[1], values[0]) if len(values) > 1 else values[0]
