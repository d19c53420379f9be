"""Turns real layers into the core's integers, one after another, guided by sample images.

Each layer is tuned to give the original's spikes from those of the integer layers before it, so
that errors in firing rate do not pile up.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from segsnn.golden.errors import InputError
from segsnn.golden.model import PIXEL_OFFSET, Layer, Model
from segsnn.hw import limits
from segsnn.sw.compiler.ranges import prove_ranges
from segsnn.sw.frames import Pixels
from segsnn.sw.nir.core_neurons import core_spikes, descend
from segsnn.sw.nir.folding import RealLayer
from segsnn.sw.nir.nodes import Floats
from segsnn.sw.nir.rounding import (
    MOST_PARAMETER,
    MOST_WEIGHT,
    centred,
    dividing,
    finest_that_fits,
    is_whole,
    round_weights,
    trial_steps,
)
from segsnn.sw.nir.running import integrate, tensor
from segsnn.sw.nir.settings import resolution

SAMPLES = 24_000  # windows that a layer is fitted on, over all images and time steps


def quantise(
    blank: Model, layers: Sequence[RealLayer], images: Sequence[Pixels]
) -> tuple[Model, list[str]]:
    """Fill in `blank`'s numbers. Also names the layers that had to be rounded."""
    model, steps, inexact = blank, blank.time_steps, []
    for index, real in enumerate(layers):
        try:
            model = _with_layer(model, index, _exact(blank.layers[index], real, steps))
        except InputError:
            inexact.append(index)
    original, integer = _Spikes(layers, images, steps), _Spikes(layers, images, steps)
    for index, real in enumerate(layers[: max(inexact, default=-1) + 1]):
        if index in inexact:
            model = _fit(model, index, real, original.windows(real), integer.windows(real))
        if real.neurons.threshold is not None:
            original.run(real)
            integer.run(real, model.layers[index])
    return model, [layers[index].name for index in inexact]


