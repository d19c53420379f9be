"""The proof that no register of the core overflows, whatever the input."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.errors import InputError
from segsnn.golden.model import Layer, Model, decay_shifts
from segsnn.hw import limits

Values = NDArray[np.int64]
Demand = tuple[str, int, list[NDArray[np.signedinteger]]]  # what, its signed bits, its extremes


def prove_ranges(model: Model) -> None:
    """Raise `InputError` unless every value has room in the worst case."""
    if found := list(range_obstacles(model)):
        raise InputError(". ".join(found))


def range_obstacles(model: Model) -> Iterator[str]:
    """Each layer's first value that may overflow. The later ones mostly follow from it."""
    for layer in model.layers:
        on_engines = layer.sources or model.classifies
        demands = (_engine_demands if on_engines else _stem_demands)(layer, model)
        yield from islice(_overflows(layer, demands), 1)


def _stem_demands(stem: Layer, model: Model) -> Iterator[Demand]:
    weight = stem.weight.astype(np.int64)
    darkest, brightest = -limits.PADDING_PIXEL, 255 - limits.PADDING_PIXEL
    ends = np.stack([weight * darkest, weight * brightest])
    low, high = (end.sum(axis=(1, 2, 3)) for end in (ends.min(0), ends.max(0)))
    yield "a weight", limits.STEM_WEIGHT_BITS, [weight]
    yield "a threshold", limits.STEM_CURRENT_BITS, [stem.arrays["threshold"]]
    yield "a current", limits.STEM_CURRENT_BITS, [low + stem.bias, high + stem.bias]
    yield "a voltage", limits.STEM_VOLTAGE_BITS, _voltages(stem, low, high, model.time_steps)


def _engine_demands(layer: Layer, model: Model) -> Iterator[Demand]:
    for part, array in layer.arrays.items():
        yield (
            f"a {part}",
            limits.WEIGHT_BITS if part == "weight" else limits.PARAMETER_BITS,
            [array],
        )
    weight = layer.weight.astype(np.int64) * model.largest_input(layer)
    taps = [np.minimum(weight, 0).sum(axis=(1, 2)), np.maximum(weight, 0).sum(axis=(1, 2))]
    yield "the sum over one kernel column", limits.TAP_BITS, taps
    low, high = (tap.sum(axis=1) for tap in taps)
    bias = layer.voltage_bias // layer.unit
    yield "a current", limits.CURRENT_BITS, [low + bias, high + bias]
    voltages = _voltages(layer, low, high, model.time_steps)
    if model.classifies:
        yield "a voltage", limits.LONG_VOLTAGE_BITS, voltages
    elif layer.threshold is None:
        yield "a class score", limits.SCORE_BITS, voltages
    else:
        yield "a voltage", limits.VOLTAGE_BITS, voltages


def _voltages(
    layer: Layer, low: Values, high: Values, time_steps: int
) -> list[NDArray[np.signedinteger]]:
    """The extremes of a voltage's whole part, if the sums of weights stay within these."""
    kept = np.zeros((2, layer.channels), np.int64)
    extremes = []
    for step, shift in enumerate(decay_shifts(layer.decay, time_steps)):
        bias = 0 if step and layer.bias_once else layer.voltage_bias
        voltages = kept + layer.unit * np.stack([low, high]) + bias
        extremes.append(voltages // layer.unit)
        kept = voltages if layer.threshold is None else _kept(layer, voltages, shift)
    return [np.min(extremes, axis=(0, 1)), np.max(extremes, axis=(0, 1))]


def _kept(layer: Layer, extremes: Values, shift: int) -> Values:
    """The extremes that a step leaves of voltages between these. No leak reorders two voltages."""
    threshold = layer.unit * layer.arrays["threshold"].astype(np.int64)
    lowest, highest = extremes
    unfired = lowest, np.minimum(highest, threshold - 1)
    voltages = np.stack([*unfired, threshold, np.maximum(highest, threshold)])
    leaked = voltages - (voltages >> shift) if shift else voltages >> layer.leak_shift
    leaked[2:] = leaked[2:] - threshold if layer.subtracts else 0
    return np.stack([leaked[::2].min(axis=0), leaked[1::2].max(axis=0)])


def _overflows(layer: Layer, demands: Iterator[Demand]) -> Iterator[str]:
    for what, bits, arrays in demands:
        bound = 2 ** (bits - 1)
        for value in (extreme for array in arrays for extreme in (array.min(), array.max())):
            if not -bound <= int(value) < bound:
                yield (
                    f"layer {layer.name!r}: {what} can be {value}, "
                    f"but the core holds {-bound} to {bound - 1}"
                )
