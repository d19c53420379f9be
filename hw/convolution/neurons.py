"""Leaky integrate-and-fire neurons with a hard reset."""

from typing import Any

from amaranth import Cat, Module, Mux, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw.core.messages import NeuronControl
from segsnn.hw.lib.parts import ContextStore, delayed

# Cycles after `valid`.
CURRENT_CYCLE = 1
VOLTAGE_CYCLE = 2
SPIKE_LATENCY = 3


class Neurons(wiring.Component):
    """A time step of `lanes` neurons every cycle, for any of `contexts` sets of voltages.

    valid, control, context  in cycle 0
    currents                 in CURRENT_CYCLE
    thresholds, voltages     in VOLTAGE_CYCLE; the voltages are those before the leak
    spikes                   in cycle SPIKE_LATENCY; the context may come again a cycle later
    """

    valid: Any
    control: Any
    context: Any
    currents: Any
    thresholds: Any
    voltages: Any
    spikes: Any

    def __init__(self, *, lanes: int, contexts: int, current_bits: int, voltage_bits: int) -> None:
        self._contexts = contexts
        currents = data.ArrayLayout(signed(current_bits), lanes)
        super().__init__(
            {
                "valid": In(1),
                "control": In(NeuronControl),
                "context": In(range(max(contexts, 2))),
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
        neuron_layout = data.StructLayout({"voltage": shape, "fired": 1})
        store = ContextStore(m, data.ArrayLayout(neuron_layout, len(self.spikes)), self._contexts)
        leak_shift = delayed(m, self.control.leak_shift, VOLTAGE_CYCLE)
        can_fire = delayed(m, ~self.control.integrates, SPIKE_LATENCY)

        updated = []
        for lane, neuron in enumerate(store.read(self.context)):
            before = delayed(m, Mux(self.control.first_time | neuron.fired, 0, neuron.voltage))
            voltage = delayed(m, before + self.currents[lane], shape=shape)
            spike = delayed(m, voltage >= self.thresholds[lane])
            leaked = Mux(leak_shift[1], voltage >> 2, Mux(leak_shift[0], voltage >> 1, voltage))
            updated += [delayed(m, leaked, shape=shape), spike & can_fire]
            m.d.comb += [self.voltages[lane].eq(voltage), self.spikes[lane].eq(spike)]
        store.write(
            delayed(m, self.context, SPIKE_LATENCY),
            Cat(updated),
            delayed(m, self.valid, SPIKE_LATENCY),
        )
        return m
