"""What the core must compute, bit for bit, stated as plainly as NumPy allows.

Every array is int64. `segsnn.golden.integer` computes the same much sooner, and is held to this.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from segsnn.golden.model import PIXEL_OFFSET, Layer, Model

Integers = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Inference:
    """One image's class ids and scores, and the counters of every layer by name."""

    mask: NDArray[np.uint8]  # [height, width]
    scores: NDArray[np.int32]  # [classes, rows, columns], before upsampling
    spikes: Mapping[str, int]
    synaptic_ops: Mapping[str, int]


def infer(model: Model, image: NDArray[np.uint8]) -> Inference:
    """`image` is RGB, [height, width, 3]."""
    trains = spike_trains(model, image)
    readout = model.layers[-1]
    scores = currents(readout, _summed_sources(readout, trains)).sum(axis=0)
    return Inference(
        mask=classify(scores, model.scale, *image.shape[:2]),
        scores=scores.astype(np.int32),
        spikes={name: int(train.sum()) for name, train in trains.items()} | {readout.name: 0},
        synaptic_ops={
            layer.name: synaptic_ops(layer, _summed_sources(layer, trains)) if layer.sources else 0
            for layer in model.layers
        },
    )


def spike_trains(model: Model, image: NDArray[np.uint8]) -> dict[str, Integers]:
    """Each spiking layer's output, as 0 or 1 in shape [T, channels, rows, columns]."""
    pixels = image.transpose(2, 0, 1).astype(np.int64) - PIXEL_OFFSET
    trains: dict[str, Integers] = {}
    for layer in model.layers[:-1]:
        if layer.sources:
            inputs = _summed_sources(layer, trains)
        else:
            inputs = np.stack([pixels] * model.time_steps)
        threshold = layer.arrays["threshold"][:, None, None]
        trains[layer.name] = fire(currents(layer, inputs), threshold, layer.leak_shift)
    return trains


def currents(layer: Layer, inputs: Integers) -> Integers:
    """[T, channels, rows, columns], from inputs of that order."""
    weighted = np.einsum("oiyx,yxtirc->torc", layer.weight, _under_each_tap(layer, inputs))
    return np.asarray(weighted + layer.bias[:, None, None])


def fire(currents: ArrayLike, threshold: ArrayLike, leak_shift: int) -> Integers:
    """Leaky integrate-and-fire neurons that start at rest, for currents [T, ...]."""
    voltage = np.int64(0)
    spikes = []
    for current in np.asarray(currents, np.int64):
        voltage = voltage + current
        fired = voltage >= np.asarray(threshold)
        voltage = np.where(fired, 0, voltage >> leak_shift)  # type: ignore[assignment]
        spikes.append(fired)
    return np.array(spikes, np.int64)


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


def _summed_sources(layer: Layer, trains: Mapping[str, Integers]) -> Integers:
    return np.asarray(sum(trains[name] for name in layer.sources))


def _under_each_tap(layer: Layer, inputs: Integers) -> Integers:
    """What each tap reads for each output: [kernel row, kernel column, T, in, rows, columns]."""
    height, width = inputs.shape[2:]
    reach = layer.dilation * (layer.kernel // 2)
    padded = np.pad(inputs, [(0, 0), (0, 0), (reach, reach), (reach, reach)])
    taps = [tap * layer.dilation for tap in range(layer.kernel)]
    shifted = [[padded[..., y : y + height, x : x + width] for x in taps] for y in taps]
    return np.array(shifted)[..., :: layer.stride, :: layer.stride]


def _shares(pixels: int, cells: int, scale: int) -> Integers:
    """[pixel, cell] along one axis. Cell i lies on pixel `scale * i`, and the last repeats."""
    shares = np.zeros((pixels, cells), np.int64)
    for pixel in range(pixels):
        cell, fraction = divmod(pixel, scale)
        shares[pixel, cell] += scale - fraction
        shares[pixel, min(cell + 1, cells - 1)] += fraction
    return shares
