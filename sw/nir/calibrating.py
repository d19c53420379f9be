"""Turns a classifier's stages into the core's integers, one after another, guided by recordings.

Each stage is fitted to give the original's voltages and spikes from what the integer stages before
it give, so that errors do not pile up. Spikes are [T, recordings, channels, rows, columns].
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from segsnn.golden.model import CLASSIFIER_SCORE_LIMIT, MAX_DECAY, Layer
from segsnn.sw.nir.chain import Stage, pooled_size
from segsnn.sw.nir.core_neurons import core_spikes, descend, with_neurons
from segsnn.sw.nir.nodes import Floats, Neurons
from segsnn.sw.nir.planning import Numbers, blank_neurons
from segsnn.sw.nir.rounding import (
    MOST_PARAMETER,
    MOST_WEIGHT,
    centred,
    dividing,
    finest_that_fits,
    round_weights,
    trial_steps,
)
from segsnn.sw.nir.running import convolve, integrate, tensor

PLACES = 2048  # at which a stage is fitted, over all recordings
BATCH = 8  # recordings that run at once
# On the core, of all but a hundredth of the neurons that fire. It leaves room for bursts.
_BUSIEST_RATE = 0.4
_LONGEST_MEMORY = 0.9  # of the voltages that weights are fitted to; a longer has too few samples
_RIDGE = 3  # holds weights near the original's, over the mean square of an input


def calibrate(
    stages: Sequence[Stage],
    original: Tensor,
    spikes: Tensor,
    check: Callable[[list[Numbers]], object],
) -> list[Numbers]:
    """The core reads `spikes` where the graph read `original`.

    `check` raises `InputError` if the stages so far could overflow the core.
    """
    numbers: list[Numbers] = []
    worth = 1.0

    def checked(fit: _Fit, most: int) -> Numbers:
        check([*numbers, rounded := fit.rounded(most)])
        return rounded

    for stage in stages:
        fit = _Fit(stage, _windows(stage, original), _windows(stage, spikes), worth)
        numbers.append(rounded := finest_that_fits(partial(checked, fit), MOST_WEIGHT))
        if stage.fires:
            original, spikes = _run_real(stage, original), _run_integer(stage, rounded, spikes)
            worth = fit.worth
    return numbers


class _Fit:
    """One stage, which reads `windows` where the original read `original`: [T, inputs, places]."""

    def __init__(self, stage: Stage, original: Tensor, windows: Tensor, given_worth: float) -> None:
        self._stage, self._windows, self._steps = stage, windows, len(windows)
        node = stage.convolution
        self._currents = tensor(node.weight.reshape(stage.channels, -1)) @ original
        self._currents += tensor(node.bias)[:, None]
        self._wanted = integrate(self._currents, stage.neurons)
        self._prior = (node.weight * given_worth).reshape(stage.channels, -1)
        self.worth = _worth(self._wanted, stage.neurons)

    def rounded(self, most: int) -> Numbers:
        """With weights up to `most`."""
        if not self._stage.fires:
            return self._readout(most)
        return min((self._spiking(kind, most) for kind in self._kinds()), key=lambda f: f[0])[1]

    def _kinds(self) -> Iterator[Layer]:
        """Without a leak, a starting voltage may serve better than a bias in every step."""
        stage = self._stage
        kind = with_neurons(blank_neurons(stage), stage.neurons, self._steps)
        if kind.leak_shift == 1:  # the same leak, in the form that takes a fine bias
            kind = replace(kind, leak_shift=0, decay=MAX_DECAY)
        leaks = kind.leak_shift or kind.decay
        if not leaks:
            yield replace(kind, bias_once=True)
        if leaks or stage.convolution.bias.any():
            yield replace(kind, fine_bias=not kind.leak_shift)

    def _spiking(self, kind: Layer, most: int) -> tuple[float, Numbers]:
        """Its error, and the stage."""
        stage, decay = self._stage, float(self._stage.neurons.decay.mean())
        level = np.asarray(stage.neurons.threshold) * self.worth
        memory = _memory(min(decay, _LONGEST_MEMORY), self._steps)
        weight, moments = self._regression(kind, memory, memory @ self._currents.flatten(1))
        reach = np.maximum(np.abs(weight[:, -1]), np.abs(level))
        steps = trial_steps(np.abs(weight[:, :-1]).max(1), most)
        steps = np.maximum(steps, np.maximum(2 * reach / MOST_PARAMETER, 1e-30))
        steps = dividing(level, steps)
        whole, step = round_weights(weight, moments, _bounds(weight, most), steps, one_step=False)

        sums = (tensor(whole[:, :-1]) @ self._windows).long().numpy()
        memory = _memory(decay, self._steps)

        def errors(pair: Floats) -> Floats:
            spikes = tensor(core_spikes(kind, sums, *_in_range(pair)))
            return _squares(memory, spikes * self.worth - self._wanted)

        start = np.stack([whole[:, -1], (level / step).round()])
        per_bias = 1 if kind.bias_once else 1 / (_bias_unit(kind) * float(memory[-1].sum()))
        sizes = np.outer([per_bias, 1], np.abs(start[1]) + 1)
        moves = (
            np.ceil(sizes / divisor) * np.array(move)[:, None]
            for divisor in (3, 6, 12, 24, 64)
            for move in ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, -1))
        )
        best, least = descend(errors, start, moves)
        bias, threshold = _in_range(best)
        neurons = replace(kind, bias=bias, threshold=threshold)
        return least.sum(), Numbers(whole[:, :-1].reshape(stage.convolution.weight.shape), neurons)

    def _readout(self, most: int) -> Numbers:
        stage, kind = self._stage, replace(blank_neurons(self._stage), bias_once=True)
        weight, moments = self._regression(
            kind, torch.ones(1, self._steps), self._wanted.flatten(1)
        )
        if np.array_equal(self._prior != 0, np.eye(*self._prior.shape)):
            # These are counts of spikes, whose ties must stay ties.
            weight = np.column_stack([self._prior, stage.convolution.bias * self._steps])
        else:
            weight = centred(weight)
        scores = tensor(weight[:, :-1]) @ self._windows.sum(0) + tensor(weight[:, -1:])
        reach = max(float(scores.abs().max()) * 1.5, 2 * np.abs(weight[:, -1]).max(), 1e-30)
        steps = trial_steps(np.full(stage.channels, np.abs(weight[:, :-1]).max()), most)
        steps = np.maximum(steps, reach / CLASSIFIER_SCORE_LIMIT)
        whole, _ = round_weights(weight, moments, _bounds(weight, most), steps, one_step=True)
        kernels = whole[:, :-1].reshape(stage.convolution.weight.shape)
        return Numbers(kernels, replace(kind, bias=whole[:, -1].astype(np.int32)))

    def _regression(self, kind: Layer, memory: Tensor, voltages: Tensor) -> tuple[Floats, Floats]:
        """The weights near the original's that best give `voltages`, and the inputs' moments.

        The bias is the last weight, in the units in which `kind` stores it.
        """
        signal = torch.full((self._steps, 1, self._windows.shape[2]), _bias_unit(kind))
        if kind.bias_once:
            signal[1:] = 0
        bias = self._stage.convolution.bias * self._steps / float(signal[:, 0, 0].sum())
        prior = np.column_stack([self._prior, bias])

        def by_row(values: Tensor, rows: int) -> Tensor:
            return values.reshape(len(memory), rows, -1).transpose(0, 1).flatten(1)

        inputs = by_row(memory @ torch.cat([self._windows, signal], 1).flatten(1), prior.shape[1])
        residue = by_row(voltages, len(prior)) - tensor(prior) @ inputs
        moments, shared = ((each @ inputs.T).double().numpy() for each in (inputs, residue))
        ridge = _RIDGE * max(moments.diagonal()[:-1].mean(), 1e-3) * np.eye(len(moments))
        return prior + np.linalg.solve(moments + ridge, shared.T).T, moments


def _bias_unit(kind: Layer) -> float:
    """A bias of 1, in weights."""
    return 1 / kind.unit if kind.fine_bias else 1.0


def _worth(wanted: Tensor, neurons: Neurons) -> float:
    """The original's spikes that one on the core stands for, since it fires once a step at most.

    The next layer averages a coarse count away, but not the loss of the busiest neurons' spikes.
    """
    totals = wanted.sum(0).numpy()
    if not neurons.several or not totals.any():
        return 1
    return max(float(np.quantile(totals[totals > 0], 0.99)) / (_BUSIEST_RATE * len(wanted)), 1)


def _memory(decay: float, steps: int) -> Tensor:
    """[T, T]: what is left at each step of what came at each step."""
    ages = np.subtract.outer(np.arange(steps), np.arange(steps))
    return tensor(np.tril(decay ** np.abs(ages)))


def _squares(memory: Tensor, difference: Tensor) -> Floats:
    """By channel, of [T, channels, places] as `memory` holds it."""
    held = torch.tensordot(memory, difference, 1)
    return np.asarray(held.square().sum((0, 2)), np.float64)


def _bounds(weight: Floats, most: int) -> list[int]:
    return [most] * (weight.shape[1] - 1) + [MOST_PARAMETER]


def _in_range(values: Floats) -> np.ndarray:
    return values.clip(-MOST_PARAMETER, MOST_PARAMETER).astype(np.int32)


def _pooled(stage: Stage, spikes: Tensor) -> Tensor:
    rows, columns = pooled_size(stage) * stage.pool
    inputs = spikes[..., :rows, :columns].float()
    sums = F.avg_pool2d(inputs.flatten(0, 1), stage.pool, divisor_override=1)
    return torch.unflatten(sums, 0, inputs.shape[:2])


def _windows(stage: Stage, spikes: Tensor) -> Tensor:
    """What the stage reads at seeded places: [T, weights of a channel, places]."""
    node, batches = stage.convolution, torch.split(spikes, BATCH, 1)
    rng, (top, left), found = np.random.default_rng(0), node.padding, []
    for batch in batches:
        padded = F.pad(_pooled(stage, batch), (left, left, top, top))
        windows = padded.unfold(3, node.weight.shape[2], node.stride)
        windows = windows.unfold(4, node.weight.shape[3], node.stride)
        grid = batch.shape[1], *stage.size
        places = rng.permutation(np.prod(grid))[: PLACES // len(batches)]
        recording, y, x = map(torch.from_numpy, np.unravel_index(places, grid))
        found.append(windows[:, recording, :, y, x].flatten(2))  # places come first
    return torch.cat(found).permute(1, 2, 0).contiguous()


def _currents(stage: Stage, spikes: Tensor) -> Iterator[Tensor]:
    rows, columns = stage.size
    for batch in torch.split(spikes, BATCH, 1):
        yield convolve(_pooled(stage, batch), stage.convolution)[..., :rows, :columns]


def _run_real(stage: Stage, spikes: Tensor) -> Tensor:
    fired = (integrate(each, stage.neurons, 2).short() for each in _currents(stage, spikes))
    return torch.cat(list(fired), 1)


def _run_integer(stage: Stage, numbers: Numbers, spikes: Tensor) -> Tensor:
    """The spikes of a stage that fires, just as the core gives them."""
    weight, neurons = numbers
    node = replace(stage.convolution, weight=weight, bias=np.zeros(stage.channels))
    fired = []
    for currents in _currents(replace(stage, convolution=node), spikes):
        sums = currents.transpose(1, 2).round().long().numpy()
        trains = core_spikes(neurons, sums, neurons.bias, neurons.arrays["threshold"])
        fired.append(torch.from_numpy(trains.astype(np.uint8)).transpose(1, 2))
    return torch.cat(fired, 1)
