"""`segsnn.golden.arithmetic`, tuned for speed: the golden model that devices are held to.

A layer is convolved in 8-bit integers where the CPU does that exactly, and else in float32.
`Model` bounds every sum below 2**24, so float32 never rounds one.
"""

import math
from collections.abc import Callable
from functools import lru_cache, reduce
from itertools import product
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from segsnn.golden.arithmetic import Inference
from segsnn.golden.errors import InputError
from segsnn.golden.inputs import SpikeInput
from segsnn.golden.model import (
    CLASSIFIER_SCORE_LIMIT,
    INPUT,
    MAX_CLASSES,
    PIXEL_OFFSET,
    Layer,
    Model,
    decay_shifts,
    neuron_grid,
)

# oneDNN's x86 kernels. Those for other processors requantise, and so round.
_BYTE_KERNELS = torch.backends.cpu.get_cpu_capability().startswith("AVX")
_CORNERS = list(product((slice(-1), slice(1, None)), repeat=2))


class IntegerNetwork:
    """Runs a `Model` on RGB uint8 arrays of shape [height, width, 3], or on its `Spikes`."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._steps = [_step(layer, model) for layer in model.layers]
        self._reader = {name: layer for layer in model.layers for name in layer.sources}  # last

    def __call__(self, image: NDArray[np.uint8]) -> Inference:
        counts, scores = self._run(image, _spikes_at_each_place)
        model = self.model
        spikes = {name: int(count.sum()) for name, count in counts.items()}
        read = {name: _pooled(count, model.pools[name]) for name, count in counts.items()}
        if model.classifies:
            read[INPUT] = image.sum((0, 1), np.float64)
            mask = scores.argmax(0).astype(np.uint8)
        else:
            mask = upsample_argmax(scores, model.scale, *image.shape[:2])
        return Inference(
            mask=mask,
            scores=scores,
            spikes=spikes | {model.layers[-1].name: 0},
            synaptic_ops={
                layer.name: sum(_synaptic_ops(layer, read[n]) for n in layer.inputs if n in read)
                for layer in model.layers
            },
        )

    def spike_trains(self, image: NDArray[np.uint8]) -> dict[str, NDArray[np.uint8]]:
        """Each spiking layer's output, as 0 or 1 in shape [T, channels, rows, columns]."""
        return self.spike_trains_and_scores(image)[0]

    def spike_trains_and_scores(
        self, image: NDArray[np.uint8]
    ) -> tuple[dict[str, NDArray[np.uint8]], NDArray[np.int32]]:
        trains, scores = self._run(image, lambda train: train.contiguous().numpy())
        return trains, scores

    @torch.inference_mode()
    @torch.autocast("cpu", enabled=False)  # type: ignore[untyped-decorator]
    def _run(
        self, image: NDArray[np.uint8], record: Callable[[Tensor], NDArray]
    ) -> tuple[dict[str, NDArray], NDArray[np.int32]]:
        """What `record` makes of each layer's spikes, and the scores."""
        given = self._as_tensor(image)
        trains: dict[str, Tensor] = {}
        records = {}
        for layer, step in zip(self.model.layers, self._steps, strict=True):
            first, *others = [trains[name] for name in layer.sources] or [given]
            output = step(sum(others, first))  # MAX_LAYERS keeps the sum within a byte
            # Memory that is used again stays in the cache.
            trains = {name: t for name, t in trains.items() if self._reader.get(name) is not layer}
            if layer.threshold is not None:
                records[layer.name] = record(output)
                # Sums of pooled layers may pass a byte, and a classifier convolves floats anyway.
                read = output.float() if self.model.classifies else output
                trains[layer.name] = _pooled(read, layer.pool)
        if self.model.classifies:
            output = output.clamp(-CLASSIFIER_SCORE_LIMIT, CLASSIFIER_SCORE_LIMIT - 1)
        return records, output.to(torch.int32).contiguous().numpy()

    def _as_tensor(self, image: NDArray[np.uint8]) -> Tensor:
        if isinstance(self.model.input, SpikeInput):
            self.model.input.check(image, self.model.time_steps)
            return torch.from_numpy(image.astype(np.float32))
        if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
            raise InputError(
                f"an image must be uint8 [height, width, 3], not {image.dtype} {list(image.shape)}"
            )
        return torch.from_numpy(image.copy())[None].permute(0, 3, 1, 2)


