"""The core's neurons that are nearest a graph's, and the search for their best integers."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.arithmetic import Integers, fire
from segsnn.golden.model import LEAK_SHIFTS, Layer, decay_factor, nearest_decay
from segsnn.sw.nir.nodes import Floats, Neurons

_NEAR = 0.01  # leaks that differ by less are not worth a note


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
    return min(plain, finer, key=lambda each: round(abs(kept_share(each) - kept), 6))


def kept_share(layer: Layer) -> float:
    """Of a voltage, from one step to the next."""
    return 1 if layer.threshold is None else decay_factor(layer.decay) * 0.5**layer.leak_shift


def neuron_notes(pairs: Iterable[tuple[Layer, Neurons]], time_steps: int) -> list[str]:
    """Where a layer's leak or reset is not that of its neurons in the graph."""
    differing: dict[str, list[str]] = {}
    for layer, neurons in pairs:
        decay, kept = neurons.decay, kept_share(layer)
        if time_steps > 1 and not np.allclose(decay, kept, atol=_NEAR):
            span = " to ".join(dict.fromkeys(f"{each:.4g}" for each in (min(decay), max(decay))))
            what = f"a step keeps {span} of the voltage, and on the core {kept:.4g}"
            differing.setdefault(what, []).append(repr(layer.name))
        if time_steps > 1 and neurons.subtracted is not None and not layer.subtracts:
            what = "a spike subtracts the threshold, and on this core zeroes the voltage"
            differing.setdefault(what, []).append(repr(layer.name))
    return [f"in {', '.join(names)} {what}" for what, names in differing.items()]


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
