"""Finds each task's weights a place in the clusters' memories, so that their work balances."""

from itertools import combinations, count

from segsnn.golden.errors import InputError
from segsnn.golden.model import Model
from segsnn.hw.limits import KERNEL, Limits
from segsnn.hw.program import READOUT_CLUSTER, ZERO_WORD
from segsnn.sw.compiler.tasks import Task

FIRING_RATE = 0.12  # of a typical trained layer; it only weighs one task against another


def usable_blocks(limits: Limits) -> int:
    """The most blocks of a cluster that can hold weights: the first has the word of zeros."""
    return limits.weight_blocks - 1


def place_weights(model: Model, tasks: list[Task], limits: Limits) -> None:
    """Set `clusters`, `block` and `parameter_word` of the engines' tasks.

    A task's biases and thresholds take one word, which may be any that the weights leave. If too
    few are left, another block is set aside for them.
    """
    work = _expected_work(model, tasks)
    for first_block in count(limits.weight_blocks - usable_blocks(limits)):
        capacity = limits.weight_blocks - first_block
        _divide(tasks, work, limits.clusters, capacity)
        _check_fit(tasks, limits, capacity)
        _copy(tasks, work, limits.clusters, capacity)
        if _lay_out(tasks, limits, first_block):
            return


def worth_halving(model: Model, tasks: list[Task], limits: Limits) -> set[Task]:
    """Those of the engines' tasks whose even and odd rows had better be two tasks.

    A task runs one job at a time, so among a classifier's few a heavy one leaves engines idle.
    """
    if not model.classifies or limits.engines == 1:
        return set()
    work, sizes = _expected_work(model, tasks), model.map_sizes()
    heavy = sum(work.values()) / (4 * limits.engines)
    # Regions overlap only within half of the tasks. The input and the upsampler take two.
    used = sum(task.layer.pool for task in tasks) + 2
    most = limits.tasks // 2 if used <= limits.tasks // 2 else limits.tasks
    able = [t for t in tasks if t.layer.stride == t.layer.pool == 1 < sizes[t.layer.name][0]]
    chosen = sorted((task for task in able if work[task] > heavy), key=lambda task: -work[task])
    return set(chosen[: max(most - used, 0)])


def _expected_work(model: Model, tasks: list[Task]) -> dict[Task, float]:
    """An engine's cycles, in proportion to those of the other tasks."""
    side = model.alignment  # that no stride rounds
    sizes = model.map_sizes(side, side)

    def work(task: Task) -> float:
        layer = task.layer
        spikes = FIRING_RATE * len(task.words) / (KERNEL if layer.kernel == 1 else 1)
        column_cycles = model.largest_input(layer) * max(task.blocks, spikes)
        columns = sizes[layer.sources[0]][1] + model.classifies
        return column_cycles * columns * sizes[layer.name][0] * layer.pool / side**2

    return {task: work(task) for task in tasks}


def _blocks_in(tasks: list[Task], cluster: int) -> int:
    return sum(task.blocks for task in tasks if cluster in task.clusters)


def _divide(tasks: list[Task], work: dict[Task, float], clusters: int, capacity: int) -> None:
    """Give each task one cluster, first so that both fit and then so that their work is even."""
    *others, readout = tasks
    for task in tasks:
        task.clusters = (READOUT_CLUSTER,) if task is readout or clusters == 1 else ()
    if clusters == 1:
        return
    for task in sorted(others, key=lambda task: -task.blocks):
        task.clusters = (min(range(clusters), key=lambda cluster: _blocks_in(tasks, cluster)),)

    total_blocks = sum(task.blocks for task in tasks)
    if total_blocks > clusters * capacity:
        return
    changes = [(), *combinations(others, 1), *combinations(others, 2)]
    while True:
        # What cluster 1 has more than cluster 0, and what each task adds to that.
        side = {task: 1 if task.clusters == (1,) else -1 for task in tasks}
        more_blocks = sum(side[task] * task.blocks for task in tasks)
        more_work = sum(side[task] * work[task] for task in tasks)
        costs = []
        for moved in changes:
            blocks = more_blocks - 2 * sum(side[task] * task.blocks for task in moved)
            uneven = more_work - 2 * sum(side[task] * work[task] for task in moved)
            excess = max((total_blocks + abs(blocks)) // 2 - capacity, 0)
            costs.append((excess, round(abs(uneven), 6)))
        if not (best := changes[costs.index(min(costs))]):
            return
        for task in best:
            task.clusters = (1 - task.clusters[0],)


def _check_fit(tasks: list[Task], limits: Limits, capacity: int) -> None:
    used = [0] * limits.clusters
    for task in tasks:
        used[task.clusters[0]] += task.blocks
        if max(used) > capacity:
            needed = sum(task.blocks for task in tasks) * limits.lanes
            memories = f"{limits.clusters} x " if limits.clusters > 1 else ""
            indivisible = needed <= limits.clusters * capacity * limits.lanes
            raise InputError(
                f"layer {task.layer.name!r}: the weight memory is full; the model takes {needed} "
                f"words of {memories}{capacity * limits.lanes}"
                + ", but a task's words must lie in one memory"
                * indivisible
            )


def _copy(tasks: list[Task], work: dict[Task, float], clusters: int, capacity: int) -> None:
    """Fill spare blocks with copies, which let the scheduler give a task to either cluster."""
    for task in sorted(tasks[:-1], key=lambda task: -work[task] / task.blocks):
        lacking = (cluster for cluster in range(clusters) if cluster not in task.clusters)
        if all(_blocks_in(tasks, cluster) + task.blocks <= capacity for cluster in lacking):
            task.clusters = tuple(range(clusters))


def _lay_out(tasks: list[Task], limits: Limits, first_block: int) -> bool:
    """Give the tasks their addresses, and say whether each got a word for its parameters."""
    # Copies go first, so that they lie at the same address in both clusters.
    ordered = sorted(tasks, key=lambda task: -len(task.clusters))
    next_block = [first_block] * limits.clusters
    spare = [set(range(limits.weight_words)) - {ZERO_WORD} for _ in range(limits.clusters)]
    for task in ordered:
        task.block = next_block[task.clusters[0]]
        for cluster in task.clusters:
            next_block[cluster] += task.blocks
            spare[cluster] -= set(task.words)
    for task in ordered:
        if not (words := set.intersection(*(spare[cluster] for cluster in task.clusters))):
            return False
        task.parameter_word = min(words)
        for cluster in task.clusters:
            spare[cluster].remove(task.parameter_word)
    return True