def _pooled(spikes: Any, side: int) -> Any:
    first, *others = (spikes[..., y::side, x::side] for y, x in np.ndindex(side, side))
    return sum(others, first)


def _step(layer: Layer, model: Model) -> Callable[[Tensor], Tensor]:
    """From a layer's input to its spikes or, for the last layer, to the scores."""
    plain = layer.unit == 1 and not model.classifies
    if plain and layer.threshold is not None and model.time_steps == 1:
        # For integers, current >= threshold is current - threshold + 1 clamped to 0..1.
        return _convolution(layer, layer.bias - layer.threshold.astype(float) + 1, clamp=True)
    offset = 0 if layer.sources or model.classifies else PIXEL_OFFSET
    currents = _convolution(layer, layer.bias) if plain else _general_convolution(layer, offset)
    if layer.threshold is None:
        return lambda inputs: currents(inputs).sum(0).div_(layer.unit).floor_()
    return lambda inputs: _fire(currents(inputs).expand(model.time_steps, -1, -1, -1), layer)


def _general_convolution(layer: Layer, offset: int) -> Callable[[Tensor], Tensor]:
    """`arithmetic.currents` in float32, for the options that `_convolution` lacks."""
    weight, bias = (
        layer.unit * _as_float(layer.weight),
        _as_float(layer.voltage_bias)[:, None, None],
    )
    reach, (top, left) = layer.dilation * (layer.kernel // 2), layer.origin

    def currents(inputs: Tensor) -> Tensor:
        rows, columns = neuron_grid(layer, *inputs.shape[2:])
        padded = F.pad(inputs.float() - offset, (reach - left, reach, reach - top, reach))
        sums = F.conv2d(padded, weight, None, layer.stride, 0, layer.dilation)[..., :rows, :columns]
        sums[: 1 if layer.bias_once else None] += bias
        return sums

    return currents


def _convolution(
    layer: Layer, bias: NDArray[np.number], *, clamp: bool = False
) -> Callable[[Tensor], Tensor]:
    """Sums as float32 or, with `clamp`, as bytes of 0 or 1.

    A bias past 2**24 is rounded, but then it outweighs every sum, and `clamp` gives the same.
    """
    offset = 0 if layer.sources else PIXEL_OFFSET
    weight, biases = _as_float(layer.weight), _as_float(bias)
    padding = layer.dilation * (layer.kernel // 2)
    geometry = ([layer.stride] * 2, [padding] * 2, [layer.dilation] * 2, 1)

    if not _exact_in_bytes(layer):
        weight = weight.contiguous(memory_format=torch.channels_last)

        def in_floats(inputs: Tensor) -> Tensor:
            sums = F.conv2d(inputs.float().sub_(offset), weight, biases, *geometry)
            return sums.clamp_(0, 1).to(torch.uint8) if clamp else sums

        return in_floats

    scale, zero = torch.ones(1), torch.zeros(1, dtype=torch.int64)
    packed = torch.ops.onednn.qconv_prepack(weight.to(torch.int8), scale, 1.0, offset, *geometry)
    ending = (None, "hardtanh", [0.0, 1.0], "") if clamp else (torch.float32, "none", [], "")
    return lambda inputs: torch.ops.onednn.qconv2d_pointwise(
        inputs, 1.0, offset, packed, scale, zero, biases, *geometry, 1.0, 0, *ending
    )


def _exact_in_bytes(layer: Layer) -> bool:
    """Without VNNI, x86 adds each two products in 16 bits, and saturates."""
    largest_input = len(layer.sources) or 255
    largest_weight = np.abs(layer.weight, dtype=np.float64).max()
    return bool(
        _BYTE_KERNELS and largest_weight <= 127 and 2 * largest_input * largest_weight < 2**15
    )


def upsample_argmax(scores: ArrayLike, scale: int, height: int, width: int) -> NDArray[np.uint8]:
    """`arithmetic.classify`, interpolating only between cells whose best classes differ."""
    cells = np.pad(np.asarray(scores, np.float64), ((0, 0), (0, 1), (0, 1)), "edge")
    # The class id rides in the low bits, so that one maximum finds the winner and breaks ties.
    keys = cells * MAX_CLASSES - np.arange(len(cells))[:, None, None] / scale**2
    winners = cells.argmax(0).astype(np.uint8)
    # A class that wins at four corners wins between them.
    first, *others = (winners[corner] for corner in _CORNERS)
    rows, columns = np.nonzero(np.any(np.not_equal(others, first), 0))
    corners = np.stack([keys[:, *corner][:, rows, columns] for corner in _CORNERS], -1)
    shares = np.array([np.arange(scale, 0, -1), np.arange(scale)], np.float64)
    weights = torch.from_numpy(np.kron(shares, shares))
    best = reduce(torch.maximum, (each @ weights for each in torch.from_numpy(corners)))
    mask = first.repeat(scale, 1).repeat(scale, 0)
    blocks = mask.reshape(len(first), scale, -1, scale)
    blocks[rows, :, columns] = (-best.long() & (MAX_CLASSES - 1)).view(-1, scale, scale).numpy()
    return np.ascontiguousarray(mask[:height, :width])


def _as_float(array: NDArray[np.number]) -> Tensor:
    return torch.from_numpy(array.astype(np.float32, order="C"))


def _fire(currents: Tensor, layer: Layer) -> Tensor:
    threshold = layer.unit * torch.tensor(layer.arrays["threshold"]).long()[:, None, None]
    # Subtracting a threshold far below zero can take a voltage past 32 bits.
    steps = currents.to(torch.int64 if layer.subtracts else torch.int32)
    spikes = torch.empty_like(steps, dtype=torch.bool)
    voltage = torch.zeros_like(steps[0])
    for current, fired, shift in zip(
        steps, spikes, decay_shifts(layer.decay, len(steps)), strict=True
    ):
        voltage += current
        torch.ge(voltage, threshold, out=fired)
        if shift:
            voltage -= voltage >> shift
        elif layer.leak_shift:
            voltage >>= layer.leak_shift
        if layer.subtracts:
            voltage -= threshold * fired
        else:
            voltage *= ~fired
    return spikes.view(torch.uint8)


def _spikes_at_each_place(train: Tensor) -> NDArray[np.float64]:
    """[rows, columns], by counting the bits of whole words."""
    spikes = train.permute(0, 2, 3, 1).numpy()
    if spare := -spikes.shape[3] % 8:
        spikes = np.pad(spikes, ((0, 0), (0, 0), (0, 0), (0, spare)))
    words = np.packbits(spikes).view(f"u{math.gcd(spikes.shape[3] // 8, 8)}")
    counts = np.bitwise_count(words).reshape(*spikes.shape[:3], -1)
    return np.asarray(counts.sum((0, 3), np.float64))


def _synaptic_ops(layer: Layer, counts: NDArray[np.float64]) -> int:
    """The weights that `counts` [rows, columns] of spikes add to neurons that exist."""
    shape = layer.kernel, layer.stride, layer.dilation
    axes = zip(layer.origin, neuron_grid(layer, *counts.shape), counts.shape, strict=True)
    rows, columns = (_taps_that_land(*shape, *axis) for axis in axes)
    return int(np.einsum("rc,c", counts, columns) @ rows) * layer.channels


@lru_cache(256)
def _taps_that_land(
    kernel: int, stride: int, dilation: int, origin: int, neurons: int, side: int
) -> NDArray[np.float64]:
    """For each position along one side of the input, how many outputs read it."""
    offsets = (np.arange(kernel) - kernel // 2) * dilation
    read = origin + stride * np.arange(neurons)[:, None] + offsets
    return np.bincount(read[(read >= 0) & (read < side)], minlength=side).astype(np.float64)
