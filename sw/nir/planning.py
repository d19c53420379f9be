"""Chooses a layout for each map of a classifier, so that it fits a core in the fewest cycles."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from segsnn.golden.errors import InputError
from segsnn.golden.inputs import MAX_SPIKE_SIDE, SpikeInput
from segsnn.golden.model import Layer
from segsnn.hw.limits import KERNEL, MAX_SLOTS, SWEEP_NEURONS, Limits
from segsnn.sw.compiler.placement import usable_blocks
from segsnn.sw.compiler.sizes import ceil_div
from segsnn.sw.nir.chain import Stage, copying_stage, pooled_size
from segsnn.sw.nir.nodes import Floats
from segsnn.sw.nir.regrouping import Layout, Placement, layers_of, layouts, placements

_BUSIEST = 1.3  # the spikes of a step's busiest scanner, over those of the average one


class Numbers(NamedTuple):
    """A stage in whole numbers. `neurons` has all but its weights and its geometry."""

    weight: Floats
    neurons: Layer


class Cost(NamedTuple):
    cycles: float  # estimated, for one time step
    blocks: int
    tasks: int
    row_words: int  # of one row of every ring, for one time step

    def may_fit(self, limits: Limits) -> bool:
        """A quick test, before the compiler's."""
        return self.tasks < limits.tasks and self.blocks <= limits.clusters * usable_blocks(limits)


@dataclass(frozen=True, eq=False)
class Plan:
    input: SpikeInput
    placements: tuple[Placement, ...]
    cost: Cost

    @property
    def stages(self) -> list[Stage]:
        return [each.stage for each in self.placements if not each.is_relay]

    def layers(self, numbers: Sequence[Numbers]) -> tuple[Layer, ...]:
        """With `numbers` for the first stages, and zeros for the rest."""
        given, layers, sources = iter(numbers), list[Layer](), list[str]()
        for placement in self.placements:
            stage = placement.stage
            if placement.is_relay:
                filled = Numbers(stage.convolution.weight, blank_neurons(stage))
            else:
                filled = next(given, Numbers(0 * stage.convolution.weight, blank_neurons(stage)))
            parts = layers_of(placement, *filled, sources)
            layers, sources = layers + parts, [part.name for part in parts]
        return tuple(layers)


def blank_neurons(stage: Stage) -> Layer:
    """They fire whenever their current is positive."""
    ones = np.ones(stage.channels, np.int32)
    return Layer(
        name=stage.name,
        sources=(),
        weight=np.zeros((stage.channels, 1, 1, 1), np.int8),
        bias=0 * ones,
        threshold=ones if stage.fires else None,
        leak_shift=0,
    )


def plans(stages: Sequence[Stage], reads: SpikeInput, limits: Limits) -> list[Plan]:
    """The fastest first, without those that another beats in every cost.

    Raises `InputError`, with a line for each stage that has no layout.
    """
    found, causes = {}, []
    for regrouped, layout in _inputs(stages[0], reads, limits):
        words = _row_words(layout, limits)  # which the core takes in at one a cycle
        found[layout] = [Plan(regrouped, (), Cost(words * layout.grid[0], 0, 0, words))]
    for index, stage in enumerate(stages):
        relayed, depth = found, 0
        while index and relayed:
            depth += 1
            relay = copying_stage(stage, f"{stages[index - 1].name}.relay{depth}")
            whole = {layout: each for layout, each in relayed.items() if layout.part_count == 1}
            relayed = _extend(whole, relay, stage.pool, limits, is_relay=True)
            for layout, more in relayed.items():
                found[layout] = _undominated(found.get(layout, []) + more)
        next_pool = stages[index + 1].pool if index + 1 < len(stages) else 1
        if not (found := _extend(found, stage, next_pool, limits, is_relay=False)):
            causes.append(_why_no_layout(stage, limits))
            stand_in = [Plan(reads, (), Cost(0, 0, 0, 0))]
            found = dict.fromkeys(_any_layouts(stage, next_pool, limits), stand_in)
    if causes:
        raise InputError("\n".join(causes))
    return _undominated([plan for each in found.values() for plan in each])