class _Spikes:
    """One network's spikes on every image, kept for as long as a later layer reads them."""

    def __init__(self, layers: Sequence[RealLayer], images: Sequence[Pixels], steps: int) -> None:
        self._images, self._steps = images, steps
        self._last_readers = {source: each.name for each in layers for source in each.sources}
        self._trains: dict[str, list[Tensor]] = {}

    def run(self, layer: RealLayer, rounded: Layer | None = None) -> None:
        """With `rounded`, as the core runs that in its place."""
        weight = tensor((rounded or layer).weight)
        trains = []
        for index in range(len(self._images)):
            inputs = self._input(layer, index)
            sums = F.conv2d(inputs, weight, None, layer.stride, 0, layer.dilation)
            sums = sums.expand(self._steps, -1, -1, -1)
            if rounded:
                numbers = rounded.bias, rounded.arrays["threshold"]
                fired = torch.from_numpy(core_spikes(rounded, sums.round().numpy(), *numbers))
            else:
                fired = integrate(sums + tensor(layer.bias)[:, None, None], layer.neurons)
            trains.append(fired.bool())
        for source in layer.sources:
            if self._last_readers[source] == layer.name:
                del self._trains[source]
        self._trains[layer.name] = trains

    def windows(self, layer: RealLayer) -> Tensor:
        """What the layer reads at seeded places: [T, weights of a channel, places]."""
        rng, samples = np.random.default_rng(0), []
        taps = np.arange(layer.weight.shape[2]) * layer.dilation
        for index in range(len(self._images)):
            inputs = self._input(layer, index)
            grid = [-((taps[-1] - side) // layer.stride) for side in inputs.shape[2:]]
            count = SAMPLES // (len(self._images) * len(inputs))
            y, x = np.divmod(rng.permutation(np.prod(grid))[:count], grid[1])
            rows = torch.from_numpy(taps[:, None, None] + y * layer.stride)
            columns = torch.from_numpy(taps[:, None] + x * layer.stride)
            samples.append(inputs[:, :, rows, columns].flatten(1, 3))
        return torch.cat(samples, 2).expand(self._steps, -1, -1)

    def _input(self, layer: RealLayer, index: int) -> Tensor:
        """Padded."""
        if layer.sources:
            first, *others = (self._trains[source][index] for source in layer.sources)
            inputs = sum(others, first.float())
        else:
            inputs = (tensor(self._images[index]) - PIXEL_OFFSET).permute(2, 0, 1)[None]
        return F.pad(inputs, [layer.dilation * (layer.weight.shape[2] // 2)] * 4)


def _exact(blank: Layer, real: RealLayer, steps: int) -> Layer:
    """The same layer in integers, if its numbers lie on a grid, as after quantised training."""
    if blank.decay or blank.subtracts:
        raise InputError("its voltages lie on no grid")
    most, limit = _largest(blank)
    threshold, fine = real.neurons.threshold, resolution(blank.leak_shift, steps)
    weight = real.weight.reshape(blank.channels, -1)
    largest = np.abs(weight).max(1)
    if threshold is None:
        largest[:] = largest.max()
    # With no weights, as in a relay's spare channels, only the bias against the threshold counts.
    spare = np.maximum(np.abs(real.bias), 0 if threshold is None else np.abs(threshold))
    spare = np.where(spare > 0, spare, 1) / (limit // 2)
    found = np.full(blank.channels, np.nan)
    for count in range(most + 1, 0, -1):  # the coarsest grid wins
        step = np.where(largest > 0, largest / count, spare)
        scaled = weight / step[:, None]
        fits = is_whole(scaled).all(1) & (scaled.max(1) < most + 0.5)
        if threshold is None:
            fits[:] = (fits & is_whole(real.bias / step)).all()
        elif steps > 1:
            next_voltage = (np.floor(threshold / step / fine) + 1) * fine
            fits &= (is_whole(real.bias / step) & (next_voltage % 1 == 0)) | (largest == 0)
        found[fits] = step[fits]
    if np.isnan(found).any():
        raise InputError("its weights lie on no grid")
    bias = (real.bias / found).round()
    if threshold is not None and steps == 1:
        least = np.floor((threshold - real.bias) / found) + 1
        threshold = least.clip(-limit, limit)
        bias = threshold - least
    elif threshold is not None:
        threshold = np.floor(threshold / found) + 1
    return _filled(blank, (weight / found[:, None]).round(), bias, threshold)


def _fit(model: Model, index: int, real: RealLayer, original: Tensor, windows: Tensor) -> Model:
    """Round a layer that reads `windows` where the original read `original`."""
    blank, steps, threshold = model.layers[index], model.time_steps, real.neurons.threshold
    weight = real.weight.reshape(blank.channels, -1)
    currents = tensor(weight) @ original + tensor(real.bias)[:, None]
    wanted = integrate(currents, real.neurons)
    mean_current = currents.mean((0, 2)).double().numpy()
    if threshold is None:
        weight = centred(weight)
        mean_current = wanted.mean((0, 2)).double().numpy() / steps
        windows = windows.mean(0, keepdim=True)
    inputs = (windows if blank.sources else windows[:1]).transpose(0, 1).flatten(1)
    mean_input = inputs.mean(1).double().numpy()
    covariance = np.atleast_2d(torch.cov(inputs, correction=0).double().numpy())

    largest, limit = _largest(blank)
    offset = mean_current - weight @ mean_input
    if threshold is None:
        reach = np.full_like(offset, np.abs(offset - offset.mean()).max())
    else:
        reach = np.maximum(np.abs(offset), np.abs(threshold))

    def rounded(most: int) -> Model:
        least_step = np.maximum(reach * largest / (most * limit / 2), 1e-30)
        widest = np.abs(weight).max(axis=None if threshold is None else 1)
        trials = np.maximum(trial_steps(widest, most), least_step)
        if threshold is not None and blank.subtracts:
            trials = dividing(threshold, trials)
        whole, step = round_weights(weight, covariance, most, trials, one_step=threshold is None)
        bias = mean_current / step - whole @ mean_input
        if threshold is None:
            layer = _filled(blank, whole, (bias - bias.mean()).round(), None)
        else:
            sums = (tensor(whole) @ windows).expand(steps, -1, -1)
            layer = _filled(blank, whole, *_tune(blank, sums, bias, threshold / step, wanted))
        return _with_layer(model, index, layer)

    return finest_that_fits(rounded, largest)


def _tune(
    blank: Layer, sums: Tensor, bias: Floats, level: Floats, wanted: Tensor
) -> tuple[Floats, Floats]:
    """The bias and threshold, near these, whose spikes, and their count, are nearest `wanted`."""
    steps = len(sums)
    whole_sums, wanted_count = sums.long().numpy(), wanted.sum((0, 2))

    def errors(pair: Floats) -> Floats:
        spikes = tensor(core_spikes(blank, whole_sums, *pair))
        wrong = (spikes != wanted).sum((0, 2))
        return np.asarray(wrong + (spikes.sum((0, 2)) - wanted_count).abs())

    start = np.stack([bias.round(), np.floor(level + bias.round() - bias) + 1])
    moves = [(0, 1), (0, -1)] + ([(1, 0), (-1, 0), (1, 1), (-1, -1)] if steps > 1 else [])
    spread = sums.std((0, 2)).nan_to_num().numpy()
    shares = 1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32, 1 / 128
    trials = (np.outer(move, np.ceil(share * spread)) for share in shares for move in moves)
    best, _ = descend(errors, start, trials)
    return best[0], best[1]


def _largest(layer: Layer) -> tuple[int, int]:
    """The largest weight, and the largest bias or threshold, that the core holds."""
    if layer.sources:
        return MOST_WEIGHT, MOST_PARAMETER
    return 2 ** (limits.STEM_WEIGHT_BITS - 1) - 1, 2 ** (limits.STEM_CURRENT_BITS - 2) - 1


def _filled(blank: Layer, weight: Floats, bias: Floats, threshold: Floats | None) -> Layer:
    def parameter(values: Floats) -> Any:
        return values.clip(-(2**30), 2**30).astype(np.int32)  # so that none wraps into range

    return replace(
        blank,
        weight=weight.reshape(blank.weight.shape).astype(np.int8),
        bias=parameter(bias),
        threshold=None if threshold is None else parameter(threshold),
    )


def _with_layer(model: Model, index: int, layer: Layer) -> Model:
    """Raises `InputError` if the layer could overflow the core."""
    model = replace(model, layers=(*model.layers[:index], layer, *model.layers[index + 1 :]))
    prove_ranges(model)
    return model
