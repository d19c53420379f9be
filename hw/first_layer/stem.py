"""The first layer, which multiplies: pixels are not spikes."""

import math
from typing import Any

from amaranth import Array, Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw.convolution.neurons import SPIKE_LATENCY, VOLTAGE_CYCLE, Neurons
from segsnn.hw.convolution.spike_memory import advance
from segsnn.hw.core.messages import (
    NeuronControl,
    address_layout,
    job_layout,
    record_layout,
    ticket_layout,
)
from segsnn.hw.first_layer import line_buffer
from segsnn.hw.first_layer.feeder import Feeder
from segsnn.hw.first_layer.line_buffer import LineBuffer, Pixel
from segsnn.hw.lib.block import Block
from segsnn.hw.lib.loader import Load, gather
from segsnn.hw.lib.parts import (
    Ram,
    adder_tree,
    always_ready,
    count_round,
    delayed,
    register,
    tree_latency,
)
from segsnn.hw.limits import (
    COLOURS,
    KERNEL,
    MAX_TIME_STEPS,
    PADDING_PIXEL,
    PIXEL_BITS,
    STEM_CURRENT_BITS,
    STEM_ROW_VALUES,
    STEM_VOLTAGE_BITS,
    STEM_WEIGHT_BITS,
    Limits,
)
from segsnn.hw.program import (
    COLUMN_BITS,
    STEM_WEIGHT_OFFSET,
    PixelForm,
    Region,
    StemWeights,
    stem_neurons_layout,
    stem_weights_shape,
)
from segsnn.hw.protocol import Target

PRODUCT_BITS = PIXEL_BITS + STEM_WEIGHT_BITS
TREE_LATENCY = tree_latency(STEM_ROW_VALUES - 1)  # the ninth product joins after the tree
# From a pair of pixels to a kernel row's sums: window, operands, products, tree, ninth product.
SUM_LATENCY = 3 + TREE_LATENCY + 1


def phase_layout(limits: Limits) -> data.StructLayout:
    """One kernel row of one pass over an output."""
    return data.StructLayout(
        {
            "kernel_row": range(KERNEL),
            "pass_index": range(max(limits.stem_passes, 2)),
            "valid": 1,
            "neurons": NeuronControl,
            "last_pass": 1,
            "last_time": 1,
            "pads": KERNEL,  # by horizontal tap
        }
    )


