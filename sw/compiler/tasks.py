"""Cuts layers into tasks, each as many channels as the core has lanes."""

from dataclasses import dataclass

from segsnn.golden.errors import InputError
from segsnn.golden.model import Layer, Model
from segsnn.hw.limits import KERNEL, Limits
from segsnn.sw.compiler.sizes import ceil_div


@dataclass(eq=False)
class Task:
    """One group of a layer's output channels. `place_weights` fills in where its weights lie."""

    number: int
    layer: Layer
    group: int
    lanes: int
    clusters: tuple[int, ...] = ()
    block: int = 0
    parameter_word: int = 0

    @property
    def channels(self) -> slice:
        first = self.group * self.lanes
        return slice(first, min(first + self.lanes, self.layer.channels))

    @property
    def words(self) -> range:
        """Its weights in the weight memory, a word for each input channel."""
        first = self.block * self.lanes
        return range(first, first + self.layer.weight.shape[1])

    @property
    def blocks(self) -> int:
        return ceil_div(len(self.words), self.lanes)


def plan_tasks(model: Model, limits: Limits) -> list[Task]:
    """Every task but the upsampler, which follows them."""
    _check_shape(model, limits)
    lanes, most = limits.lanes, limits.tasks - 1
    groups = [(layer, g) for layer in model.layers for g in range(ceil_div(layer.channels, lanes))]
    if len(groups) > most:
        raise InputError(
            f"layer {groups[most][0].name!r}: the core runs {most} groups of "
            f"{lanes} channels in all, and this model has {len(groups)}"
        )
    return [Task(number, layer, group, lanes) for number, (layer, group) in enumerate(groups)]


def _check_shape(model: Model, limits: Limits) -> None:
    stem, readout = model.layers[0], model.layers[-1]
    if (stem.kernel, stem.stride) != (KERNEL, 2) or stem.channels > limits.stem_channels:
        raise InputError(
            f"layer {stem.name!r}: the core's first layer is 3x3 with stride 2 and at most "
            f"{limits.stem_channels} channels, not {stem.kernel}x{stem.kernel} with stride "
            f"{stem.stride} and {stem.channels}"
        )
    if not 2 <= readout.channels <= limits.lanes:
        raise InputError(
            f"layer {readout.name!r}: the core needs at least 2 classes and at most "
            f"{limits.lanes}, not {readout.channels}"
        )
    read = {source for layer in model.layers for source in layer.sources}
    for layer in model.layers[:-1]:
        if layer.name not in read:
            raise InputError(f"layer {layer.name!r}: no layer reads its spikes")
