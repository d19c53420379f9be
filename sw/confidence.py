"""From class scores to the probability that a pixel's class is right."""

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.errors import InputError, Option
from segsnn.golden.model import Model

Confidence = NDArray[np.float32]  # [height, width], from 0 to 1


def calibration_of(model: Model) -> float:
    """A score's size is arbitrary until it has been fitted, so no default would be right."""
    if model.logits_per_score is None:
        raise InputError(
            f"{Option('confidence', True)} needs a calibrated model, and this one is not: "
            "`segsnn calibrate` makes one from labelled frames"
        )
    return model.logits_per_score


def pixel_scores(
    scores: NDArray[np.int32], scale: int, rows: slice, columns: slice
) -> NDArray[np.float32]:
    """[classes, rows, columns] for these pixels of a region, interpolated as for its mask."""
    values = scores.astype(np.float32)
    for axis, wanted in ((2, columns), (1, rows)):
        cells, steps = np.divmod(np.arange(wanted.start, wanted.stop), scale)
        rises = np.diff(values, axis=axis, append=values.take([-1], axis)).take(cells, axis)
        rises *= (steps / scale).astype(np.float32).reshape(-1, *[1] * (2 - axis))
        values = np.add(values.take(cells, axis), rises, out=rises)
    return values


def probability(
    scores: NDArray[np.float32], classes: NDArray[np.integer], logits_per_score: float
) -> NDArray[np.float32]:
    """The softmax over the first axis of `scores`, at the given class of each pixel."""
    odds = scores - scores.max(0)
    odds *= np.float32(logits_per_score)
    np.exp(odds, out=odds)
    return np.asarray(np.take_along_axis(odds, classes[None], 0)[0] / odds.sum(0), np.float32)