class Stem(Block):
    """A 3x3 convolution of stride 2 and its neurons.

    A pass makes `limits.stem_lanes` channels of one output, a kernel row a cycle. One pass thus
    keeps pace with the output's four RGB pixels, which arrive in three words. Every time step
    but the last takes a cycle more. A region of spikes passes through a `Feeder` instead.

    load             fills the weights, biases and thresholds
    region, running  as `LineBuffer` has them
    pixels           the region's words
    job              a row of outputs; one more can wait behind it
    room             for records; a pass starts only while it is high
    records          an output's spikes, `line_buffer.READ_LATENCY + SUM_LATENCY + SPIKE_LATENCY
                     + 1` cycles after its last kernel row, and then the job's ticket
    """

    def __init__(self, limits: Limits) -> None:
        super().__init__(
            limits,
            load=In(Load),
            region=In(Region),
            running=In(1),
            pixels=In(stream.Signature(32)),
            job=In(stream.Signature(job_layout(limits))),
            room=In(1),
            records=Out(always_ready(record_layout(limits))),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.buffer = buffer = LineBuffer()
        wiring.connect(m, wiring.flipped(self.pixels), buffer.pixels)
        m.d.comb += [buffer.region.eq(self.region), buffer.running.eq(self.running)]
        at_request, destination, job_ends = self._sequence(m, buffer)

        at_pixels = delayed(m, at_request, line_buffer.READ_LATENCY)
        sums = self._multiply(m, self._window(m, buffer.pair, at_pixels), at_pixels)
        neurons, at_sums = self._fire(m, sums, delayed(m, at_pixels, SUM_LATENCY - 2))

        at_spikes, fires = (delayed(m, v, SPIKE_LATENCY) for v in (at_sums, neurons.valid))
        latency = line_buffer.READ_LATENCY + SUM_LATENCY + SPIKE_LATENCY
        done, record = delayed(m, job_ends, latency), self.records.payload
        earlier_passes = Mux(at_spikes.pass_index == 0, 0, record.word[: self.limits.stem_channels])
        this_pass = Cat(
            Mux(at_spikes.pass_index == index, neurons.spikes, 0)
            for index in range(self.limits.stem_passes)
        )
        with m.If(done):
            m.d.sync += record.word.eq(0)
        with m.Elif(fires):
            m.d.sync += record.word.eq(earlier_passes | this_pass)
        m.d.sync += [
            record.destination.eq(delayed(m, destination, latency)),
            record.done.eq(done),
            self.records.valid.eq(done | (fires & at_spikes.last_pass)),
        ]
        if self.limits.spike_input:
            self._feed(m, buffer)
        return m

    def _feed(self, m: Module, buffer: LineBuffer) -> None:
        """Take the words, jobs and records over from the layer while the words are spikes."""
        m.submodules.feeder = feeder = Feeder(self.limits)
        spikes = delayed(m, self.region.form == PixelForm.SPIKES)
        m.d.comb += [
            buffer.running.eq(self.running & ~spikes),
            feeder.running.eq(self.running & spikes),
            feeder.words.payload.eq(self.pixels.payload),
            feeder.words.valid.eq(self.pixels.valid),
            self.pixels.ready.eq(buffer.pixels.ready | feeder.words.ready),
            feeder.job.payload.eq(self.job.payload),
            feeder.job.valid.eq(self.job.valid & spikes),
            feeder.room.eq(self.room),
        ]
        with m.If(spikes):
            m.d.comb += self.job.ready.eq(feeder.job.ready)
            m.d.sync += [
                self.records.payload.eq(feeder.records.payload),
                self.records.valid.eq(feeder.records.valid),
            ]

    def _sequence(self, m: Module, buffer: LineBuffer) -> tuple[Any, Value, Signal]:
        """Walk each job's columns, time steps, passes and kernel rows."""
        limits, region = self.limits, self.region
        queued, waiting = register(job_layout(limits)), Signal()
        m.d.comb += self.job.ready.eq(~waiting)
        with m.If(~waiting):
            m.d.sync += [
                queued.eq(self.job.payload),
                waiting.eq(self.job.valid & ~self.job.payload.options.sweeps.any()),
            ]
        geometry, options = register(queued.geometry.shape()), register(queued.options.shape())
        ticket, address = register(ticket_layout(limits)), register(address_layout(limits))
        top, bottom = register(1), register(1)
        column, time = register(COLUMN_BITS), register(range(MAX_TIME_STEPS))
        phase, done = Signal(phase_layout(limits)), Signal()
        pass_index = register(phase.pass_index.shape())

        at_last_column = column == region.last_x[1:]
        last_column = delayed(m, at_last_column)  # settled by an output's last kernel row
        outside = (top & (phase.kernel_row == 0)) | (bottom & (phase.kernel_row == KERNEL - 1))
        beyond = at_last_column & ~region.last_x[0]
        m.d.comb += [
            buffer.column.eq(column),
            buffer.kernel_row.eq(phase.kernel_row),
            phase.neurons.first_time.eq(time == 0),
            phase.neurons.leak_shift.eq(geometry.leak_shift),
            phase.neurons.subtracts.eq(options.subtracts),
            phase.last_time.eq(time == geometry.last_time),
            phase.pass_index.eq(pass_index),
            phase.last_pass.eq(pass_index == region.last_stem_pass[: len(pass_index)]),
            phase.pads.eq(Cat(outside | (column == 0), outside, outside | beyond)),
        ]
        with m.FSM():
            with m.State("IDLE"):
                m.d.sync += [
                    geometry.eq(queued.geometry),
                    options.eq(queued.options),
                    ticket.eq(queued.ticket),
                    address.line.eq(queued.out_line),
                    address.bank.eq(queued.geometry.first_bank),
                    top.eq(queued.row == 0),
                    bottom.eq((queued.row == region.last_y[1:]) & ~region.last_y[0]),
                    Cat(column, time, pass_index).eq(0),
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
                m.d.sync += pass_index.eq(Mux(phase.last_pass, 0, pass_index + 1))
                m.next = "TOP"
                with m.If(phase.last_pass):
                    advance(m, limits, address, geometry)
                    count_round(m, time, geometry.last_time)
                    with m.If(~phase.last_time):
                        m.next = "REST"
                    with m.Elif(last_column):
                        m.d.comb += buffer.release.eq(1)
                        m.next = "DONE"
                    with m.Else():
                        m.d.sync += column.eq(column + 1)
            with m.State("REST"):
                m.next = "TOP"
            with m.State("DONE"):
                m.d.comb += done.eq(1)
                m.next = "IDLE"
        return phase, Mux(done, ticket, address), done

    def _window(self, m: Module, pair: Any, phase: Any) -> list[Value]:
        """The nine values under one kernel row, a cycle after `pair`.

        The left pixel is the last column's right one. Those of the three kernel rows go round.
        """
        lefts = [register(Pixel) for _ in range(KERNEL)]
        with m.If(phase.valid):
            entering = Mux(phase.last_time & phase.last_pass, pair[1], lefts[0])
            m.d.sync += Cat(lefts).eq(Cat(*lefts[1:], entering))
        return [
            delayed(m, Mux(pad, Const(PADDING_PIXEL, PIXEL_BITS), value))
            for pixel, pad in zip((lefts[0], pair[0], pair[1]), phase.pads, strict=True)
            for value in pixel
        ]

    def _multiply(self, m: Module, window: list[Value], phase: Any) -> list[Value]:
        """Each lane's sum over `window`, SUM_LATENCY cycles after `phase`.

        An 18-bit operand holds the weights of two channels, 13 bits apart. They are stored with
        an offset that makes them unsigned, so that neither product borrows from the other.
        """
        passes, rows, per_row = table_shape = stem_weights_shape(self.limits)
        entry = gather(m, self.load, StemWeights, math.prod(table_shape), [Target.STEM_WEIGHTS])
        loaded, loaded_row = delayed(m, entry.value), delayed(m, entry.index // per_row)
        read_row = delayed(m, Cat(phase.kernel_row, phase.pass_index))

        *first_values, ninth_value = window
        window_sum = adder_tree(m, first_values) + delayed(m, ninth_value, TREE_LATENCY)
        offset = delayed(m, window_sum) * STEM_WEIGHT_OFFSET
        operands = [delayed(m, value) for value in window]

        sums = []
        for pair in range(self.limits.stem_lanes // 2):
            products = []
            for tap in range(KERNEL):
                ram = Ram(m, StemWeights, passes * rows)
                mine = entry.index % per_row == pair * KERNEL + tap
                ram.write(loaded_row, loaded, delayed(m, entry.write[0] & mine))
                for colour, (low, high) in enumerate(delayed(m, ram.read(read_row))):
                    both = Cat(low, Const(0, PIXEL_BITS), high)
                    products.append(delayed(m, operands[tap * COLOURS + colour] * both))
            for half in range(2):
                *terms, ninth = (product.word_select(half, PRODUCT_BITS) for product in products)
                ninth_less_offset = delayed(m, delayed(m, ninth, TREE_LATENCY - 1) - offset)
                sums.append(delayed(m, adder_tree(m, terms) + ninth_less_offset))
        return sums

    def _fire(self, m: Module, sums: list[Value], early: Any) -> tuple[Neurons, Any]:
        """Add the kernel rows to the bias, for the neurons. `early` is two cycles before `sums`.

        Returns the neurons, and the phase that is in their cycle 0.
        """
        limits = self.limits
        table = gather(m, self.load, stem_neurons_layout(limits), 1, [Target.STEM_NEURONS]).value
        before_sums = delayed(m, early)
        at_sums = delayed(m, before_sums)
        before_voltages = delayed(m, at_sums, VOLTAGE_CYCLE - 1)

        def of_pass(field: str, lane: int, phase: Any) -> Any:
            """A cycle after `phase`."""
            channels = range(lane, limits.stem_channels, limits.stem_lanes)
            values = [table[channel][field] for channel in channels]
            return delayed(m, Array(values)[phase.pass_index]) if len(values) > 1 else values[0]

        m.submodules.neurons = neurons = Neurons(
            lanes=limits.stem_lanes,
            contexts=limits.stem_passes,
            current_bits=STEM_CURRENT_BITS,
            voltage_bits=STEM_VOLTAGE_BITS,
            subtracts=bool(limits.spike_input),
        )
        m.d.comb += [
            neurons.valid.eq(at_sums.valid & (at_sums.kernel_row == KERNEL - 1)),
            neurons.control.eq(at_sums.neurons),
            neurons.context.eq(before_sums.pass_index),
        ]
        restarts = delayed(m, early.kernel_row == 0)
        for lane, row_sum in enumerate(sums):
            so_far = register(signed(STEM_CURRENT_BITS))
            total = so_far + row_sum
            m.d.sync += so_far.eq(Mux(restarts, of_pass("bias", lane, early), total))
            m.d.comb += [
                neurons.currents[lane].eq(delayed(m, total, shape=so_far.shape())),
                neurons.thresholds[lane].eq(of_pass("threshold", lane, before_voltages)),
            ]
        return neurons, at_sums
