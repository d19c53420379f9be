"""The core's neurons that are nearest a graph's, and the search for their best integers."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.arithmetic import Integers, fire
from segsnn.golden.model import LEAK_SHIFTS, Layer, decay_factor, nearest_decay
from segsnn.sw.nir.nodes import Convolution, Floats, Neurons

_NEAR = 0.01  # leaks that differ by less are not worth a note


def plain_neurons(neurons: Neurons, time_steps: int) -> tuple[Floats, Neurons]:
    """A gain for the weights, and neurons of gain 1 that then answer a steady input as these do.

    Like the core's, they have no synaptic current, and do not leak if they give scores.
    """
    ones = np.ones_like(neurons.gain)
    currents = np.ones((time_steps, len(ones)))
    if neurons.synapse is not None:
        currents = _leaky_sums(currents, neurons.synapse)
    if neurons.threshold is not None:
        return neurons.gain * currents.mean(0), replace(neurons, gain=ones, synapse=None)
    voltages = _leaky_sums(currents, neurons.decay)
    scores = voltages.mean(0) if neurons.averaged else voltages[-1]
    return neurons.gain * (scores / time_steps), Neurons(ones, ones, None)


def _leaky_sums(values: Floats, kept: Floats) -> Floats:
    return np.array(list(accumulate(values, lambda total, value: kept * total + value)))


def with_neurons(
    layer: Layer,
    neurons: Neurons,
    time_steps: int,
    *,
    may_subtract: bool = True,
    may_decay: bool = True,
) -> Layer:
    """`layer` with the leak and the reset nearest these. In one time step, neither matters."""
    kept = float(neurons.decay.mean())
    shift = min(LEAK_SHIFTS, key=lambda shift: abs(0.5**shift - kept))
    plain = replace(layer, leak_shift=shift, decay=0, reset="zero")
    if neurons.threshold is None or time_steps == 1:
        return plain
    finer = replace(plain, leak_shift=0, decay=nearest_decay(kept) if may_decay else 0)
    if neurons.subtracted is not None and may_subtract:
        return replace(finer, reset="subtract")
    return min(plain, finer, key=lambda each: round(abs(_kept_share(each) - kept), 6))


def _kept_share(layer: Layer) -> float:
    """Of a voltage, from one step to the next."""
    return 1 if layer.threshold is None else decay_factor(layer.decay) * 0.5**layer.leak_shift


def neuron_notes(
    nodes: Mapping[str, Convolution | Neurons], layers: Mapping[str, Layer], time_steps: int
) -> list[str]:
    """Where a graph's neurons are not those of their layer. Both come by the name of the node."""
    differing: dict[str, list[str]] = {}
    for name, node in nodes.items():
        if isinstance(node, Neurons) and time_steps > 1:
            for what in _differences(node, layers[name]):
                differing.setdefault(what, []).append(repr(layers[name].name))
    return [f"in {', '.join(names)} {what}" for what, names in differing.items()]


def _differences(neurons: Neurons, layer: Layer) -> Iterator[str]:
    decay, kept = neurons.decay, _kept_share(layer)
    if not np.allclose(decay, kept, atol=_NEAR):
        span = " to ".join(dict.fromkeys(f"{each:.4g}" for each in (min(decay), max(decay))))
        yield f"a step keeps {span} of the voltage, and on the core {kept:.4g}"
    if neurons.subtracted is not None and layer.threshold is not None and not layer.subtracts:
        yield "a spike subtracts the threshold, and on this core zeroes the voltage"
    if neurons.synapse is not None and neurons.synapse.max() > _NEAR:
        yield "a synapse spreads its current over later steps, and on the core gives it at once"


def core_spikes(layer: Layer, sums: Integers, bias: NDArray, threshold: NDArray) -> Integers:
    """Of `layer`'s kind of neuron, for weighted sums [T, channels, ...]."""
    along_channels = -1, *[1] * (sums.ndim - 2)
    currents = layer.unit * np.asarray(sums, np.int64)
    voltage_bias = replace(layer, bias=bias.astype(np.int64)).voltage_bias
    currents[: 1 if layer.bias_once else None] += voltage_bias.reshape(along_channels)
    levels = layer.unit * threshold.astype(np.int64).reshape(along_channels)
    return fire(currents, levels, layer.leak_shift, subtracts=layer.subtracts, decay=layer.decay)


def descend(
    errors: Callable[[Floats], Floats], start: Floats, moves: Iterable[Floats]
) -> tuple[Floats, Floats]:
    """Try each move in turn, and keep it in the channels where it lowers the error.

    `start` and each move are [parameter, channel]. Returns the best, and its errors.
    """
    best, least = start, errors(start)
    for move in moves:
        found = errors(trial := best + move)
        best, least = np.where(found < least, trial, best), np.minimum(found, least)
    return best, least
