"""Fits the one number that turns a model's scores into probabilities: temperature scaling."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.errors import InputError
from segsnn.golden.model import Model
from segsnn.sw.confidence import pixel_scores, probability
from segsnn.sw.datasets.class_map import BUILT_IN, ClassMap
from segsnn.sw.datasets.labelled import IGNORED, Dataset, Mask, resize_mask
from segsnn.sw.device.reference import GoldenDevice
from segsnn.sw.frames import Pixels, size_of
from segsnn.sw.scoring.confusion import scored_classes

PIXELS_A_FRAME = 2000  # more add little, as neighbours are right or wrong together
BINS = 15
_RANGE = 1e-5, 10.0  # of logits per score
_SUREST = 1 - 1e-6


class Calibration(NamedTuple):
    """`error` is in percent. Each half of the frames is judged by a fit to the other half."""

    model: Model
    frames: int
    error: float | None  # None with only one frame


class _Pixels(NamedTuple):
    scores: NDArray[np.float32]  # [classes, pixels]
    classes: NDArray[np.uint8]
    right: NDArray[np.bool]

    def confidence(self, logits_per_score: float) -> NDArray[np.float32]:
        return probability(self.scores, self.classes, logits_per_score)


def calibrate(
    model: Model,
    dataset: Dataset,
    examples: Iterable[tuple[Pixels, Mask]],
    class_map: ClassMap = BUILT_IN,
) -> Calibration:
    """`examples` are what the network reads, and their labels in the ids of `dataset`.

    They must be held out: a model is too sure of the frames that it was trained on.
    """
    frames = [each for each in _sampled(model, dataset, examples, class_map) if each.right.size]
    if not frames:
        raise InputError(f"{dataset.path} has no labelled pixel to calibrate on")
    fitted = replace(model, logits_per_score=_fit(_joined(frames)))
    if not (middle := len(frames) // 2):
        return Calibration(fitted, len(frames), None)
    halves = _joined(frames[:middle]), _joined(frames[middle:])
    errors = [
        calibration_error(judged.confidence(_fit(other)), judged.right)
        for judged, other in (halves, halves[::-1])
    ]
    return Calibration(fitted, len(frames), float(np.mean(errors)))


def calibration_error(confidence: NDArray[np.float32], right: NDArray[np.bool]) -> float:
    """The expected calibration error in percent: confidence against accuracy, bin by bin."""
    gaps, _ = np.histogram(confidence, BINS, (0, 1), weights=confidence.astype(float) - right)
    return float(100 * np.abs(gaps).sum() / confidence.size)


def _sampled(
    model: Model, dataset: Dataset, examples: Iterable[tuple[Pixels, Mask]], class_map: ClassMap
) -> Iterable[_Pixels]:
    is_right = np.zeros((IGNORED + 1, len(model.classes)), np.bool)  # by label, then class
    for labelled, predicted in scored_classes(model.classes, dataset, class_map).values():
        labels, classes = map(dataset.classes.index, labelled), map(model.classes.index, predicted)
        is_right[np.ix_(list(labels), list(classes))] = True
    device, rng = GoldenDevice(model), np.random.default_rng(0)
    for channels, own_labels in examples:
        (result,) = device.segment([channels], scores=True)
        assert result.scores is not None
        width, height = size_of(channels)
        truth = resize_mask(own_labels, (width, height)).ravel()
        scored = np.flatnonzero(np.take(is_right.any(1), truth))
        chosen = rng.choice(scored, min(PIXELS_A_FRAME, scored.size), replace=False)
        scores = pixel_scores(result.scores, model.scale, slice(0, height), slice(0, width))
        given = result.mask.ravel()[chosen]
        yield _Pixels(
            scores.reshape(len(scores), -1)[:, chosen], given, is_right[truth[chosen], given]
        )


def _joined(frames: Sequence[_Pixels]) -> _Pixels:
    scores, classes, right = (np.concatenate(each, -1) for each in zip(*frames, strict=True))
    return _Pixels(np.ascontiguousarray(scores), classes, right)


def _fit(pixels: _Pixels) -> float:
    """Under which the pixels are likeliest to be right and wrong as they are, to within 0.1%."""

    def surprise(logits_per_score: float) -> float:
        confidence = pixels.confidence(logits_per_score).clip(max=_SUREST)
        return float(-np.log(np.where(pixels.right, confidence, 1 - confidence)).mean(dtype=float))

    low, high = _RANGE
    while high > 1.001 * low:
        trials = np.geomspace(low, high, 9).tolist()
        best = int(np.argmin([surprise(each) for each in trials]))
        low, high = trials[max(best - 1, 0)], trials[min(best + 1, len(trials) - 1)]
    return float(f"{low:.4g}")
