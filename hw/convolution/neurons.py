"""Leaky integrate-and-fire neurons."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw.core.messages import NeuronControl
from segsnn.hw.lib.parts import ContextStore, delayed
from segsnn.hw.limits import SWEEP_NEURONS

# Cycles after `valid`.
CURRENT_CYCLE = 1
VOLTAGE_CYCLE = 2
SPIKE_LATENCY = 3

# A store of many contexts is cut into these, as one register cannot address all lanes in time.
DEEP_STORES = 4


class Neurons(wiring.Component):
    """A time step of `lanes` neurons every cycle, for any of `contexts` sets of voltages.

    They reset to zero and leak by a shift. With `subtracts` they can also reset by subtraction.
    With `fraction_bits`, which currents and voltages then have below their others, they can decay.

    context               a cycle before `valid`
    valid, control        in cycle 0
    currents              in CURRENT_CYCLE
    thresholds, voltages  in VOLTAGE_CYCLE, with no fraction; the voltages are those before the leak
    spikes                in cycle SPIKE_LATENCY; the context may be valid again a cycle later
    """

    valid: Any
    control: Any
    context: Any
    currents: Any
    thresholds: Any
    voltages: Any
    spikes: Any

    def __init__(
        self,
        *,
        lanes: int,
        contexts: int,
        current_bits: int,
        voltage_bits: int,
        subtracts: bool = False,
        fraction_bits: int = 0,
    ) -> None:
        self._contexts, self._subtracts, self._fraction_bits = contexts, subtracts, fraction_bits
        self._shape = signed(voltage_bits + fraction_bits)
        super().__init__(
            {
                "valid": In(1),
                "control": In(NeuronControl),
                "context": In(range(max(contexts, 2))),
                "currents": In(data.ArrayLayout(signed(current_bits + fraction_bits), lanes)),
                "thresholds": In(data.ArrayLayout(signed(current_bits), lanes)),
                "voltages": Out(data.ArrayLayout(signed(voltage_bits), lanes)),
                "spikes": Out(lanes),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        at_voltages = delayed(m, self.control, VOLTAGE_CYCLE)
        at_spikes = delayed(m, at_voltages)
        stores = DEEP_STORES if self._contexts == SWEEP_NEURONS else 1
        lanes = len(self.spikes) // stores
        # A reset to zero is stored as a flag and applied on reading, where it costs no logic.
        layout = data.ArrayLayout(data.StructLayout({"voltage": self._shape, "reset": 1}), lanes)
        written_context = delayed(m, self.context, SPIKE_LATENCY)
        leak = (
            _Leak(m, delayed(m, self.control, VOLTAGE_CYCLE - 1)) if self._fraction_bits else None
        )
        for index in range(stores):
            store = ContextStore(m, layout, self._contexts)
            stored = store.read(delayed(m, _scrambled(self.context, index)))
            updated = [
                self._step(m, index * lanes + lane, neuron, at_voltages, at_spikes, leak)
                for lane, neuron in enumerate(stored)
            ]
            store.write(
                delayed(m, _scrambled(written_context, index)),
                Cat(updated),
                delayed(m, self.valid, SPIKE_LATENCY),
            )
        return m

    def _step(
        self,
        m: Module,
        lane: int,
        neuron: Any,
        at_voltages: Any,
        at_spikes: Any,
        leak: "_Leak | None",
    ) -> Value:
        """The neuron's next state, in cycle SPIKE_LATENCY."""
        before = delayed(m, Mux(self.control.first_time | neuron.reset, 0, neuron.voltage))
        voltage = delayed(m, before + self.currents[lane], shape=self._shape)
        whole = voltage[self._fraction_bits :].as_signed()
        if leak:
            minuend, loss = leak.operands(m, voltage, self._fraction_bits)
            kept = minuend[self._fraction_bits :]
        else:
            shift = at_voltages.leak_shift
            kept = delayed(m, Mux(shift[1], whole >> 2, Mux(shift[0], whole >> 1, whole)))
        if self._subtracts:
            excess = delayed(m, whole - self.thresholds[lane])
            spike = ~excess[-1]
            kept = Mux(spike & at_spikes.subtracts, excess, kept)[: len(whole)]
            reset = spike & ~at_spikes.integrates & ~at_spikes.subtracts
        else:
            spike = delayed(m, whole >= self.thresholds[lane])
            reset = spike & ~at_spikes.integrates
        if leak:
            kept = (Cat(minuend[: self._fraction_bits], kept) - loss)[: len(voltage)]
        m.d.comb += [self.voltages[lane].eq(whole), self.spikes[lane].eq(spike)]
        return Cat(kept, reset)


class _Leak:
    """Both kinds of leak as one subtraction, so that they share one shifter of two LUTs a bit.

    A decay is `v - (v >> k)`, and a leak by a shift is `-1 - ~(v >> k)`.
    """

    def __init__(self, m: Module, control: Any) -> None:
        """`control` is a cycle before the voltages."""
        level, shift = control.decay_level, control.leak_shift
        self._shifts = delayed(m, shift.any())
        self._half = delayed(m, shift[0] | (level == 3))  # else a quarter
        self._eighth = delayed(m, level == 1)
        self._leaks = delayed(m, shift.any() | level.any())

    def operands(self, m: Module, voltage: Any, fraction_bits: int) -> tuple[Any, Any]:
        """The minuend and the subtrahend, a cycle after `voltage`."""
        bits = len(voltage)
        coarse = Mux(self._half, voltage >> 1, voltage >> 2) ^ self._shifts.replicate(bits)
        loss = Mux(self._eighth, voltage >> 3, coarse)[:bits]
        # A shift rounds down, and so leaves no fraction.
        rounded = loss | self._shifts.replicate(fraction_bits)
        # A flip-flop can be set without a LUT only to the value that it starts with.
        minuend = Signal(bits, init=2**bits - 1, reset_less=True)
        m.d.sync += minuend.eq(Mux(self._shifts, minuend.init, voltage))
        return minuend, delayed(m, Mux(self._leaks, rounded, 0))


def _scrambled(context: Any, store: int) -> Any:
    """Each store orders its contexts in its own way, so that synthesis keeps its registers."""
    inverted = ~context if store & 1 else context
    return (
        Cat(inverted[:-1] ^ context[-1].replicate(len(context) - 1), inverted[-1])
        if store & 2
        else inverted
    )
