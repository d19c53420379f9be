"""Trainable layers: quantised convolutions, batch norm, and LIF neurons with a surrogate.

In `eval` mode batch norm is folded away and a layer computes with the very integers that it
exports, so that its output equals the integer network's. Gradients flow in both modes.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from segsnn.golden.architecture import LayerShape
from segsnn.golden.model import Layer

THRESHOLD = 0.5  # of a normalised voltage; the surrogate's rectangle spans 0 to 1
_WEIGHT_RMS = 0.05
_MIN_GAIN = 0.02
_EPSILON = 1e-5
_SCORE_BIAS_REACH = 1000  # the two together keep a class score inside 13 bits
_SCORE_WEIGHT_REACH = 2400


def spike(voltage: Tensor, hardness: float) -> Tensor:
    """A step at `THRESHOLD`, with a rectangular surrogate gradient.

    Below a `hardness` of 1 the step is blended with the ramp whose true gradient that is.
    """
    output = F.hardtanh(voltage, 0.0, 1.0)
    with torch.no_grad():
        if hardness == 1:
            output.ge_(THRESHOLD)
        elif hardness > 0:
            output.lerp_(output.clone().ge_(THRESHOLD), hardness)
    return output


def _through(value: Tensor, rounded: Tensor) -> Tensor:
    """Exactly `rounded`, with the gradient of `value`."""
    return rounded.detach() + (value - value.detach())


class QuantisedConvolution(nn.Module):
    """What the spiking layers and the read-out share."""

    largest_weight = 7

    def __init__(self, shape: LayerShape, inputs: int, time_steps: int) -> None:
        super().__init__()
        self.shape, self.time_steps = shape, time_steps
        size = shape.channels, inputs, shape.kernel, shape.kernel
        self.weight = nn.Parameter(torch.randn(size) * _WEIGHT_RMS)

    def integers(self) -> tuple[Tensor, Tensor, Tensor | None]:
        """Weight, bias and threshold."""
        raise NotImplementedError

    @torch.no_grad()
    def export(self) -> Layer:
        weight, bias, threshold = self.integers()
        return self.shape.filled(
            weight.cpu().numpy().astype(np.int8, order="C"),
            bias.cpu().numpy().astype(np.int32),
            None if threshold is None else threshold.cpu().numpy().astype(np.int32),
        )

    def convolve(self, inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        shape = self.shape
        if shape.kernel == 1:
            # With a stride and few channels, PyTorch's backward pass of this kernel crashes.
            return F.conv2d(inputs[..., :: shape.stride, :: shape.stride], weight, bias)
        padding = shape.dilation * (shape.kernel // 2)
        return F.conv2d(inputs, weight, bias, shape.stride, padding, shape.dilation)


class SpikingLayer(QuantisedConvolution):
    """Convolution, batch norm and LIF neurons, on tensors [T * batch, channels, rows, columns]."""

    largest_parameter = 2**11 - 1
    momentum = 0.1  # of batch norm's running statistics
    mean: Tensor
    variance: Tensor

    def __init__(self, shape: LayerShape, inputs: int, time_steps: int) -> None:
        super().__init__(shape, inputs, time_steps)
        # At first a neuron fires 1.4 standard deviations above its mean.
        self.gain = nn.Parameter(torch.full((shape.channels,), 0.6))
        self.shift = nn.Parameter(torch.full((shape.channels,), -0.35))
        self.register_buffer("mean", torch.zeros(shape.channels))
        self.register_buffer("variance", torch.ones(shape.channels))

    def forward(self, inputs: Tensor, hardness: float) -> Tensor:
        if self.training:
            weight, step = self._quantise()
            sums = self.convolve(inputs, weight * step[:, None, None, None])
            statistics = self.mean, self.variance, self._gain(), self.shift
            currents = F.batch_norm(sums, *statistics, True, self.momentum, _EPSILON)
            return self._fire(currents, hardness, None)
        weight, bias, threshold, unit = self._fold()
        offset = THRESHOLD - (threshold - 0.5) * unit
        return self._fire(self.convolve(inputs, weight, bias), hardness, (unit, offset))

    def integers(self) -> tuple[Tensor, Tensor, Tensor]:
        return self._fold()[:3]

    @torch.no_grad()
    def keep_within_reach(self, deviations: float) -> None:
        """Lower each threshold to this far above its mean. A silent neuron gets no gradient."""
        self.shift.clamp_(min=THRESHOLD - deviations * self._gain())

    @torch.no_grad()
    def adopt(self, layer: Layer, inputs: Tensor) -> None:
        """Take on `layer`, with batch norm set for data like `inputs`."""
        self._set_weight(torch.tensor(layer.weight).to(self.weight))
        weight, step = self._quantise()
        bias, threshold = (torch.tensor(part).to(step) for part in (layer.bias, layer.threshold))
        variance, mean = torch.var_mean(self.convolve(inputs, weight), (0, 2, 3))
        self.mean.copy_(mean * step)
        unit = THRESHOLD / threshold.clamp(min=1)
        # A channel that hardly varies here still needs a gain that can be represented.
        self.variance.copy_(variance.maximum((2 * _MIN_GAIN / unit) ** 2) * step**2)
        self.gain.copy_(unit * (self.variance + _EPSILON).sqrt() / step)
        self.shift.copy_(THRESHOLD + unit * (mean + bias - threshold + 0.5))

    def _set_weight(self, weight: Tensor) -> None:
        rms = weight.square().mean((1, 2, 3), keepdim=True).sqrt().clamp(min=_EPSILON)
        self.weight.copy_(weight * _WEIGHT_RMS / rms)

    def _gain(self) -> Tensor:
        # The weights can supply a sign, and a positive gain keeps thresholds positive.
        return self.gain.abs().clamp(min=_MIN_GAIN)

    def _scaled(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        step = weight.detach().abs().amax((1, 2, 3)).clamp(min=_EPSILON) / self.largest_weight
        return weight / step[:, None, None, None], step

    def _quantise(self) -> tuple[Tensor, Tensor]:
        """Integer weights, and each channel's step between them."""
        scaled, step = self._scaled(self.weight)
        return _through(scaled, scaled.round()), step

    def _fold(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Integer weight, bias and threshold, and the normalised voltage that 1 stands for."""
        weight, step = self._quantise()
        slope = self._gain() * (self.variance + _EPSILON).rsqrt()
        unit, limit = slope * step, self.largest_parameter
        threshold = THRESHOLD / unit
        threshold = _through(threshold, threshold.round().clamp(1, limit))
        # The least sum that fires from rest is kept exactly; the bias takes up the rounding.
        least = (THRESHOLD - self.shift + slope * self.mean) / unit
        bias = threshold - _through(least, least.ceil())
        return weight, _through(bias, bias.clamp(-limit, limit)), threshold, unit

    def _fire(
        self, currents: Tensor, hardness: float, normalise: tuple[Tensor, Tensor] | None
    ) -> Tensor:
        """`normalise` is the scale and offset for integer currents, or None for normalised ones."""
        spikes: list[Tensor] = []
        steps = self._over_time(currents)
        voltage = steps[0]
        for current in steps:
            if spikes:
                kept = voltage * (1 - spikes[-1].detach()) * 0.5**self.shape.leak_shift
                voltage = current + (_through(kept, kept.floor()) if normalise else kept)
            spikes.append(spike(_affine(voltage, *normalise) if normalise else voltage, hardness))
        return torch.cat(spikes) if len(spikes) > 1 else spikes[0]

    def _over_time(self, currents: Tensor) -> tuple[Tensor, ...]:
        return currents.chunk(self.time_steps) if self.time_steps > 1 else (currents,)


def _affine(values: Tensor, scale: Tensor, offset: Tensor) -> Tensor:
    """A scale and offset for each channel, in one pass each way."""
    zeros = torch.zeros_like(scale)
    return F.batch_norm(values, zeros, zeros, scale, offset, eps=1.0)


class PixelLayer(SpikingLayer):
    """The first layer, which reads the same pixels at every time step.

    Brightness varies far more than edges or hue do, and fine detail in hue is mostly noise. The
    stored weights are therefore scaled by band, which evens out learning.
    """

    largest_weight = 15
    largest_parameter = 2**16 - 1
    _BAND_GAINS = (0.15, 1.0, 0.5, 0.15)  # brightness, hue, and the detail of each

    def forward(self, inputs: Tensor, hardness: float) -> Tensor:
        if self.training:
            return super().forward(inputs, hardness)
        with torch.autocast(inputs.device.type, enabled=False):  # its integers need 18 bits
            return super().forward(inputs, hardness)

    def _quantise(self) -> tuple[Tensor, Tensor]:
        scaled, step = self._scaled(self._by_band(self.weight, 1))
        # Rounding the running sum keeps an edge filter blind to brightness.
        totals = scaled.flatten(1).cumsum(1).round()
        rounded = F.pad(totals, (1, 0)).diff().reshape(scaled.shape)
        return _through(scaled, rounded.clamp(-self.largest_weight, self.largest_weight)), step

    def _set_weight(self, weight: Tensor) -> None:
        super()._set_weight(self._by_band(weight, -1))

    def _by_band(self, weight: Tensor, power: int) -> Tensor:
        flat = weight.mean((2, 3), keepdim=True)
        bands = []
        for part in (flat, weight - flat):
            grey = part.mean(1, keepdim=True)
            bands += [grey, part - grey]
        scaled = [band * gain**power for band, gain in zip(bands, self._BAND_GAINS, strict=True)]
        return sum(scaled[1:], scaled[0])

    def _over_time(self, currents: Tensor) -> tuple[Tensor, ...]:
        return (currents,) * self.time_steps


class Readout(QuantisedConvolution):
    """Neurons that never fire. Their voltages after T steps, times a scale, are the logits."""

    def __init__(self, shape: LayerShape, inputs: int, time_steps: int) -> None:
        super().__init__(shape, inputs, time_steps)
        self.bias = nn.Parameter(torch.zeros(shape.channels))

    def forward(self, inputs: Tensor) -> Tensor:
        weight, bias, _ = self.integers()
        scores = torch.unflatten(self.convolve(inputs, weight, bias), 0, (self.time_steps, -1)).sum(
            0
        )
        return scores * (self.step() / self.time_steps)

    def step(self) -> Tensor:
        """The logit that a weight of 1 stands for: one for all classes, so that scores compare."""
        weight, bias = self.weight.detach().abs(), self.bias.detach().abs()
        reach = weight.sum((1, 2, 3)).max() * len(self.shape.sources) / _SCORE_WEIGHT_REACH
        in_range = self.time_steps * reach.maximum(bias.max() / _SCORE_BIAS_REACH)
        return in_range.maximum(weight.max() / self.largest_weight).clamp(min=_EPSILON)

    def integers(self) -> tuple[Tensor, Tensor, None]:
        step = self.step()
        weight, bias = self.weight / step, self.bias / step
        return _through(weight, weight.round()), _through(bias, bias.round()), None

    @torch.no_grad()
    def adopt(self, layer: Layer, rows: dict[int, int]) -> None:
        """Take on rows of `layer`: `rows` maps a class id here to its id there."""
        # A model file keeps no scale, which argmax does not need; this is a typical one.
        step = 0.12
        for own, theirs in rows.items():
            self.weight[own] = torch.tensor(layer.weight[theirs]) * step
            self.bias[own] = float(layer.bias[theirs]) * step
