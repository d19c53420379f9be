"""Walks a job's input rows, and says what each word and each column is for."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream
from amaranth.lib.wiring import In, Out

from segsnn.hw.convolution.spike_memory import advance, read_latency, read_port
from segsnn.hw.core.messages import StepKind, address_layout, job_layout, step_layout
from segsnn.hw.lib.block import Block
from segsnn.hw.lib.parts import ROOM_LATENCY, Queue, always_ready, count_round, delayed, register
from segsnn.hw.limits import CARRY_DEPTH, KERNEL, MAX_SLOTS, MAX_TIME_STEPS, Limits
from segsnn.hw.program import COLUMN_BITS, DECAY_PHASE_BITS, NEURON_PAUSE

DECODE_LATENCY = 2  # from a word's turn in the walk to its step, and to its tag
CONTROL_STEPS = 3  # DONE, BIAS and THRESHOLD, which follow a job's last word without asking


def word_layout(limits: Limits) -> data.StructLayout:
    return data.StructLayout(
        {
            "spikes": limits.lanes,
            "block": range(limits.weight_blocks),
            "wanted": 1,  # else `spikes` is to be read as silence
            "ends_step": 1,
        }
    )


@dataclass(frozen=True)
class Margins:
    """The free entries that a queue behind the fetcher needs, before another line is started.

    That line and the control steps after it must fit, and so must whatever is still on its way.
    Less is on its way if the fetcher has just sat a line out.
    """

    after_a_line: int
    after_a_rest: int

    ROOM = data.StructLayout({"after_a_line": 1, "after_a_rest": 1})

    @classmethod
    def behind(cls, limits: Limits, latency: int) -> Self:
        """For a queue that gets an entry up to `latency` cycles after a word's turn."""
        to_come, on_its_way = limits.banks + CONTROL_STEPS, latency + ROOM_LATENCY
        still_on_its_way = min(max(on_its_way - limits.banks, 0) + CONTROL_STEPS, on_its_way)
        return cls(to_come + on_its_way, to_come + still_on_its_way)

    @classmethod
    def for_words(cls, limits: Limits, latency: int) -> Self:
        """For a queue `latency` cycles behind the last scanner's words. One more may be held."""
        return cls.behind(limits, read_latency(limits) + KERNEL - 1 + latency + 1)

    def room_in(self, queue: Queue) -> Value:
        return Cat(queue.has_room(self.after_a_line), queue.has_room(self.after_a_rest))


class _Walk(NamedTuple):
    """Where the fetcher is in its job. It reads a word, sends a control step, or waits."""

    reading: Signal
    control: Signal
    kind: Any
    column: Signal
    sweep: Signal
    time: Signal
    slot: Signal
    group: Signal


class _Outputs(NamedTuple):
    """Whether a neuron is centred at the left of the walk's column, on it, or at its right."""

    left: Any
    under: Any
    right: Any


