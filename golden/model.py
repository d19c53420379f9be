"""An integer spiking network: the data that the golden model and the core both run."""

from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field, fields
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.errors import InputError
from segsnn.golden.inputs import FrameInput, ModelInput, SpikeInput

KERNELS = (1, 3)
STRIDES = (1, 2)
DILATIONS = (1, 2, 3, 4)
LEAK_SHIFTS = (0, 1, 2)
TIME_STEPS = (1, 2, 3, 4)
MAX_SPIKE_STEPS = 64  # of a model that reads spikes
RESETS = ("zero", "subtract")
POOLS = (1, 2)
DECAY_UNIT = 16
MAX_DECAY = 3 * DECAY_UNIT
FRACTION_BITS = 3  # of a voltage that decays, or has a fine bias
CLASSIFIER_SCORE_LIMIT = 2**12  # its scores saturate, at minus this and at one less than this
INPUT = ""  # stands for a `SpikeInput` among the names of layers
SCALES = (2, 4, 8, 16)
MAX_CLASSES = 32
MAX_LAYERS = 256
PIXEL_OFFSET = 128  # the first layer reads pixel - 128
EXACT_LIMIT = 2**24  # float32 holds every integer below this
LAYER_HEADINGS = ("layer", "channels", "kernel", "stride", "dilation", "size", "weights", "reads")
# The fields of `Layer` that most layers leave at their defaults, and their types in a file.
LAYER_OPTIONS = {
    "reset": str,
    "decay": int,
    "origin": tuple,
    "size": tuple,
    "pool": int,
    "fine_bias": bool,
    "bias_once": bool,
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Layer:
    """One convolution and its neurons. Padding is `dilation * (kernel // 2)` zeros.

    `sources` names the earlier layers whose spikes, summed, are the input: more than one is a
    SEW sum. The first layer has none and reads the pixels. The last has no `threshold`: its
    neurons never fire, and their voltages are the class scores.

    reset      after a spike the voltage is "zero", or has the threshold taken off: "subtract"
    decay      a finer leak than `leak_shift`, which `nearest_decay` chooses. Either this or
               subtraction needs a `leak_shift` of 0.

    The rest are for a model that reads spikes, where any layer without sources reads those:

    origin     the input's row and column, each 0 or 1, on which the first neuron is centred
    size       the neurons' rows and columns, if fewer than have their centre on the input
    pool       with 2, readers get the sum of each 2x2 neurons; an odd row or column is left out
    fine_bias  the bias counts eighths; it needs a `leak_shift` of 0
    bias_once  the bias is added in the first time step alone, as a voltage to start from
    """

    name: str
    sources: tuple[str, ...]
    weight: NDArray[np.int8]  # [out, in, kernel, kernel]
    bias: NDArray[np.int32]  # [out]
    threshold: NDArray[np.int32] | None  # [out]
    stride: int = 1
    dilation: int = 1
    leak_shift: int = 1
    reset: str = "zero"
    decay: int = 0
    origin: tuple[int, int] = (0, 0)
    size: tuple[int, int] | None = None
    pool: int = 1
    fine_bias: bool = False
    bias_once: bool = False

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
        if self.pool > 1 and self.stride > 1:
            raise InputError(f"{where}: a layer cannot have both a stride and a pool")
        _check_choice(f"{where}: reset", self.reset, RESETS)
        _check_choice(f"{where}: pool", self.pool, POOLS)
        _check_choice(f"{where}: origin", self.origin, ((0, 0), (0, 1), (1, 0), (1, 1)))
        if self.decay not in range(MAX_DECAY + 1):
            raise InputError(f"{where}: decay is {self.decay}, not 0 to {MAX_DECAY}")
        if self.leak_shift and (changed := self.changed("reset", "decay", "fine_bias")):
            raise InputError(f"{where}: its {changed[0]} needs a leak_shift of 0")
        if self.size is not None and (len(self.size) != 2 or min(self.size) < 1):
            raise InputError(f"{where}: size is {self.size}, not rows and columns of at least 1")

    @property
    def subtracts(self) -> bool:
        return self.reset == "subtract"

    @property
    def unit(self) -> int:
        """What a weight of 1 adds to a voltage, which has a fraction if this is more than 1."""
        return 2**FRACTION_BITS if self.decay or self.fine_bias else 1

    @property
    def voltage_bias(self) -> NDArray[np.int64]:
        """What the bias adds to a voltage."""
        return self.bias.astype(np.int64) * (1 if self.fine_bias else self.unit)

    @property
    def inputs(self) -> tuple[str, ...]:
        """Its sources, or else `INPUT`."""
        return self.sources or (INPUT,)

    def changed(self, *settings: str) -> list[str]:
        """Those of `settings` that are not at their defaults."""
        defaults = {f.name: f.default for f in fields(self) if f.default is not MISSING}
        return [name for name in settings if getattr(self, name) != defaults[name]]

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
        if not self.classifies:
            _check_choice("time_steps", self.time_steps, TIME_STEPS)
        elif self.time_steps not in range(1, MAX_SPIKE_STEPS + 1):
            raise InputError(f"time_steps is {self.time_steps}, not 1 to {MAX_SPIKE_STEPS}")
        if self.logits_per_score is not None and not 0 < self.logits_per_score < np.inf:
            raise InputError(f"logits_per_score is {self.logits_per_score}, not a number above 0")
        _check_classes(self.classes, self.colours)
        check_graph(self.layers, self.input)
        if self.classifies:
            _check_classifier(self)
        if self.layers[-1].channels != len(self.classes):
            raise InputError(
                f"the last layer has {self.layers[-1].channels} channels "
                f"for {len(self.classes)} classes"
            )
        for layer in self.layers:
            _check_exact(layer, self.largest_input(layer), self.time_steps)

    @property
    def classifies(self) -> bool:
        """Whether it reads spikes, and gives one class for all of them."""
        return isinstance(self.input, SpikeInput)

    @cached_property
    def pools(self) -> dict[str, int]:
        """Each layer's `pool` by name, and that of `INPUT`."""
        return {INPUT: 1} | {layer.name: layer.pool for layer in self.layers}

    def largest_input(self, layer: Layer) -> int:
        """The largest magnitude that one of the layer's weights is multiplied by."""
        if not (layer.sources or self.classifies):
            return PIXEL_OFFSET
        return sum(self.pools[name] ** 2 for name in layer.inputs)

    def map_sizes(self, height: int = 0, width: int = 0) -> dict[str, tuple[int, int]]:
        """The rows and columns that readers get, of `INPUT` and of each layer after its pool.

        `height` and `width` are an image's. A classifier's input has a size of its own.
        """
        spikes = self.input
        sizes = {INPUT: spikes.shape[1:] if isinstance(spikes, SpikeInput) else (height, width)}
        for layer in self.layers:
            rows, columns = neuron_grid(layer, *sizes[layer.inputs[0]])
            sizes[layer.name] = rows // layer.pool, columns // layer.pool
        return sizes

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
        if self.classifies:
            sizes = {name: f"{w}x{h}" for name, (h, w) in self.map_sizes().items()}
        else:
            sizes = {name: f"1/{scale}" for name, scale in layer_scales(self.layers).items()}
        return [
            (
                layer.name,
                layer.channels,
                f"{layer.kernel}x{layer.kernel}",
                layer.stride,
                layer.dilation,
                sizes[layer.name] + " pooled" * (layer.pool > 1),
                layer.weight.size,
                " + ".join(layer.sources) or ("spikes" if self.classifies else "pixels"),
            )
            for layer in self.layers
        ]

    def __repr__(self) -> str:
        return f"<Model: {self.summary}, {len(self.classes)} classes>"

    def _repr_html_(self) -> str:
        from segsnn.golden.model_page import model_page  # which imports this module

        return model_page(self)


def neuron_grid(layer: Layer, rows: int, columns: int) -> tuple[int, int]:
    """The layer's rows and columns of neurons, on an input of this size."""
    sides = zip(layer.origin, (rows, columns), strict=True)
    most = [len(range(first, side, layer.stride)) for first, side in sides]
    down, across = layer.size or most
    if down > most[0] or across > most[1] or min(down, across) < layer.pool:
        raise InputError(
            f"layer {layer.name!r}: an input of {columns}x{rows} has no room for its "
            f"{max(across, layer.pool)}x{max(down, layer.pool)} neurons"
        )
    return down - down % layer.pool, across - across % layer.pool


def decay_shifts(decay: int, time_steps: int) -> list[int]:
    """After each step a voltage v loses `v >> shift`, or nothing where the shift is 0.

    There are four levels: no loss, an eighth, a quarter and a half. The steps alternate between
    two of them, so that their mean level is `decay / DECAY_UNIT`.
    """
    totals = [(step * decay + DECAY_UNIT // 2) // DECAY_UNIT for step in range(time_steps + 1)]
    return [(0, 3, 2, 1)[after - before] for before, after in pairwise(totals)]


def decay_factor(decay: int) -> float:
    """The share of a voltage that a step keeps, as a geometric mean: often called beta."""
    kept = [1 - 0.5**shift for shift in decay_shifts(decay, DECAY_UNIT) if shift]
    return float(np.prod(kept) ** (1 / DECAY_UNIT))


def nearest_decay(factor: float) -> int:
    return min(range(MAX_DECAY + 1), key=lambda decay: abs(decay_factor(decay) - factor))


def _check_choice(what: str, value: object, choices: tuple[object, ...]) -> None:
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


def check_graph(layers: tuple[Layer, ...], reads: ModelInput | None = None) -> None:
    """Raise `InputError` unless the layers join up, on an input of spikes or else of pixels."""
    check_layer_count(len(layers))
    if len(layers) < 2:
        raise InputError("a model needs a layer that reads pixels and one that gives scores")
    spikes = isinstance(reads, SpikeInput)
    input_channels = reads.shape[0] if isinstance(reads, SpikeInput) else 3
    channels: dict[str, int] = {}
    for layer in layers:
        where = f"layer {layer.name!r}"
        if layer.name in channels:
            raise InputError(f"{where}: the name is used twice")
        if layer.name == INPUT:
            raise InputError("a layer's name is empty")
        if not spikes and bool(layer.sources) == (layer is layers[0]):
            raise InputError(f"{where}: every layer but the first must have sources")
        if (layer.threshold is None) != (layer is layers[-1]):
            raise InputError(f"{where}: every layer but the last must have a threshold")
        if len(set(layer.sources)) != len(layer.sources):
            raise InputError(f"{where}: a source is named twice")
        for source in layer.sources:
            if source not in channels:
                raise InputError(f"{where}: source {source!r} is not an earlier layer")
        for given in [channels[source] for source in layer.sources] or [input_channels]:
            if given != layer.weight.shape[1]:
                raise InputError(
                    f"{where}: its weight reads {layer.weight.shape[1]} channels, "
                    f"but its input has {given}"
                )
        channels[layer.name] = layer.channels
    if not spikes:
        _check_segmenter(layers)


def _check_classifier(model: Model) -> None:
    sizes = model.map_sizes()
    for layer in model.layers:
        if layer.dilation > 1:
            raise InputError(f"layer {layer.name!r}: a model that reads spikes has no dilation")
        if len({(sizes[name], model.pools[name]) for name in layer.inputs}) > 1:
            raise InputError(f"layer {layer.name!r}: its sources differ in size or in pool")
    last = model.layers[-1]
    if sizes[last.name] != (1, 1) or last.pool > 1:
        raise InputError(f"layer {last.name!r}: a classifier ends in 1x1 neurons, with no pool")


def _check_segmenter(layers: tuple[Layer, ...]) -> None:
    for layer in layers:
        if changed := layer.changed("origin", "size", "pool", "fine_bias", "bias_once"):
            raise InputError(f"layer {layer.name!r}: {changed[0]} is for a model that reads spikes")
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


def _check_exact(layer: Layer, largest_input: int, time_steps: int) -> None:
    weights = np.abs(layer.weight, dtype=np.float64).sum(axis=(1, 2, 3))
    reach = time_steps * (largest_input * weights + np.abs(layer.bias, dtype=np.float64)).max()
    reach *= layer.unit
    if reach >= EXACT_LIMIT:
        raise InputError(f"layer {layer.name!r}: a voltage could reach {reach:.0f}, past 24 bits")
