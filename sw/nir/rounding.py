"""Real weights as small integers: exactly if they lie on a grid, else with the least error."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from segsnn.golden.errors import InputError
from segsnn.hw.limits import PARAMETER_BITS, WEIGHT_BITS
from segsnn.sw.nir.nodes import Floats

MOST_WEIGHT, MOST_PARAMETER = 2 ** (WEIGHT_BITS - 1) - 1, 2 ** (PARAMETER_BITS - 1) - 1
_Result = TypeVar("_Result")
_TOLERANCE = 2e-6  # relative; what a few float32 operations lose
_DAMPING = 0.01
_CLIPPINGS = np.geomspace(0.45, 1.15, 12)  # the largest integer, over the largest weight


class Rounded(NamedTuple):
    weight: Floats  # whole numbers, [out, in]
    step: Floats  # [out]


def is_whole(values: Floats) -> NDArray[np.bool]:
    return np.abs(values - values.round()) <= _TOLERANCE * np.maximum(np.abs(values), 1)


def trial_steps(largest: ArrayLike, most: int) -> Floats:
    """[trial, out]: steps at which each output's `largest` weight is near `most`, or clipped."""
    return np.outer(_CLIPPINGS, np.asarray(largest, np.float64)) / most


def dividing(threshold: Floats, steps: Floats) -> Floats:
    """The nearest steps that divide each threshold, which matters most if it is subtracted."""
    return np.where(threshold > 0, threshold / (threshold / steps).round().clip(min=1), steps)


def centred(weight: Floats) -> Floats:
    """A read-out's weights without what the classes share, since only their differences count."""
    return np.asarray(weight - (weight.max(0) + weight.min(0)) / 2)


def finest_that_fits(rounded: Callable[[int], _Result], largest: int) -> _Result:
    """Round to ever smaller integers, for as long as `rounded` refuses them as overflowing."""
    for most in range(largest, 1, -1):
        with suppress(InputError):
            return rounded(most)
    return rounded(1)


def round_weights(
    weight: Floats, covariance: Floats, most: ArrayLike, steps: Floats, *, one_step: bool
) -> Rounded:
    """Integers from `-most - 1` to `most`, with that of `steps` which errs least on such inputs.

    Inputs are rounded one by one, the liveliest first, and those still to come make up for each
    error as far as they are correlated with it (Frantar and others, GPTQ). `most` may differ from
    input to input.
    """
    order = np.argsort(-covariance.diagonal(), kind="stable")
    damping = _DAMPING * max(covariance.diagonal().mean(), 1e-3) * np.eye(len(order))
    spread = np.linalg.cholesky(np.linalg.inv(covariance[np.ix_(order, order)] + damping))
    scaled = (weight.T[order, None] / steps).reshape(len(order), -1)
    bounds = np.broadcast_to(most, len(order))[order]
    whole, errors = np.empty_like(scaled), np.empty_like(scaled)
    for index, (values, bound) in enumerate(zip(scaled, bounds, strict=True)):
        values = values - spread[index, :index] @ errors[:index]
        whole[index] = values.round().clip(-bound - 1, bound)
        errors[index] = (values - whole[index]) / spread[index, index]
    cost = np.square(errors).sum(0).reshape(steps.shape) * steps**2
    best = (cost.sum(1, keepdims=True) if one_step else cost).argmin(0), np.arange(len(weight))
    whole = whole.reshape(-1, *steps.shape)[np.argsort(order)]
    return Rounded(whole[:, best[0], best[1]].T, steps[best])
