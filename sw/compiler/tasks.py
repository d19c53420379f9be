"""Cuts layers into tasks, and finds their weights a place in the clusters' banks."""

from dataclasses import dataclass

from segsnn.golden.errors import InputError
from segsnn.golden.model import Layer, Model, layer_scales
from segsnn.hw.limits import CLUSTERS, KERNEL, LANES, STEM_CHANNELS, Limits
from segsnn.hw.program import FIRST_WEIGHT_BLOCK, MAX_TASKS, READOUT_CLUSTER


def groups_of(channels: int) -> int:
    return -(-channels // LANES)


@dataclass(eq=False)
class Task:
    """One group of a layer's output channels, and where its weights lie."""

    number: int
    layer: Layer
    group: int
    clusters: tuple[int, ...] = ()
    block: int = 0

    @property
    def channels(self) -> slice:
        return slice(self.group * LANES, min((self.group + 1) * LANES, self.layer.channels))

    @property
    def blocks(self) -> int:
        """A block holds the weights of 32 input channels."""
        return groups_of(self.layer.weight.shape[1])


def plan_tasks(model: Model, limits: Limits) -> list[Task]:
    """Every task but the upsampler, which follows them."""
    _check_shape(model)
    pieces = [(layer, g) for layer in model.layers for g in range(groups_of(layer.channels))]
    if len(pieces) >= MAX_TASKS:
        raise InputError(
            f"layer {pieces[MAX_TASKS - 1][0].name!r}: the core runs {MAX_TASKS - 1} groups of "
            f"{LANES} channels in all, and this model has {len(pieces)}"
        )
    tasks = [Task(number, *piece) for number, piece in enumerate(pieces)]
    _place(tasks[1:], layer_scales(model.layers), limits.weight_words // LANES)
    return tasks


def _check_shape(model: Model) -> None:
    stem, readout = model.layers[0], model.layers[-1]
    if (stem.kernel, stem.stride) != (KERNEL, 2) or stem.channels > STEM_CHANNELS:
        raise InputError(
            f"layer {stem.name!r}: the core's first layer is 3x3 with stride 2 and at most "
            f"{STEM_CHANNELS} channels, not {stem.kernel}x{stem.kernel} with stride "
            f"{stem.stride} and {stem.channels}"
        )
    if readout.channels < 2:
        raise InputError(f"layer {readout.name!r}: the core needs at least 2 classes")
    read = {source for layer in model.layers for source in layer.sources}
    for layer in model.layers[:-1]:
        if layer.name not in read:
            raise InputError(f"layer {layer.name!r}: no layer reads its spikes")


def _place(tasks: list[Task], scales: dict[str, int], capacity: int) -> None:
    """Give each task the emptier bank, then copy the busiest to both while there is room."""
    *others, readout = tasks
    used = [FIRST_WEIGHT_BLOCK] * CLUSTERS
    for task in [readout, *sorted(others, key=lambda task: -task.blocks)]:
        cluster = READOUT_CLUSTER if task is readout else used.index(min(used))
        task.clusters = (cluster,)
        used[cluster] += task.blocks
        if used[cluster] > capacity:
            needed = sum(task.blocks for task in tasks) * LANES
            raise InputError(
                f"layer {task.layer.name!r}: the weight memory is full; the model takes {needed} "
                f"words of {CLUSTERS} x {(capacity - FIRST_WEIGHT_BLOCK) * LANES}"
            )
    for task in sorted(others, key=lambda task: (scales[task.layer.name], -task.layer.kernel)):
        other = 1 - task.clusters[0]
        if used[other] + task.blocks <= capacity:
            used[other] += task.blocks
            task.clusters = tuple(range(CLUSTERS))

    # Copies go first, so that they lie at the same address in both banks.
    free = [FIRST_WEIGHT_BLOCK] * CLUSTERS
    for task in sorted(tasks, key=lambda task: -len(task.clusters)):
        task.block = free[task.clusters[0]]
        for cluster in task.clusters:
            free[cluster] += task.blocks
