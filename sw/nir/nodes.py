"""One NIR node in discrete time: a convolution or neurons, or else the reason why it is neither."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.errors import InputError, Option
from segsnn.golden.model import DILATIONS, KERNELS, STRIDES
from segsnn.hw.limits import CORES, MAX_SLOTS
from segsnn.sw.nir.files import nir
from segsnn.sw.nir.settings import Original

Floats = NDArray[np.float64]
Pair = tuple[int, int]  # along the rows, then along the columns
Sides = NDArray[np.int64]  # such a pair, to calculate with

RING_CHANNELS = MAX_SLOTS * CORES["full"].lanes
MAX_CHANNELS = 512  # past those of a ring, but few enough to fold and then refuse
MAX_WINDOW = 256  # the side of a kernel, a stride or a padding
SYNAPTIC_KINDS = nir.CubaLIF | nir.CubaLI
LEAKY_KINDS = nir.LIF | nir.LI | SYNAPTIC_KINDS
NEURON_KINDS = LEAKY_KINDS | nir.IF | nir.Threshold | nir.I
_LINEAR_KINDS = (
    nir.Conv2d | nir.Affine | nir.Linear | nir.Scale | nir.SumPool2d | nir.AvgPool2d | nir.Flatten
)
_FIRE_AT_THRESHOLD = ("sinabs", "spikingjelly")  # NIR's neurons fire only above it
# These mean by an r of 1 that a neuron with no leak adds its whole current, whatever their dt.
_WRITE_R_AS_ONE = ("snntorch", "norse", "sinabs")
_WHAT_IS_DT = f"the time step, which {Option('framework')} also sets"
_NO_DENSE = "a segmenter is convolutional: a 1x1 Conv2d would run"
_INSTEAD = {
    "Delay": "the core passes spikes on in the same time step: a plain edge would run",
    "Conv1d": "the core runs images: a Conv2d would run",
}


class Shape(NamedTuple):
    """Of a node's output. A segmenter's maps may have any size, and then state none."""

    channels: int
    size: Pair | None = None

    @property
    def values(self) -> int:
        """In all, or 0 if it states no size."""
        return self.channels * math.prod(self.size or (0,))


@dataclass(frozen=True, eq=False)
class Convolution:
    """Any linear node. A dense layer is a convolution whose kernel covers its input."""

    weight: Floats  # [out, in / groups, rows, columns]
    bias: Floats
    stride: int = 1
    padding: Pair = (0, 0)
    dilation: Pair = (1, 1)
    groups: int = 1

    @property
    def spans(self) -> Sides:
        """From the first row and column that the kernel reads to the last."""
        return np.multiply(self.dilation, np.subtract(self.weight.shape[2:], 1))

    def shape_after(self, given: Shape) -> Shape:
        if given.size is None:
            return Shape(len(self.bias))
        sides = (np.add(given.size, np.multiply(self.padding, 2)) - self.spans - 1) // self.stride
        if sides.min() < 0:
            raise InputError("its window is larger than its {}x{} input".format(*given.size))
        return Shape(len(self.bias), _pair(sides + 1))


@dataclass(frozen=True, eq=False)
class Neurons:
    """By channel, `v = decay * v + gain * current`. With no threshold, `v` is the output."""

    decay: Floats
    gain: Floats
    threshold: Floats | None
    subtracted: Floats | None = None  # from the next voltage after a spike; None resets to zero
    several: bool = False  # spikes in one step: as many as the voltage holds thresholds
    synapse: Floats | None = None  # the share of its current that a step hands on to the next
    averaged: bool = False  # the output is the mean of `v` over the steps, and not the last


def check_kind(node: Any) -> None:
    if not isinstance(node, NEURON_KINDS | _LINEAR_KINDS | nir.Input | nir.Output):
        raise InputError(_INSTEAD.get(type(node).__name__, "the core has nothing like it"))


def to_neurons(node: Any, given: Shape, original: Original, *, is_last: bool) -> Neurons:
    def parameter(name: str) -> Floats:
        return _by_channel(getattr(node, name), name, given)

    for name in ("v_leak", "v_reset"):
        if hasattr(node, name) and parameter(name).any():
            raise InputError(f"its {name} is not 0: the core's neurons rest at and reset to 0")
    if isinstance(node, nir.Threshold):
        return Neurons(
            np.zeros(given.channels), np.ones(given.channels), _finite(parameter("threshold"))
        )
    fires = isinstance(node, nir.LIF | nir.IF | nir.CubaLIF)
    if not (fires or is_last):
        raise InputError("the core passes only spikes between layers: LIF or IF would run")
    if fires and is_last:
        what = "whether the classes were read from its spikes or its voltage"
        fires = original.require("readout", what) == "spikes"
    synapse = None
    if isinstance(node, SYNAPTIC_KINDS):
        decay, gain = _leaky_step(parameter("tau_mem"), parameter("r"), original)
        synapse, taken = _leaky_step(parameter("tau_syn"), w_in := parameter("w_in"), original)
        # Norse adds the whole input to the current, and writes no w_in.
        gain = gain * (w_in if original.framework == "norse" else taken)
    elif isinstance(node, LEAKY_KINDS):
        decay, gain = _leaky_step(parameter("tau"), parameter("r"), original)
    else:
        decay, gain = np.ones(given.channels), _leakless_gain(parameter("r"), original, fires=fires)
    if not fires:
        averaged = original.readout == "mean"
        return Neurons(decay, _finite(gain), None, synapse=synapse, averaged=averaged)
    threshold, subtracted = _finite(parameter("v_threshold")), None
    what = "whether a spike zeroes the voltage or subtracts, as snnTorch and sinabs do by default"
    if original.steps > 1 and original.require("reset", what) == "subtract":
        subtracted = threshold * (1 if original.framework == "snntorch" else decay)
    if original.framework in _FIRE_AT_THRESHOLD:
        threshold = np.nextafter(threshold.astype(np.float32), -np.inf).astype(np.float64)
    several = subtracted is not None and original.spikes == "several"
    return Neurons(decay, _finite(gain), threshold, subtracted, several, synapse)


def _leaky_step(tau: Floats, r: Floats, original: Original) -> tuple[Floats, Floats]:
    """What a step keeps of the voltage and adds of the current: tau * dv/dt = r * current - v."""
    dt = original.require("dt", _WHAT_IS_DT)
    if original.framework == "snntorch":  # which clamps a learnt beta to 0..1, but not in a file
        is_past_an_end = (tau < dt) & np.isclose(tau / dt, r)
        clamped = np.where(tau < 0, np.inf, 1)
        tau, r = np.where(is_past_an_end, clamped * dt, tau), np.where(is_past_an_end, clamped, r)
    if not (tau > 0).all() or (original.framework != "sinabs" and tau.min() < 0.999 * dt):
        raise InputError(f"its tau of {tau.min():g} is shorter than the {Option('dt')} of {dt:g}")
    loss = -np.expm1(-dt / tau) if original.framework == "sinabs" else dt / tau
    endless = np.isinf(tau) & np.isinf(r)  # what snnTorch writes for a beta of 1
    return 1 - loss, np.where(endless, 1, np.where(endless, 1, r) * loss)


def _leakless_gain(r: Floats, original: Original, *, fires: bool) -> Floats:
    """What a step adds of the current, by NIR's equation dv/dt = r * current."""
    if original.framework in _WRITE_R_AS_ONE and (r == 1).all():
        return r
    # With no dt, an r of 1 can only mean the same. Scores keep their order at any scale.
    if original.dt is None and ((r == 1).all() or not fires):
        return r
    return r * float(original.require("dt", _WHAT_IS_DT))


