"""A NIR graph in discrete time. Each node becomes a convolution or neurons, or is refused."""

from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.errors import InputError, Option
from segsnn.golden.model import DILATIONS, KERNELS, STRIDES
from segsnn.sw.nir.files import NirFile, nir
from segsnn.sw.nir.settings import SNNTORCH_DT, Original

Floats = NDArray[np.float64]

MAX_CHANNELS = 512  # past the 384 of a ring, but few enough to fold and then refuse
_NORSE_DT = 1e-3
_SPIKINGJELLY_DT = 1e-4
_FIRE_AT_THRESHOLD = ("sinabs", "spikingjelly")  # NIR's neurons fire only above it
# These mean by an r of 1 that a neuron with no leak adds its whole current, whatever their dt.
_WRITE_R_AS_ONE = ("snntorch", "norse", "sinabs")
_WHAT_IS_DT = f"the time step, which {Option('framework')} also sets"
_LOST_SUM = (
    "The exporters of snnTorch and sinabs do not see a `+` in `forward`: "
    "pass the summands to a module as its arguments"
)
_NO_DENSE = "the core is convolutional: a 1x1 Conv2d would run"
_INSTEAD = {
    "CubaLIF": "the core's neurons have no synaptic current: LIF or IF would run",
    "CubaLI": "the core's neurons have no synaptic current: I would run as the last node",
    "Delay": "the core passes spikes on in the same time step: a plain edge would run",
    "Conv1d": "the core runs images: a 1x1 or 3x3 Conv2d would run",
    "Flatten": _NO_DENSE,
}


@dataclass(frozen=True, eq=False)
class Convolution:
    """Any linear node: pools, scales and batch norms are convolutions too."""

    weight: Floats  # [out, in / groups, rows, columns]
    bias: Floats
    stride: int = 1
    padding: tuple[int, ...] = (0, 0)
    dilation: tuple[int, ...] = (1, 1)
    groups: int = 1


@dataclass(frozen=True, eq=False)
class Neurons:
    """By channel, `v = decay * v + gain * current`. With no threshold, `v` is the output."""

    decay: Floats
    gain: Floats
    threshold: Floats | None
    subtracted: Floats | None = None  # from the next voltage after a spike; None resets to zero


@dataclass(frozen=True, eq=False)
class Graph:
    """`nodes` has each node after its `sources`, from the first after the input to the last."""

    input: str
    nodes: dict[str, Convolution | Neurons]
    sources: dict[str, list[str]]
    original: Original

    @property
    def last(self) -> str:
        return next(reversed(self.nodes))

    def spent_after(self, name: str) -> list[str]:
        """The sources of a node that no later node reads."""
        last_readers = {source: each for each in self.nodes for source in self.sources[each]}
        return [source for source in self.sources[name] if last_readers[source] == name]

    @property
    def time_steps(self) -> int:
        return int(self.original.require("time_steps", "how many time steps an image lasts"))

    @property
    def normalisation(self) -> tuple[Floats, Floats]:
        """The gain and offset, by colour, that make a pixel the network's input."""
        what = "how pixels were scaled, as in (pixel / 255 - mean) / std"
        mean, std = (np.resize(self.original.require(name, what), 3) for name in ("mean", "std"))
        return 1 / (255 * std), -mean / std


def discretise(file: NirFile, original: Original) -> Graph:
    (first, *names, _), sources = _order(file)
    shape = np.ravel(file.nodes[first].input_type["input"]).tolist()
    if shape[-3:-2] != [3]:
        raise InputError(
            f"node {first!r} (Input) has shape {shape}: the core reads RGB, [3, height, width]"
        )
    original = _with_dt(original, file)
    graph, channels = Graph(first, {}, sources, original), {first: 3}
    for name in names:
        node = file.nodes[name]
        try:
            given, *others = {channels[source] for source in sources[name]}
            if others:
                raise InputError("its inputs differ in their number of channels")
            if isinstance(node, nir.LIF | nir.IF | nir.Threshold | nir.LI | nir.I):
                graph.nodes[name] = _neurons(node, given, graph, is_last=name == names[-1])
                channels[name] = given
            else:
                graph.nodes[name] = convolution = _convolution(node, given)
                channels[name] = len(convolution.bias)
        except (ValueError, TypeError, OverflowError) as error:
            cause = error if isinstance(error, InputError) else f"it is malformed: {error!r}"
            raise InputError(f"node {name!r} ({type(node).__name__}): {cause}") from None
    if not graph.nodes:
        raise InputError("there is no node between its input and its output")
    return graph


