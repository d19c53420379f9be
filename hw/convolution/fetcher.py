"""Walks a job's input rows, and says what each word and each column is for."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw.convolution.scanner import Word
from segsnn.hw.convolution.spike_memory import READ_LATENCY, ReadPort, advance
from segsnn.hw.core.messages import Job, PoolAddress, Step, StepKind
from segsnn.hw.lib.parts import count_round, delayed, flow, state
from segsnn.hw.limits import KERNEL
from segsnn.hw.program import BLOCK_BITS, COLUMN_BITS, NEURON_PAUSE


class Tag(data.Struct):
    block: BLOCK_BITS
    wanted: KERNEL
    ends_step: 1
    valid: 1


class Fetcher(wiring.Component):
    """Reads a job's three rows from the pool, a line at a time while there is room.

    It takes the next job as soon as it has asked for this one's last word, so the queues behind
    it hide the gap between jobs. `room` is for one line and three more steps, and
    `room_for_two` for a line that is still on its way as well.
    """

    job: In(stream.Signature(Job))
    pool: Out(ReadPort)
    room: In(1)
    room_for_two: In(1)
    words: Out(flow(Word)).array(KERNEL)
    steps: Out(flow(Step))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        job = state(Job)
        shape = job.geometry
        slot, group, time = state(4), state(4), state(2)
        column = state(COLUMN_BITS)
        last_column = delayed(m, shape.columns + shape.dilation - 1, shape=COLUMN_BITS)
        ends_column = slot == shape.last_slot
        last_time = time == shape.last_time

        reading, just_read = Signal(), Signal()
        kind, control = Signal(StepKind), Signal()
        m.d.comb += [self.pool.lines.eq(job.lines), kind.eq(StepKind.COLUMN)]
        with m.If(self.pool.turn):
            m.d.sync += just_read.eq(0)

        with m.FSM():
            with m.State("IDLE"):
                m.d.comb += self.job.ready.eq(1)
                m.d.sync += job.eq(self.job.payload)
                m.d.sync += Cat(slot, group, time, column).eq(0)
                with m.If(self.job.valid):
                    m.next = "BIAS"
            with m.State("BIAS"):
                m.d.comb += [kind.eq(StepKind.BIAS), control.eq(1)]
                m.next = "THRESHOLD"
            with m.State("THRESHOLD"):
                m.d.comb += [kind.eq(StepKind.THRESHOLD), control.eq(1)]
                m.next = "COLUMNS"
            with m.State("COLUMNS"):
                with m.If(self.pool.turn):
                    fits = Mux(just_read, self.room_for_two, self.room)
                    m.d.sync += [reading.eq(fits), just_read.eq(fits)]
                    with m.If(reading):
                        m.d.sync += [line.eq(line + 1) for line in job.lines]
                with m.If(reading):
                    count_round(m, slot, shape.last_slot)
                    count_round(m, group, shape.last_group)
                    with m.If(ends_column):
                        count_round(m, time, shape.last_time)
                    with m.If(ends_column & last_time):
                        m.d.sync += column.eq(column + 1)
                        with m.If(column == last_column):
                            m.d.sync += reading.eq(0)
                            m.next = "DONE"
            with m.State("DONE"):
                m.d.comb += [kind.eq(StepKind.DONE), control.eq(1)]
                m.next = "IDLE"

        # The row runs `dilation` silent columns past its end, to flush the carries.
        inside = delayed(m, column < shape.columns)
        has_left = delayed(m, column >= shape.dilation)
        has_right = delayed(m, column < delayed(m, shape.columns - shape.dilation))
        odd = delayed(m, column[0])
        centred = ~(shape.strided & odd)
        sideways = ~shape.strided | odd
        in_mask = delayed(m, Cat(mask.bit_select(slot, 1) for mask in job.slot_masks))
        ends_step = delayed(m, control | (reading & ends_column))
        is_column = delayed(m, reading)

        tag = state(Tag)
        m.d.sync += [
            tag.block.eq(delayed(m, shape.block + group)),
            tag.wanted.eq(Mux(is_column & inside & (centred | ~shape.pointwise), in_mask, 0)),
            tag.ends_step.eq(ends_step),
            tag.valid.eq(is_column | ends_step),
        ]
        tag = delayed(m, tag, READ_LATENCY - 2)
        for row, word in enumerate(self.words):
            m.d.comb += [
                word.payload.spikes.eq(self.pool.words[row]),
                word.payload.block.eq(tag.block),
                word.payload.wanted.eq(tag.wanted[row]),
                word.payload.ends_step.eq(tag.ends_step),
                word.valid.eq(tag.valid),
            ]
            tag = delayed(m, tag)

        address, carry = state(PoolAddress), state(4)
        emits = is_column & has_left & sideways
        step_kind = delayed(m, kind)
        with m.If(step_kind == StepKind.BIAS):
            m.d.sync += [address.line.eq(job.out_line), address.bank.eq(shape.out_slot)]
            m.d.sync += carry.eq(0)
        with m.Elif(ends_step & is_column):
            count_round(m, carry, shape.last_carry)
            with m.If(emits):
                advance(m, address, shape.out_slots)

        sides = Mux(sideways & ~shape.pointwise, Cat(has_left, has_right), 0)
        step = state(Step)
        m.d.sync += [
            step.kind.eq(step_kind),
            step.destination.eq(Mux(is_column, address, job.ticket)),
            step.neurons.first_time.eq(delayed(m, time == 0)),
            step.neurons.leak_shift.eq(shape.leak_shift),
            step.neurons.integrates.eq(shape.readout),
            step.emits.eq(emits),
            step.last_time.eq(delayed(m, last_time)),
            step.left_edge.eq(~has_left),
            step.carry.eq(carry),
            step.taps.eq(centred + sides[0] + sides[1]),
            # The rest after DONE keeps the next job's thresholds from this job's last column.
            step.pause.eq(
                Mux(is_column, shape.pause, Mux(step_kind == StepKind.DONE, NEURON_PAUSE, 0))
            ),
        ]
        m.d.comb += [self.steps.payload.eq(step), self.steps.valid.eq(delayed(m, ends_step))]
        return m