def to_convolution(node: Any, given: Shape) -> Convolution:
    channels = given.channels
    if isinstance(node, nir.Scale):
        return _by_itself(_by_channel(node.scale, "scale", given), np.zeros(channels))
    if isinstance(node, nir.Flatten):
        if given.size is None:
            raise InputError(_NO_DENSE)
        return unchanged(given)  # the dense layer after it takes the shape instead
    if isinstance(node, nir.Affine | nir.Linear):
        return _dense(np.asarray(node.weight), getattr(node, "bias", 0), given)
    if isinstance(node, nir.SumPool2d | nir.AvgPool2d):
        kernel = _pair(node.kernel_size)
        _check_window("kernel", kernel, 1)
        share = 1 / np.prod(kernel) if isinstance(node, nir.AvgPool2d) else 1.0
        weight = np.broadcast_to(share, (channels, 1, *kernel))
        return _windowed(node, weight, np.zeros(channels), (1, 1), channels)
    check_kind(node)
    outputs, inputs, _, _ = np.shape(node.weight)
    groups = int(node.groups)
    if inputs * groups != channels or outputs % groups:
        raise InputError(f"it reads {inputs} x {groups} channels, but its input has {channels}")
    bias = _finite(_by_channel(node.bias, "bias", Shape(outputs)))
    return _windowed(node, _finite(node.weight), bias, _pair(node.dilation), groups)


