"""The proof that no register of the core overflows, whatever the input."""

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.errors import InputError
from segsnn.golden.model import Layer, Model
from segsnn.hw import limits

Values = NDArray[np.int64]


def prove_ranges(model: Model) -> None:
    """Raise `InputError` unless every value has room in the worst case."""
    stem, *layers = model.layers
    weight = stem.weight.astype(np.int64)
    _fit(stem, "a weight", limits.STEM_WEIGHT_BITS, weight)
    darkest, brightest = -limits.PADDING_PIXEL, 255 - limits.PADDING_PIXEL
    ends = np.stack([weight * darkest, weight * brightest])
    low, high = (end.sum(axis=(1, 2, 3)) + stem.bias for end in (ends.min(0), ends.max(0)))
    _fit(stem, "a threshold", limits.STEM_CURRENT_BITS, stem.arrays["threshold"])
    _fit(stem, "a current", limits.STEM_CURRENT_BITS, low, high)
    _fit(stem, "a voltage", limits.STEM_VOLTAGE_BITS, *_voltages(stem, low, high, model))

    for layer in layers:
        for part, array in layer.arrays.items():
            bits = limits.WEIGHT_BITS if part == "weight" else limits.PARAMETER_BITS
            _fit(layer, f"a {part}", bits, array)
        weight = layer.weight.astype(np.int64) * len(layer.sources)
        taps = [np.minimum(weight, 0).sum(axis=(1, 2)), np.maximum(weight, 0).sum(axis=(1, 2))]
        _fit(layer, "the sum over one kernel column", limits.TAP_BITS, *taps)
        low, high = (tap.sum(axis=1) + layer.bias for tap in taps)
        _fit(layer, "a current", limits.CURRENT_BITS, low, high)
        if layer.threshold is None:
            steps = model.time_steps
            _fit(layer, "a class score", limits.SCORE_BITS, steps * low, steps * high)
        else:
            _fit(layer, "a voltage", limits.VOLTAGE_BITS, *_voltages(layer, low, high, model))


def _voltages(layer: Layer, low: Values, high: Values, model: Model) -> tuple[Values, Values]:
    """The extremes of a voltage whose current stays within `low` and `high`."""
    lowest, highest = low, high
    for _ in range(model.time_steps - 1):
        unfired = np.minimum(highest, layer.arrays["threshold"].astype(np.int64) - 1)
        lowest = low + (np.minimum(lowest, 0) >> layer.leak_shift)
        highest = high + (np.maximum(unfired, 0) >> layer.leak_shift)
    return lowest, highest


def _fit(layer: Layer, what: str, bits: int, *arrays: NDArray[np.signedinteger]) -> None:
    bound = 2 ** (bits - 1)
    for value in (extreme for array in arrays for extreme in (array.min(), array.max())):
        if not -bound <= int(value) < bound:
            raise InputError(
                f"layer {layer.name!r}: {what} can be {value}, "
                f"but the core holds {-bound} to {bound - 1}"
            )
