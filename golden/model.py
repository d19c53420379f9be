"""An integer spiking network: the data that the golden model and the core both run."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.errors import InputError
from segsnn.golden.inputs import FrameInput, ModelInput

KERNELS = (1, 3)
STRIDES = (1, 2)
DILATIONS = (1, 2, 3, 4)
LEAK_SHIFTS = (0, 1, 2)
TIME_STEPS = (1, 2, 3, 4)
SCALES = (2, 4, 8, 16)
MAX_CLASSES = 32
MAX_LAYERS = 256
PIXEL_OFFSET = 128  # the first layer reads pixel - 128
EXACT_LIMIT = 2**24  # float32 holds every integer below this
LAYER_HEADINGS = ("layer", "channels", "kernel", "stride", "dilation", "size", "weights", "reads")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Layer:
    """One convolution and its neurons. Padding is `dilation * (kernel // 2)` zeros.

    `sources` names the earlier layers whose spikes, summed, are the input: more than one is a
    SEW sum. The first layer has none and reads the pixels. The last has no `threshold`: its
    neurons never fire, and their voltages are the class scores.
    """

    name: str
    sources: tuple[str, ...]
    weight: NDArray[np.int8]  # [out, in, kernel, kernel]
    bias: NDArray[np.int32]  # [out]
    threshold: NDArray[np.int32] | None  # [out]
    stride: int = 1
    dilation: int = 1
    leak_shift: int = 1

    def __post_init__(self) -> None:
        where = f"layer {self.name!r}"
        shape = self.weight.shape
        if len(shape) != 4 or shape[2] != shape[3] or 0 in shape:
            raise InputError(f"{where}: weight has shape {shape}, not [out, in, kernel, kernel]")
        for part, array in self.arrays.items():
            if array.dtype.kind != "i":
                raise InputError(f"{where}: {part} is {array.dtype}, not a signed integer type")
            if part != "weight" and array.shape != shape[:1]:
                raise InputError(f"{where}: {part} has shape {array.shape}, not {shape[:1]}")
        _check_choice(f"{where}: kernel", self.kernel, KERNELS)
        _check_choice(f"{where}: stride", self.stride, STRIDES)
        _check_choice(f"{where}: dilation", self.dilation, DILATIONS)
        _check_choice(f"{where}: leak_shift", self.leak_shift, LEAK_SHIFTS)
        if self.dilation > 1 and self.stride > 1:
            raise InputError(f"{where}: a layer cannot have both a stride and a dilation")

    @property
    def arrays(self) -> dict[str, NDArray[np.signedinteger]]:
        """Weight, bias and, if the layer has one, threshold."""
        threshold = {} if self.threshold is None else {"threshold": self.threshold}
        return {"weight": self.weight, "bias": self.bias, **threshold}

    @property
    def channels(self) -> int:
        return int(self.weight.shape[0])

    @property
    def kernel(self) -> int:
        return int(self.weight.shape[2])

    def __repr__(self) -> str:
        return (
            f"<Layer {self.name!r}: {self.weight.shape[1]} to {self.channels} channels, "
            f"{self.kernel}x{self.kernel}, stride {self.stride}, dilation {self.dilation}>"
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model:
    """Layers in an order that puts each after its sources, and what the scores mean.

    Construction raises `InputError` unless this is a well-formed network. Whether it fits a
    core is the compiler's question.
    """

    layers: tuple[Layer, ...]
    classes: tuple[str, ...]
    colours: tuple[tuple[int, int, int], ...]
    time_steps: int = 1
    input: ModelInput = field(default_factory=FrameInput)
    logits_per_score: float | None = None  # turns scores into probabilities, once calibrated
    provenance: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _check_choice("time_steps", self.time_steps, TIME_STEPS)
        if self.logits_per_score is not None and not 0 < self.logits_per_score < np.inf:
            raise InputError(f"logits_per_score is {self.logits_per_score}, not a number above 0")
        _check_classes(self.classes, self.colours)
        _check_graph(self.layers)
        if self.layers[-1].channels != len(self.classes):
            raise InputError(
                f"the last layer has {self.layers[-1].channels} channels "
                f"for {len(self.classes)} classes"
            )
        for layer in self.layers:
            _check_exact(layer, self.time_steps)

    @property
    def scale(self) -> int:
        """Pixels to a cell of the class scores, along each side."""
        return layer_scales(self.layers)[self.layers[-1].name]

    @property
    def alignment(self) -> int:
        """A view that starts on a multiple of this has the neurons that the whole frame has."""
        return max(layer_scales(self.layers).values())

    @property
    def weight_count(self) -> int:
        return sum(layer.weight.size for layer in self.layers)

    @property
    def summary(self) -> str:
        return f"{len(self.layers)} layers, {self.weight_count:,} weights, T = {self.time_steps}"

    def layer_rows(self) -> list[tuple[str | int, ...]]:
        """A table of the layers, under `LAYER_HEADINGS`."""
        scales = layer_scales(self.layers)
        return [
            (
                layer.name,
                layer.channels,
                f"{layer.kernel}x{layer.kernel}",
                layer.stride,
                layer.dilation,
                f"1/{scales[layer.name]}",
                layer.weight.size,
                " + ".join(layer.sources) or "pixels",
            )
            for layer in self.layers
        ]

    def __repr__(self) -> str:
        return f"<Model: {self.summary}, {len(self.classes)} classes>"

    def _repr_html_(self) -> str:
        from segsnn.golden.model_page import model_page  # which imports this module

        return model_page(self)


def _check_choice(what: str, value: int, choices: tuple[int, ...]) -> None:
    if value not in choices:
        raise InputError(f"{what} is {value}, not one of {', '.join(map(str, choices))}")


def _check_classes(classes: tuple[str, ...], colours: tuple[tuple[int, int, int], ...]) -> None:
    if not 1 <= len(classes) <= MAX_CLASSES:
        raise InputError(f"there are {len(classes)} classes, not 1 to {MAX_CLASSES}")
    if len(set(classes)) != len(classes) or not all(classes):
        raise InputError(f"class names must be distinct and not empty: {list(classes)}")
    if len(colours) != len(classes):
        raise InputError(f"there are {len(colours)} colours for {len(classes)} classes")
    for name, colour in zip(classes, colours, strict=True):
        if len(colour) != 3 or not all(0 <= value <= 255 for value in colour):
            raise InputError(f"class {name!r}: colour {colour} is not three values of 0 to 255")


def check_layer_count(count: int) -> None:
    if count > MAX_LAYERS:
        raise InputError(f"{count:,} layers are over the limit of {MAX_LAYERS}")


def _check_graph(layers: tuple[Layer, ...]) -> None:
    check_layer_count(len(layers))
    if len(layers) < 2:
        raise InputError("a model needs a layer that reads pixels and one that gives scores")
    channels: dict[str, int] = {}
    for layer in layers:
        where = f"layer {layer.name!r}"
        if layer.name in channels:
            raise InputError(f"{where}: the name is used twice")
        if bool(layer.sources) == (layer is layers[0]):
            raise InputError(f"{where}: every layer but the first must have sources")
        if (layer.threshold is None) != (layer is layers[-1]):
            raise InputError(f"{where}: every layer but the last must have a threshold")
        if len(set(layer.sources)) != len(layer.sources):
            raise InputError(f"{where}: a source is named twice")
        for source in layer.sources:
            if source not in channels:
                raise InputError(f"{where}: source {source!r} is not an earlier layer")
        for given in [channels[source] for source in layer.sources] or [3]:
            if given != layer.weight.shape[1]:
                raise InputError(
                    f"{where}: its weight reads {layer.weight.shape[1]} channels, "
                    f"but its input has {given}"
                )
        channels[layer.name] = layer.channels
    scales = layer_scales(layers)
    for layer in layers:
        if len({scales[source] for source in layer.sources}) > 1:
            raise InputError(f"layer {layer.name!r}: its sources differ in scale")
    _check_choice("the product of the strides", scales[layers[-1].name], SCALES)


def layer_scales(layers: tuple[Layer, ...]) -> dict[str, int]:
    """Pixels to a neuron, along each side, by layer name."""
    scales: dict[str, int] = {}
    for layer in layers:
        scales[layer.name] = layer.stride * (scales[layer.sources[0]] if layer.sources else 1)
    return scales


def _check_exact(layer: Layer, time_steps: int) -> None:
    largest_input = len(layer.sources) or PIXEL_OFFSET
    weights = np.abs(layer.weight, dtype=np.float64).sum(axis=(1, 2, 3))
    reach = time_steps * (largest_input * weights + np.abs(layer.bias, dtype=np.float64)).max()
    if reach >= EXACT_LIMIT:
        raise InputError(f"layer {layer.name!r}: a voltage could reach {reach:.0f}, past 24 bits")
