"""Leaky integrate-and-fire neurons with a hard reset."""

from typing import Any

from amaranth import Cat, Module, Mux, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw.core.messages import NeuronControl
from segsnn.hw.lib.parts import Ram, delayed

SPIKE_LATENCY = 3


class Neurons(wiring.Component):
    """A time step of `lanes` neurons every cycle, taken in turn from two sets of voltages.

    `valid`, `control` and `context` come in cycle 0, `currents` in cycle 1 and `thresholds` in
    cycle 2. `voltages` leave in cycle 2 and `spikes` in cycle 3. A context's next time step
    may start in cycle 4.
    """

    valid: Any
    control: Any
    context: Any
    currents: Any
    thresholds: Any
    voltages: Any
    spikes: Any

    def __init__(self, *, lanes: int, current_bits: int, voltage_bits: int) -> None:
        currents = data.ArrayLayout(signed(current_bits), lanes)
        super().__init__(
            {
                "valid": In(1),
                "control": In(NeuronControl),
                "context": In(1),
                "currents": In(currents),
                "thresholds": In(currents),
                "voltages": Out(data.ArrayLayout(signed(voltage_bits), lanes)),
                "spikes": Out(lanes),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        shape = self.voltages.shape().elem_shape
        # The reset is stored as a flag and applied on reading, where it costs no logic.
        stored = data.ArrayLayout(
            data.StructLayout({"voltage": shape, "fired": 1}), len(self.spikes)
        )
        memory = Ram(m, stored, 2)
        before = memory.read(self.context)
        leak_shift = delayed(m, self.control.leak_shift, 2)
        can_fire = delayed(m, ~self.control.integrates, SPIKE_LATENCY)

        after = []
        for lane, neuron in enumerate(before):
            kept = delayed(m, Mux(self.control.first_time | neuron.fired, 0, neuron.voltage))
            voltage = delayed(m, kept + self.currents[lane], shape=shape)
            spike = delayed(m, voltage >= self.thresholds[lane])
            leaked = Mux(leak_shift[1], voltage >> 2, Mux(leak_shift[0], voltage >> 1, voltage))
            after += [delayed(m, leaked, shape=shape), spike & can_fire]
            m.d.comb += [self.voltages[lane].eq(voltage), self.spikes[lane].eq(spike)]
        memory.write(
            delayed(m, self.context, SPIKE_LATENCY),
            Cat(after),
            delayed(m, self.valid, SPIKE_LATENCY),
        )
        return m