class Fetcher(Block):
    """Reads a job's three rows from the spike memory, a line at a time while there is room.

    An image's time steps loop inside each column. With spike input a row is swept once for each
    time step instead, so that a neuron's steps lie far apart and need no pause between them.

    job    taken as soon as the last one's last word is asked for, so the queues behind the
           fetcher hide the gap between jobs
    read   the engine's port of the spike memory
    room   whether all queues behind it can take a line, by their `Margins`
    words  for each scanner, as they come from `read`, with a silent one for each control step
    steps  DECODE_LATENCY cycles after a step's first word is asked for, and so before that word
    """

    def __init__(self, limits: Limits) -> None:
        super().__init__(
            limits,
            job=In(stream.Signature(job_layout(limits))),
            read=Out(read_port(limits)),
            room=In(Margins.ROOM),
            words=Out(always_ready(word_layout(limits))).array(KERNEL),
            steps=Out(always_ready(step_layout(limits))),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        job = register(job_layout(self.limits))
        walk = self._walk(m, job)
        # One cycle after the walk.
        is_column, outputs = delayed(m, walk.reading), self._outputs(m, job, walk)
        self._tag_words(m, job, walk, is_column, outputs.under)
        self._describe_steps(m, job, walk, is_column, outputs)
        return m

    def _outputs(self, m: Module, job: Any, walk: _Walk) -> _Outputs:
        """One cycle after the walk."""
        geometry, column, first = job.geometry, walk.column, job.options.first_column
        end = delayed(m, geometry.columns - job.options.cropped, shape=COLUMN_BITS)
        left = column >= geometry.dilation
        under, right = Const(1), column < delayed(m, end - geometry.dilation)
        if self.limits.spike_input:
            after_first = column >= delayed(m, first + geometry.dilation)
            left = after_first & (column < delayed(m, end + geometry.dilation))
            under = (column >= first) & (column < end)
        between = delayed(m, geometry.strided & (column[0] ^ first.any()))
        sideways = ~geometry.strided | between
        return _Outputs(
            delayed(m, left) & sideways, delayed(m, under) & ~between, delayed(m, right) & sideways
        )

    def _walk(self, m: Module, job: Any) -> _Walk:
        geometry = job.geometry
        slot, group = register(range(MAX_SLOTS)), register(range(MAX_SLOTS))
        column, time = register(COLUMN_BITS), register(range(MAX_TIME_STEPS))
        # The row runs `dilation` silent columns past its end, to flush the carries.
        last_column = delayed(m, geometry.columns + geometry.dilation - 1, shape=COLUMN_BITS)
        last_slot, last_time = slot == geometry.last_slot, time == geometry.last_time
        sweep = register(job.options.last_sweep.shape())
        # A sweep has two columns or more, which leaves time for this register.
        sweeps_again = delayed(m, sweep != job.options.last_sweep)

        reading, just_read = Signal(), Signal()
        kind, control = Signal(StepKind), Signal()
        m.d.comb += [self.read.lines.eq(job.lines), kind.eq(StepKind.COLUMN)]
        with m.If(self.read.turn):
            m.d.sync += just_read.eq(0)

        with m.FSM():
            with m.State("IDLE"):
                m.d.comb += self.job.ready.eq(1)
                m.d.sync += job.eq(self.job.payload)
                m.d.sync += Cat(slot, group, time, column, sweep).eq(0)
                with m.If(self.job.valid):
                    m.next = "BIAS"
            with m.State("BIAS"):
                m.d.comb += [kind.eq(StepKind.BIAS), control.eq(1)]
                m.next = "THRESHOLD"
            with m.State("THRESHOLD"):
                m.d.comb += [kind.eq(StepKind.THRESHOLD), control.eq(1)]
                m.next = "COLUMNS"
            with m.State("COLUMNS"):
                with m.If(self.read.turn):
                    fits = Mux(just_read, self.room.after_a_line, self.room.after_a_rest)
                    m.d.sync += [reading.eq(fits), just_read.eq(fits)]
                    with m.If(reading):
                        m.d.sync += [line.eq(line + 1) for line in job.lines]
                with m.If(reading):
                    count_round(m, slot, geometry.last_slot)
                    count_round(m, group, geometry.last_group)
                    with m.If(last_slot):
                        count_round(m, time, geometry.last_time)
                    with m.If(last_slot & last_time):
                        m.d.sync += column.eq(column + 1)
                        with m.If(column == last_column):
                            with m.If(sweeps_again):
                                m.d.sync += [column.eq(0), sweep.eq(sweep + 1)]
                            with m.Else():
                                m.d.sync += reading.eq(0)
                                m.next = "DONE"
            with m.State("DONE"):
                m.d.comb += [kind.eq(StepKind.DONE), control.eq(1)]
                m.next = "IDLE"
        return _Walk(reading, control, kind, column, sweep, time, slot, group)

    def _tag_words(self, m: Module, job: Any, walk: _Walk, is_column: Any, centred: Any) -> None:
        """Tell each scanner what its word is, when the word arrives."""
        geometry = job.geometry
        inside = delayed(m, walk.column < geometry.columns)
        in_mask = delayed(m, Cat(mask.bit_select(walk.slot, 1) for mask in job.slot_masks))
        ends_step = delayed(m, walk.control | (walk.reading & (walk.slot == geometry.last_slot)))
        block = delayed(m, geometry.block + walk.group, shape=geometry.block.shape())
        matters = is_column & inside & (centred | ~geometry.pointwise)

        tag = register(
            data.StructLayout(
                {"block": block.shape(), "wanted": KERNEL, "ends_step": 1, "valid": 1}
            )
        )
        m.d.sync += [
            tag.block.eq(block),
            tag.wanted.eq(Mux(matters, in_mask, 0)),
            tag.ends_step.eq(ends_step),
            tag.valid.eq(is_column | ends_step),
        ]
        first_tag = delayed(m, tag, read_latency(self.limits) - DECODE_LATENCY)
        for scanner, word in enumerate(self.words):
            own_tag = delayed(m, first_tag, scanner)
            m.d.comb += [
                word.payload.spikes.eq(self.read.words[scanner]),
                word.payload.block.eq(own_tag.block),
                word.payload.wanted.eq(own_tag.wanted[scanner]),
                word.payload.ends_step.eq(own_tag.ends_step),
                word.valid.eq(own_tag.valid),
            ]

    def _describe_steps(
        self, m: Module, job: Any, walk: _Walk, is_column: Any, outputs: _Outputs
    ) -> None:
        """Send each step with its first word: the engine counts that word's spikes by its taps."""
        geometry, options = job.geometry, job.options
        begins_step = delayed(m, walk.control | (walk.reading & (walk.slot == 0)))
        kind = delayed(m, walk.kind)
        begins_column = delayed(m, walk.reading & (walk.slot == 0))
        left_edge = delayed(m, walk.column < geometry.dilation)
        first_time = delayed(m, Cat(walk.time, walk.sweep) == 0)
        emits = is_column & outputs.left

        # The first column emits nothing, so in a later sweep it can pass the ring's spare column.
        address, carry = register(address_layout(self.limits)), register(range(CARRY_DEPTH))
        move, skips = geometry, Const(0)
        if self.limits.spike_input:
            move = register(options.spare_column.shape())
            plain = Cat(geometry.step_lines, geometry.step_banks)
            m.d.sync += move.eq(Mux(walk.column == 0, options.spare_column, plain))
            skips = delayed(m, (walk.column == 0) & (walk.sweep != 0))
        with m.If(kind == StepKind.BIAS):
            m.d.sync += [address.line.eq(job.out_line), address.bank.eq(geometry.first_bank)]
            m.d.sync += carry.eq(0)
        with m.Elif(begins_column):
            count_round(m, carry, geometry.last_carry)
            with m.If(outputs.left | skips):
                advance(m, self.limits, address, move)

        sides = Mux(geometry.pointwise, 0, Cat(outputs.left, outputs.right))
        last_time = (walk.time == geometry.last_time) & (walk.sweep == options.last_sweep)
        is_done = kind == StepKind.DONE
        parameters = Cat(job.ticket.task, geometry.parameter_word)
        step = register(step_layout(self.limits))
        m.d.sync += [
            step.kind.eq(kind),
            step.operand.eq(Mux(is_column, address, Mux(is_done, job.ticket, parameters))),
            step.neurons.first_time.eq(first_time),
            step.neurons.leak_shift.eq(geometry.leak_shift),
            step.neurons.integrates.eq(geometry.readout),
            step.emits.eq(emits),
            step.last_time.eq(delayed(m, last_time)),
            step.left_edge.eq(left_edge),
            step.carry.eq(carry),
            step.taps.eq(outputs.under + sides[0] + sides[1]),
            # The rest after DONE keeps the next job's thresholds from this job's last column.
            step.pause.eq(Mux(is_column, geometry.pause, Mux(is_done, NEURON_PAUSE, 0))),
        ]
        m.d.comb += [self.steps.payload.eq(step), self.steps.valid.eq(delayed(m, begins_step))]
        if not self.limits.spike_input:
            return

        # A decay is added up over the time steps, and what passes the phase is this step's level.
        neuron, total = register(step.neuron.shape()), register(options.decay.shape())
        phase = Mux(first_time, 2 ** (DECAY_PHASE_BITS - 1), total[:DECAY_PHASE_BITS])
        with m.If(begins_column & (left_edge | ~options.sweeps)):
            m.d.sync += [neuron.eq(0), total.eq(phase + options.decay)]
        with m.Elif(begins_column & outputs.left):
            m.d.sync += neuron.eq(neuron + 1)
        m.d.sync += [
            step.neuron.eq(neuron),
            step.neurons.subtracts.eq(options.subtracts),
            step.fine_bias.eq(options.fine_bias),
            step.unbiased.eq(options.bias_once & ~first_time),
        ]
        m.d.comb += self.steps.payload.neurons.decay_level.eq(total[DECAY_PHASE_BITS:])
