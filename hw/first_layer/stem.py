"""The first layer, which multiplies: pixels are not spikes."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw import limits
from segsnn.hw.convolution.neurons import SPIKE_LATENCY, Neurons
from segsnn.hw.convolution.spike_memory import advance
from segsnn.hw.core.messages import Job, NeuronControl, PoolAddress, Record, Ticket
from segsnn.hw.first_layer import line_buffer
from segsnn.hw.first_layer.line_buffer import LineBuffer, Pixel
from segsnn.hw.lib.loader import Load, gather
from segsnn.hw.lib.parts import Ram, adder_tree, count_round, delayed, flow, state
from segsnn.hw.limits import KERNEL, STEM_CHANNELS
from segsnn.hw.program import (
    COLUMN_BITS,
    STEM_ROW_STRIDE,
    STEM_WEIGHT_OFFSET,
    Region,
    StemNeurons,
    StemWeights,
)
from segsnn.hw.protocol import Target

PRODUCT_BITS = 8 + limits.STEM_WEIGHT_BITS
SUM_LATENCY = 6  # from a window to the sum of its products


class Phase(data.Struct):
    """One kernel row of one output."""

    kernel_row: 2
    valid: 1
    neurons: NeuronControl
    last_time: 1
    pads: KERNEL  # by horizontal tap


class Stem(wiring.Component):
    """A 3x3 convolution of stride 2 and its neurons: an output in three cycles.

    That is the pace at which its four pixels arrive. With several time steps, each takes four.
    """

    load: In(Load)
    region: In(Region)
    running: In(1)
    pixels: In(stream.Signature(32))
    job: In(stream.Signature(Job))
    room: In(1)
    records: Out(flow(Record))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.buffer = buffer = LineBuffer()
        wiring.connect(m, wiring.flipped(self.pixels), buffer.pixels)
        m.d.comb += [buffer.region.eq(self.region), buffer.running.eq(self.running)]
        phase, destination, done = self._sequence(m, buffer)

        entry = gather(m, self.load, StemNeurons, 1, [Target.STEM_NEURONS])
        phase = delayed(m, phase, line_buffer.READ_LATENCY)
        sums = self._multiply(m, self._window(m, buffer.pair, phase), phase.kernel_row)

        phase = delayed(m, phase, 1 + SUM_LATENCY)
        m.submodules.neurons = neurons = Neurons(
            lanes=STEM_CHANNELS,
            current_bits=limits.STEM_CURRENT_BITS,
            voltage_bits=limits.STEM_VOLTAGE_BITS,
        )
        m.d.comb += [
            neurons.valid.eq(phase.valid & (phase.kernel_row == KERNEL - 1)),
            neurons.control.eq(phase.neurons),
        ]
        for channel, row_sum in enumerate(sums):
            neuron = entry.value[channel]
            so_far = state(signed(limits.STEM_CURRENT_BITS))
            total = so_far + row_sum
            m.d.sync += so_far.eq(Mux(phase.kernel_row[1] | ~phase.valid, neuron.bias, total))
            m.d.comb += [
                neurons.currents[channel].eq(delayed(m, total, shape=so_far.shape())),
                neurons.thresholds[channel].eq(neuron.threshold),
            ]

        lag = line_buffer.READ_LATENCY + 1 + SUM_LATENCY + SPIKE_LATENCY
        done = delayed(m, done, lag)
        m.d.sync += [
            self.records.payload.word.eq(Mux(done, 0, neurons.spikes)),
            self.records.payload.destination.eq(delayed(m, destination, lag)),
            self.records.payload.done.eq(done),
            self.records.valid.eq(done | delayed(m, neurons.valid, SPIKE_LATENCY)),
        ]
        return m

    def _sequence(self, m: Module, buffer: LineBuffer) -> tuple[Any, Value, Signal]:
        """Walk each job's columns, time steps and kernel rows. The next job waits in `queued`."""
        queued, waiting = state(Job), Signal()
        m.d.comb += self.job.ready.eq(~waiting)
        with m.If(~waiting):
            m.d.sync += [queued.eq(self.job.payload), waiting.eq(self.job.valid)]
        shape = state(queued.geometry.shape())
        ticket, address = state(Ticket), state(PoolAddress)
        top, bottom = state(1), state(1)
        column, time = state(COLUMN_BITS), state(2)
        last_column = delayed(m, column == self.region.last_x[1:])
        last_time = time == shape.last_time

        phase, done = Signal(Phase), Signal()
        outside = (top & (phase.kernel_row == 0)) | (bottom & (phase.kernel_row == KERNEL - 1))
        beyond = (column == self.region.last_x[1:]) & ~self.region.last_x[0]
        m.d.comb += [
            buffer.column.eq(column),
            buffer.kernel_row.eq(phase.kernel_row),
            phase.neurons.first_time.eq(time == 0),
            phase.neurons.leak_shift.eq(shape.leak_shift),
            phase.last_time.eq(last_time),
            phase.pads.eq(Cat(outside | (column == 0), outside, outside | beyond)),
        ]
        with m.FSM():
            with m.State("IDLE"):
                m.d.sync += [
                    shape.eq(queued.geometry),
                    ticket.eq(queued.ticket),
                    address.line.eq(queued.out_line),
                    address.bank.eq(queued.geometry.out_slot),
                    top.eq(queued.row == 0),
                    bottom.eq((queued.row == self.region.last_y[1:]) & ~self.region.last_y[0]),
                    Cat(column, time).eq(0),
                ]
                with m.If(waiting & buffer.filled):
                    m.d.sync += waiting.eq(0)
                    m.next = "TOP"
            with m.State("TOP"):
                m.d.comb += phase.valid.eq(self.room)
                with m.If(self.room):
                    m.next = "MIDDLE"
            with m.State("MIDDLE"):
                m.d.comb += [phase.valid.eq(1), phase.kernel_row.eq(1)]
                m.next = "BOTTOM"
            with m.State("BOTTOM"):
                m.d.comb += [phase.valid.eq(1), phase.kernel_row.eq(2)]
                advance(m, address, shape.out_slots)
                count_round(m, time, shape.last_time)
                with m.If(~last_time):
                    m.next = "REST"
                with m.Elif(last_column):
                    m.d.comb += buffer.release.eq(1)
                    m.next = "DONE"
                with m.Else():
                    m.d.sync += column.eq(column + 1)
                    m.next = "TOP"
            with m.State("REST"):
                m.next = "TOP"
            with m.State("DONE"):
                m.d.comb += done.eq(1)
                m.next = "IDLE"
        return phase, Mux(done, ticket, address), done

    def _window(self, m: Module, pair: Any, phase: Any) -> list[Value]:
        """The nine values under one kernel row, a cycle after `pair`."""
        lefts = [state(Pixel) for _ in range(KERNEL)]
        with m.If(phase.valid):
            entering = Mux(phase.last_time, pair[1], lefts[0])
            m.d.sync += Cat(lefts).eq(Cat(*lefts[1:], entering))
        return [
            delayed(m, Mux(pad, Const(limits.PADDING_PIXEL, 8), value))
            for pixel, pad in zip((lefts[0], pair[0], pair[1]), phase.pads, strict=True)
            for value in pixel
        ]

    def _multiply(self, m: Module, window: list[Value], kernel_row: Value) -> list[Value]:
        """Each channel's sum over `window`. `kernel_row` is a cycle ahead of it.

        An 18-bit operand holds the weights of two channels, 13 bits apart. They are stored with
        an offset that makes them unsigned, so that neither product borrows from the other.
        """
        entry = gather(m, self.load, StemWeights, KERNEL * STEM_ROW_STRIDE, [Target.STEM_WEIGHTS])
        value, row = delayed(m, entry.value), delayed(m, entry.index // STEM_ROW_STRIDE)
        offset = adder_tree(m, window[:8])
        offset = delayed(m, offset + delayed(m, window[8], 3)) * STEM_WEIGHT_OFFSET
        values = [delayed(m, value) for value in window]
        kernel_row = delayed(m, kernel_row)

        sums = []
        for pair in range(STEM_CHANNELS // 2):
            products = []
            for tap in range(KERNEL):
                ram = Ram(m, StemWeights, 4)
                mine = entry.index % STEM_ROW_STRIDE == pair * KERNEL + tap
                ram.write(row, value, delayed(m, entry.write[0] & mine))
                for colour, (low, high) in enumerate(delayed(m, ram.read(kernel_row))):
                    both = Cat(low, Const(0, 8), high)
                    products.append(delayed(m, values[tap * 3 + colour] * both))
            for half in range(2):
                terms = [product.word_select(half, PRODUCT_BITS) for product in products]
                ninth = delayed(m, delayed(m, terms[8], 2) - offset)
                sums.append(delayed(m, adder_tree(m, terms[:8]) + ninth))
        return sums
