"""Cuts layers into tasks, each as many channels as the core has lanes."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, replace

from segsnn.golden.model import Layer, Model
from segsnn.hw.limits import CORES, KERNEL, SWEEP_NEURONS, Limits
from segsnn.sw.compiler.graph import core_layers, named
from segsnn.sw.compiler.sizes import ceil_div


@dataclass(eq=False)
class Task:
    """One group of a layer's output channels. `place_weights` fills in where its weights lie."""

    layer: Layer
    group: int
    lanes: int
    number: int = 0
    clusters: tuple[int, ...] = ()
    block: int = 0
    parameter_word: int = 0
    parity: int | None = None  # it makes only the even or only the odd rows

    @property
    def rows_read(self) -> tuple[int, int]:
        """The input's row on which its first job is centred, and the rows from job to job."""
        step = self.layer.stride if self.parity is None else 2
        return self.layer.origin[0] + (self.parity or 0), step

    @property
    def rows_written(self) -> tuple[int, int]:
        """The same for its ring. Both rows under a pool go into one row of that."""
        return (0, 1) if self.parity is None or self.layer.pool > 1 else (self.parity, 2)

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
    first, *others = core_layers(model)
    tasks = [Task(first, 0, limits.lanes)]
    for layer in others:
        tasks += [
            Task(layer, g, limits.lanes) for g in range(ceil_div(layer.channels, limits.lanes))
        ]
    return tasks


def split_by_rows(tasks: list[Task], halved: Container[Task]) -> list[Task]:
    """Numbered, with two tasks for each of `halved`, for its even and odd rows."""
    parts = ((task, p) for task in tasks for p in ((0, 1) if task in halved else (None,)))
    return [replace(task, number=n, parity=parity) for n, (task, parity) in enumerate(parts)]


def shape_obstacles(model: Model, tasks: list[Task], limits: Limits) -> Iterator[str]:
    if not limits.spike_input:
        yield from _lacking(model)
    yield from _too_wide(model) if model.classifies else _stem_obstacles(model.layers[0], limits)
    readout = model.layers[-1]
    if not 2 <= readout.channels <= limits.lanes:
        yield (
            f"{named(readout)}: the core needs at least 2 classes and at most "
            f"{limits.lanes}, not {readout.channels}"
        )
    read = {source for layer in model.layers for source in layer.sources}
    for layer in model.layers[:-1]:
        if layer.name not in read:
            yield f"{named(layer)}: no layer reads its spikes"
    # The two rows under a pool are a task each.
    groups, most = [task for task in tasks for _ in range(task.layer.pool)], limits.tasks - 1
    if len(groups) > most:
        yield (
            f"{named(groups[most].layer)}: the core runs {most} groups of "
            f"{limits.lanes} channels in all, and this model has {len(groups)}"
        )


def _lacking(model: Model) -> Iterator[str]:
    having = " or ".join(name for name, core in CORES.items() if core.spike_input)
    if model.classifies:
        yield f"this core has no spike input, which needs the {having} core"
    elif layers := [layer for layer in model.layers[:-1] if layer.changed("reset", "decay")]:
        yield f"{named(layers[0])}: this core's neurons neither subtract nor decay; {having}'s do"


def _too_wide(model: Model) -> Iterator[str]:
    sizes = model.map_sizes()
    for layer in model.layers:
        if (columns := sizes[layer.name][1] * layer.pool) > SWEEP_NEURONS:
            yield (
                f"{named(layer)}: it has {columns} columns of neurons, "
                f"and the core holds the voltages of {SWEEP_NEURONS}"
            )


def _stem_obstacles(stem: Layer, limits: Limits) -> Iterator[str]:
    if (stem.kernel, stem.stride) != (KERNEL, 2) or stem.channels > limits.stem_channels:
        yield (
            f"{named(stem)}: the core's first layer is 3x3 with stride 2 and at most "
            f"{limits.stem_channels} channels, not {stem.kernel}x{stem.kernel} with stride "
            f"{stem.stride} and {stem.channels}"
        )
    if stem.decay:
        yield f"{named(stem)}: a layer that reads pixels has no decay, only a leak_shift"