def _order(file: NirFile) -> tuple[list[str], dict[str, list[str]]]:
    """The nodes from the one input to the one output, and the sources of each."""
    sources: dict[str, list[str]] = {name: [] for name in file.nodes}
    for source, target in sorted(file.edges):
        if not {source, target} <= sources.keys() or source in sources[target]:
            raise InputError(f"the edge {(source, target)} is there twice, or lacks a node")
        sources[target].append(source)
    try:
        order = list(TopologicalSorter(sources).static_order())
    except CycleError as error:
        raise InputError(
            f"nodes {error.args[1][:-1]} form a loop: the core runs feed-forward networks"
        ) from None
    read = {source for source, _ in file.edges}
    for name, node in file.nodes.items():
        is_input, is_output = isinstance(node, nir.Input), isinstance(node, nir.Output)
        if is_input == bool(sources[name]) or is_output == (name in read):
            raise InputError(f"node {name!r} is not on a path from input to output. {_LOST_SUM}")
        if is_output and len(sources[name]) > 1:
            raise InputError(f"nodes {sources[name]} all lead to the output. {_LOST_SUM}")
    for kind in (nir.Input, nir.Output):
        if len(ends := [name for name in order if isinstance(file.nodes[name], kind)]) != 1:
            raise InputError(f"its {kind.__name__} nodes are {ends}, but the core has one")
    return order, sources


def _with_dt(original: Original, file: NirFile) -> Original:
    """Fill in the time step that the framework takes. snnTorch's files are known by theirs."""
    if original.dt is not None:
        return original
    nodes = file.nodes.values()
    try:
        leaky = [
            (float(np.min(node.tau)), float(np.min(node.r)))
            for node in nodes
            if isinstance(node, nir.LIF | nir.LI)
        ]
        leakless = [float(np.min(node.r)) for node in nodes if isinstance(node, nir.IF)]
    except (ValueError, TypeError):
        raise InputError("a neuron's tau or r is not an array of numbers") from None
    framework = original.framework
    if not framework and leaky and all(np.isclose(tau / SNNTORCH_DT, r) for tau, r in leaky):
        framework = "snntorch"
    dt = {None: None, "snntorch": SNNTORCH_DT, "norse": _NORSE_DT, "sinabs": 1.0}.get(framework)
    if framework == "norse" and any(tau < 0.999 * _NORSE_DT for tau, _ in leaky):
        dt = _NORSE_DT**2  # Norse 1.1 writes tau * dt, which would be shorter than a step
    if framework == "spikingjelly":
        # Its exporter takes any dt. An IF shows it, and so does a LIF without `decay_input`.
        shown = [1 / r for r in leakless if r > 0] + [tau / r for tau, r in leaky if r > 1]
        dt = shown[0] if shown else _SPIKINGJELLY_DT
    return replace(original, framework=framework, dt=dt)


def _leaky_step(tau: Floats, r: Floats, original: Original) -> tuple[Floats, Floats]:
    """What a step keeps of the voltage and adds of the current: tau * dv/dt = r * current - v."""
    dt = original.require("dt", _WHAT_IS_DT)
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


def _neurons(node: Any, channels: int, graph: Graph, *, is_last: bool) -> Neurons:
    original = graph.original

    def parameter(name: str) -> Floats:
        return _by_channel(getattr(node, name), name, channels)

    for name in ("v_leak", "v_reset"):
        if hasattr(node, name) and parameter(name).any():
            raise InputError(f"its {name} is not 0: the core's neurons rest at and reset to 0")
    if isinstance(node, nir.Threshold):
        return Neurons(np.zeros(channels), np.ones(channels), _finite(parameter("threshold")))
    fires = isinstance(node, nir.LIF | nir.IF)
    if not (fires or is_last):
        raise InputError("the core passes only spikes between layers: LIF or IF would run")
    if fires and is_last:
        what = "whether the classes were read from its spikes or its voltage"
        fires = original.require("readout", what) == "spikes"
    if isinstance(node, nir.LIF | nir.LI):
        decay, gain = _leaky_step(parameter("tau"), parameter("r"), original)
    else:
        decay, gain = np.ones(channels), _leakless_gain(parameter("r"), original, fires=fires)
    if not fires:
        return Neurons(decay, _finite(gain), None)
    threshold, subtracted = _finite(parameter("v_threshold")), None
    what = "whether a spike zeroes the voltage or subtracts, as snnTorch and sinabs do by default"
    if graph.time_steps > 1 and original.require("reset", what) == "subtract":
        subtracted = threshold * (1 if original.framework == "snntorch" else decay)
    if original.framework in _FIRE_AT_THRESHOLD:
        threshold = np.nextafter(threshold.astype(np.float32), -np.inf).astype(np.float64)
    return Neurons(decay, _finite(gain), threshold, subtracted)