def _inputs(first: Stage, reads: SpikeInput, limits: Limits) -> Iterator[tuple[SpikeInput, Layout]]:
    channels = reads.levels * reads.polarities
    clean = tuple(pooled_size(first) * first.pool) == (reads.height, reads.width)
    for cell in range(1, int((MAX_SLOTS * limits.lanes / channels) ** 0.5) + 1):
        for margin in range(cell):
            grid = ceil_div(margin + reads.height, cell), ceil_div(margin + reads.width, cell)
            if max(grid) <= MAX_SPIKE_SIDE:
                layout = Layout(cell, (cell, cell), grid, channels, clean, margin=margin)
                yield replace(reads, cell=cell, top=margin, left=margin), layout


def _any_layouts(stage: Stage, next_pool: int, limits: Limits) -> Iterator[Layout]:
    """All that a ring could hold of a refused stage, so that later ones answer for themselves."""
    for cell in range(1, max(stage.size) + 1):
        for layout in layouts(stage, cell, next_pool, stays_clean=True):
            if cell == 1 or _slots(layout, limits) <= MAX_SLOTS:
                yield layout


def _extend(
    found: dict[Layout, list[Plan]],
    stage: Stage,
    next_pool: int,
    limits: Limits,
    *,
    is_relay: bool,
) -> dict[Layout, list[Plan]]:
    """Each plan with each placement of `stage` after it, by the layout that they end in."""
    longer = defaultdict(list)
    for layout, earlier in found.items():
        for placement in placements(stage, layout, next_pool, is_relay=is_relay):
            is_narrow = placement.neurons.grid[1] <= SWEEP_NEURONS
            if is_narrow and _slots(placement.writes, limits) <= MAX_SLOTS:
                added = _cost(placement, limits)
                for plan in earlier:
                    cost = Cost(*(a + b for a, b in zip(plan.cost, added, strict=True)))  # type: ignore[arg-type]
                    longer[placement.writes].append(
                        Plan(plan.input, (*plan.placements, placement), cost)
                    )
    return {layout: _undominated(each) for layout, each in longer.items()}


def _undominated(candidates: list[Plan]) -> list[Plan]:
    kept: list[Plan] = []
    for plan in sorted(candidates, key=lambda plan: plan.cost):
        if not any(all(a <= b for a, b in zip(k.cost, plan.cost, strict=True)) for k in kept):
            kept.append(plan)
    return kept


def _slots(layout: Layout, limits: Limits) -> int:
    return layout.part_count * ceil_div(layout.part_channels, limits.lanes)


def _row_words(layout: Layout, limits: Limits) -> int:
    return (layout.grid[1] + 1) * _slots(layout, limits)


def _cost(placement: Placement, limits: Limits) -> Cost:
    reads, neurons = placement.reads, placement.neurons
    tasks, slots = _slots(neurons, limits), _slots(reads, limits)
    spikes = placement.stage.rate * reads.part_channels * reads.part_count
    if placement.kernel == 1:
        slots, spikes = ceil_div(slots, KERNEL), spikes / min(slots, KERNEL)
    job = (reads.grid[1] + 1) * float(np.hypot(slots, _BUSIEST * spikes))
    # A cluster's engines share its voltages.
    engines = min(limits.engines, limits.clusters * (SWEEP_NEURONS // neurons.grid[1]))
    return Cost(
        cycles=job * (tasks * neurons.grid[0] / engines + 1),  # the next layer waits for a job
        blocks=tasks * ceil_div(reads.part_channels, limits.lanes),
        tasks=tasks * (1 + placement.writes.pooled),  # each row under a pool is a task
        row_words=_row_words(placement.writes, limits),
    )


def _why_no_layout(stage: Stage, limits: Limits) -> str:
    rows, columns = np.multiply(stage.convolution.weight.shape[2:], stage.pool)
    return (
        f"node {stage.name!r}: it reads {rows}x{columns} places of {stage.given.channels} channels "
        f"and writes {stage.channels}, which no regrouping fits into 3x3 cells of at most "
        f"{MAX_SLOTS * limits.lanes} channels, {SWEEP_NEURONS} across"
    )