def check_runs(node: Convolution, given: Shape) -> None:
    """The limits that a well-formed node can be past. A segmenter's keeps or halves the size."""
    most = RING_CHANNELS if given.size else MAX_CHANNELS
    if not 0 < len(node.bias) <= most and len(node.bias) != given.channels:
        raise InputError(
            f"it has {len(node.bias)} channels, and a ring of the core holds {RING_CHANNELS}"
        )
    if given.size:
        return
    if max(kernel := node.weight.shape[2:]) > max(KERNELS):
        raise InputError("its kernel is {}x{}: 1x1 to 3x3 would run".format(*kernel))
    if node.stride not in STRIDES:
        raise InputError(f"its stride is {node.stride}: 1 or 2 would run")
    if not set(node.dilation) <= set(DILATIONS):
        raise InputError(f"its dilation is {node.dilation}: 1 to {max(DILATIONS)} would run")
    lost = node.spans - np.multiply(node.padding, 2)
    if not ((lost >= 0) & (lost < node.stride)).all():
        raise InputError(
            f"its padding of {node.padding} crops or grows the image: "
            "a 1x1 or 3x3 kernel with a padding of dilation * (kernel // 2) would run"
        )


def unchanged(given: Shape) -> Convolution:
    return _by_itself(np.ones(given.channels), np.zeros(given.channels))


def meant_dense_shape(weight: NDArray, given: Shape) -> Shape:
    """Of a dense layer's output, even if its weight is transposed or does not suit its input."""
    *_, outputs, inputs = weight.shape
    return Shape(inputs if outputs == given.values else outputs, (1, 1))


def _dense(weight: NDArray, bias: Any, given: Shape) -> Convolution:
    """A diagonal weight with a number for each channel is a batch norm."""
    *_, outputs, inputs = weight.shape
    if given.size and inputs == given.values:
        kernels = _finite(weight).reshape(outputs, given.channels, *given.size)
        return Convolution(kernels, _finite(_by_channel(bias, "bias", Shape(outputs))))
    diagonal = np.diagonal(weight, axis1=-2, axis2=-1)
    if outputs == inputs and np.count_nonzero(weight) == np.count_nonzero(diagonal):
        return _by_itself(_by_channel(diagonal, "weight", given), _by_channel(bias, "bias", given))
    if given.size:
        habit = "dropped a node that NIR lacks, such as a MaxPool2d, or miswritten a pool's stride"
        if outputs == given.values:
            habit = "transposed its weight, as Spyx once did"
        raise InputError(
            f"it reads {inputs:,} values, but its input has {given.values:,}. "
            f"An exporter may have {habit}"
        )
    raise InputError(f"{_NO_DENSE}, as would a diagonal weight")


def _windowed(node: Any, weight: Floats, bias: Floats, dilation: Pair, groups: int) -> Convolution:
    stride, across = _pair(node.stride)
    if stride != across:
        raise InputError(f"its stride is {stride}x{across}: the same along both axes would run")
    padding, spans = node.padding, np.multiply(dilation, np.subtract(weight.shape[2:], 1))
    if isinstance(padding, str):
        padding = {"same": spans / 2, "valid": 0}.get(padding)
    _check_window("stride", (stride, across), 1)
    _check_window("dilation", dilation, 1)
    _check_window("kernel", _pair(spans + 1), 1)
    _check_window("padding", _pair(padding), 0)
    return Convolution(weight, bias, stride, _pair(padding), dilation, groups)


def _check_window(name: str, sides: Pair, least: int) -> None:
    if not all(least <= side <= MAX_WINDOW for side in sides):
        raise InputError(f"its {name} is {sides[0]}x{sides[1]}, not {least} to {MAX_WINDOW}")


def _by_itself(scale: Floats, bias: Floats) -> Convolution:
    return Convolution(_finite(scale)[:, None, None, None], _finite(bias), groups=len(scale))


def _by_channel(value: Any, name: str, shape: Shape) -> Floats:
    """From a scalar, one value a channel, or one a neuron."""
    array, channels = np.asarray(value), shape.channels
    first = array.flat[0] if array.size else np.nan
    if (array == first).all() and array.size:
        return np.full(channels, first, np.float64)
    if shape.size and array.size == shape.values:
        array = array.reshape(channels, *shape.size)
    elif array.ndim == 1:
        array = array[:, None, None]
    if array.shape[-3:-2] == (channels,) and array.size:
        values = array.reshape(-1, *array.shape[-3:])[0, :, :1, :1]
        if (array == values).all():
            return values.ravel().astype(np.float64)
    raise InputError(f"its {name} is not one number for each of its {channels} channels")


def _pair(value: Any) -> Pair:
    pair = np.broadcast_to(value, 2)
    if (pair % 1).any():
        raise InputError(f"{pair.tolist()} is not a pair of whole numbers")
    return int(pair[0]), int(pair[1])


def _finite(value: Any) -> Floats:
    array = np.asarray(value, np.float64)
    if not (np.abs(array) < 1e20).all():
        raise InputError("it holds a number that is not finite, or is past 1e20")
    return array