def _convolution(node: Any, channels: int) -> Convolution:
    if isinstance(node, nir.Scale):
        return _by_itself(_by_channel(node.scale, "scale", channels), np.zeros(channels))
    if isinstance(node, nir.Affine | nir.Linear):
        weight = np.asarray(node.weight)
        diagonal = np.diagonal(weight, axis1=-2, axis2=-1)
        is_square = weight.shape[-2] == weight.shape[-1]
        if not is_square or np.count_nonzero(weight) != np.count_nonzero(diagonal):
            raise InputError(f"{_NO_DENSE}, as would a diagonal weight")
        bias = _by_channel(getattr(node, "bias", 0), "bias", channels)
        return _by_itself(_by_channel(diagonal, "weight", channels), bias)
    if isinstance(node, nir.SumPool2d | nir.AvgPool2d):
        kernel = _pair(node.kernel_size)
        stride, padding = _geometry(kernel, node.stride, node.padding, (1, 1))
        share = 1 / np.prod(kernel) if isinstance(node, nir.AvgPool2d) else 1.0
        weight = np.full((channels, 1, *kernel), share)
        return Convolution(weight, np.zeros(channels), stride, padding, groups=channels)
    if not isinstance(node, nir.Conv2d):
        raise InputError(_INSTEAD.get(type(node).__name__, "the core has nothing like it"))
    outputs, inputs, rows, columns = np.shape(node.weight)
    groups, dilation = int(node.groups), _pair(node.dilation)
    stride, padding = _geometry((rows, columns), node.stride, node.padding, dilation)
    if inputs * groups != channels or outputs % groups:
        raise InputError(f"it reads {inputs} x {groups} channels, but its input has {channels}")
    if not 0 < outputs <= MAX_CHANNELS:
        raise InputError(f"it has {outputs} channels, and a ring of the core holds 384")
    weight, bias = _finite(node.weight), _finite(_by_channel(node.bias, "bias", outputs))
    return Convolution(weight, bias, stride, padding, dilation, groups)


def _geometry(
    kernel: tuple[int, ...], stride: Any, padding: Any, dilation: tuple[int, ...]
) -> tuple[int, tuple[int, ...]]:
    """The stride and padding of a window that keeps the image's size, or halves it."""
    step, across = _pair(stride)
    if not all(1 <= side <= max(KERNELS) for side in kernel):
        raise InputError("its kernel is {}x{}: 1x1 to 3x3 would run".format(*kernel))
    if step != across or step not in STRIDES:
        raise InputError(f"its stride is {step}x{across}: 1x1 or 2x2 would run")
    if not set(dilation) <= set(DILATIONS):
        raise InputError(f"its dilation is {dilation}: 1 to {max(DILATIONS)} would run")
    spans = np.multiply(dilation, np.subtract(kernel, 1))
    if isinstance(padding, str):
        padding = {"same": spans // 2, "valid": 0}.get(padding)
    lost = spans - 2 * np.array(_pair(padding))
    if not ((lost >= 0) & (lost < step)).all():
        raise InputError(
            f"its padding of {_pair(padding)} crops or grows the image: "
            "a 1x1 or 3x3 kernel with a padding of dilation * (kernel // 2) would run"
        )
    return step, _pair(padding)


def _by_itself(scale: Floats, bias: Floats) -> Convolution:
    return Convolution(_finite(scale)[:, None, None, None], _finite(bias), groups=len(scale))


def _by_channel(value: Any, name: str, channels: int) -> Floats:
    """From a scalar, one value a channel, or [..., channels, rows, columns]."""
    array = np.asarray(value)
    first = array.flat[0] if array.size else np.nan
    if (array == first).all() and array.size:
        return np.full(channels, first, np.float64)
    if array.ndim == 1:
        array = array[:, None, None]
    if array.shape[-3:-2] == (channels,) and array.size:
        values = array.reshape(-1, *array.shape[-3:])[0, :, :1, :1]
        if (array == values).all():
            return values.ravel().astype(np.float64)
    raise InputError(f"its {name} is not one number for each of its {channels} channels")


def _pair(value: Any) -> tuple[int, ...]:
    pair = np.broadcast_to(value, 2)
    if (pair % 1).any():
        raise InputError(f"{pair.tolist()} is not a pair of whole numbers")
    return tuple(map(int, pair))


def _finite(value: Any) -> Floats:
    array = np.asarray(value, np.float64)
    if not (np.abs(array) < 1e20).all():
        raise InputError("it holds a number that is not finite, or is past 1e20")
    return array
