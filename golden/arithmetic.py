"""What the core must compute, bit for bit, stated as plainly as NumPy allows.

Every array is int64. `segsnn.golden.integer` computes the same much sooner, and is held to this.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from segsnn.golden.model import (
    CLASSIFIER_SCORE_LIMIT,
    PIXEL_OFFSET,
    Layer,
    Model,
    decay_shifts,
    neuron_grid,
)

Integers = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Inference:
    """One image's class ids and scores, and the counters of every layer by name."""

    mask: NDArray[np.uint8]  # [height, width]
    scores: NDArray[np.int32]  # [classes, rows, columns], before upsampling
    spikes: Mapping[str, int]
    synaptic_ops: Mapping[str, int]


def infer(model: Model, image: NDArray[np.uint8]) -> Inference:
    """`image` is RGB, [height, width, 3], or a classifier's `Spikes`. Its mask is then 1x1."""
    trains = spike_trains(model, image)
    inputs = {layer.name: _input_of(layer, model, image, trains) for layer in model.layers}
    readout = model.layers[-1]
    scores = currents(readout, inputs[readout.name]).sum(axis=0) // readout.unit
    if model.classifies:
        scores = scores.clip(-CLASSIFIER_SCORE_LIMIT, CLASSIFIER_SCORE_LIMIT - 1)
        mask = scores.argmax(axis=0).astype(np.uint8)
    else:
        mask = classify(scores, model.scale, *image.shape[:2])
    return Inference(
        mask=mask,
        scores=scores.astype(np.int32),
        spikes={name: int(train.sum()) for name, train in trains.items()} | {readout.name: 0},
        synaptic_ops={
            layer.name: synaptic_ops(layer, inputs[layer.name])
            if layer.sources or model.classifies
            else 0
            for layer in model.layers
        },
    )


def spike_trains(model: Model, image: NDArray[np.uint8]) -> dict[str, Integers]:
    """Each spiking layer's output before its pool, as 0 or 1 in [T, channels, rows, columns]."""
    trains: dict[str, Integers] = {}
    for layer in model.layers[:-1]:
        trains[layer.name] = spikes_of(layer, _input_of(layer, model, image, trains))
    return trains


def spikes_of(layer: Layer, inputs: Integers) -> Integers:
    return fire(
        currents(layer, inputs),
        layer.unit * layer.arrays["threshold"].astype(np.int64)[:, None, None],
        layer.leak_shift,
        subtracts=layer.subtracts,
        decay=layer.decay,
    )


def currents(layer: Layer, inputs: Integers) -> Integers:
    """[T, channels, rows, columns], from inputs of that order. They count `layer.unit`ths."""
    weighted = np.einsum("oiyx,yxtirc->torc", layer.weight, _under_each_tap(layer, inputs))
    weighted *= layer.unit
    weighted[: 1 if layer.bias_once else None] += layer.voltage_bias[:, None, None]
    return np.asarray(weighted)


def fire(
    currents: ArrayLike,
    threshold: ArrayLike,
    leak_shift: int,
    *,
    subtracts: bool = False,
    decay: int = 0,
) -> Integers:
    """Leaky integrate-and-fire neurons that start at rest, for currents [T, ...]."""
    steps, threshold = np.asarray(currents, np.int64), np.asarray(threshold, np.int64)
    voltage = np.zeros((), np.int64)
    spikes = []
    for current, shift in zip(steps, decay_shifts(decay, len(steps)), strict=True):
        voltage = voltage + current
        fired = voltage >= threshold
        kept = voltage - (voltage >> shift) if shift else voltage >> leak_shift
        voltage = np.where(fired, kept - threshold if subtracts else 0, kept)
        spikes.append(fired)
    return np.array(spikes, np.int64)


def pooled(spikes: Integers, side: int) -> Integers:
    """The sum over each square of neurons."""
    return np.asarray(sum(spikes[..., y::side, x::side] for y, x in np.ndindex(side, side)))


def classify(scores: ArrayLike, scale: int, height: int, width: int) -> NDArray[np.uint8]:
    """Each pixel's best class, by bilinear interpolation of scores [classes, rows, columns].

    Nothing is divided, so nothing is rounded. A tie goes to the lowest id.
    """
    cells = np.asarray(scores, np.int64)
    down = _shares(height, cells.shape[1], scale)
    across = _shares(width, cells.shape[2], scale)
    return np.asarray((down @ cells @ across.T).argmax(axis=0), np.uint8)


def synaptic_ops(layer: Layer, spikes: Integers) -> int:
    """The pairs of an input spike and a weight that land on a neuron."""
    return int(_under_each_tap(layer, spikes).sum()) * layer.channels


def _input_of(
    layer: Layer, model: Model, image: NDArray[np.uint8], trains: Mapping[str, Integers]
) -> Integers:
    if layer.sources:
        return np.asarray(sum(pooled(trains[name], model.pools[name]) for name in layer.sources))
    if model.classifies:
        return image.astype(np.int64)
    return np.stack([image.transpose(2, 0, 1).astype(np.int64) - PIXEL_OFFSET] * model.time_steps)


def _under_each_tap(layer: Layer, inputs: Integers) -> Integers:
    """What each tap reads for each output: [kernel row, kernel column, T, in, rows, columns]."""
    height, width = inputs.shape[2:]
    reach = layer.dilation * (layer.kernel // 2)
    padded = np.pad(inputs, [(0, 0), (0, 0), (reach, reach), (reach, reach)])
    taps = [tap * layer.dilation for tap in range(layer.kernel)]
    shifted = [[padded[..., y : y + height, x : x + width] for x in taps] for y in taps]
    (top, left), (rows, columns) = layer.origin, neuron_grid(layer, height, width)
    return np.array(shifted)[..., top :: layer.stride, left :: layer.stride][..., :rows, :columns]


def _shares(pixels: int, cells: int, scale: int) -> Integers:
    """[pixel, cell] along one axis. Cell i lies on pixel `scale * i`, and the last repeats."""
    shares = np.zeros((pixels, cells), np.int64)
    for pixel in range(pixels):
        cell, fraction = divmod(pixel, scale)
        shares[pixel, cell] += scale - fraction
        shares[pixel, min(cell + 1, cells - 1)] += fraction
    return shares
