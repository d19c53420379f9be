"""A NIR classifier of events as a model that the core runs, with a measure of what that cost."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.errors import InputError, Option
from segsnn.golden.inputs import MAX_SPIKE_SIDE, SpikeInput
from segsnn.golden.model import Model
from segsnn.hw.limits import Limits
from segsnn.sw.classifying.recordings import class_ids, open_labelled, read_counts
from segsnn.sw.compiler import obstacles as core_obstacles
from segsnn.sw.compiler.ranges import prove_ranges
from segsnn.sw.compiler.sizes import ceil_div
from segsnn.sw.datasets.class_list import display_colours
from segsnn.sw.nir.chain import POOL_SUFFIX, Stage, stages_of, with_spiking_pools
from segsnn.sw.nir.choices import EVENT_INPUTS, MIN_AGREEMENT
from segsnn.sw.nir.core_neurons import neuron_notes
from segsnn.sw.nir.files import NirFile, blaming, nir, read_nir
from segsnn.sw.nir.graph import Graph, discretise
from segsnn.sw.nir.obstacles import Obstacles
from segsnn.sw.nir.planning import Numbers, Plan, plans
from segsnn.sw.nir.settings import (
    Original,
    check_agreement,
    check_min_agreement,
    import_provenance,
)

if TYPE_CHECKING:
    from segsnn.sw.nir.readings import ClassAgreement

MAX_SAMPLES = 256
_MOST_LEVELS = 4
_ON_TIME = 0.97  # the share of events that a leaky first layer should get in their own step


@dataclass(frozen=True, eq=False)
class ImportedClassifier:
    model: Model
    original: Original  # as given, with what the framework and the samples added
    agreement: "ClassAgreement"
    notes: list[str]  # each way, other than rounding, in which the core differs from the graph


def import_classifier(
    path: str | os.PathLike[str],
    samples: str | os.PathLike[str],
    original: Original = Original(),  # noqa: B008
    *,
    limits: Limits = Limits(),  # noqa: B008
    min_agreement: float = MIN_AGREEMENT,
) -> ImportedClassifier:
    """Of up to 256 recordings, quantise on every second, and measure agreement on the others.

    `samples` is a folder with `Train/CLASS/*` or `CLASS/*`. The model is laid out for `limits`.
    """
    check_min_agreement(min_agreement)
    file, labelled = read_nir(Path(path)), open_labelled(Path(samples), ("train",))
    original = replace(
        original,
        classes=original.classes or display_colours(dict.fromkeys(labelled.classes, ())),
        readout=original.readout or _usual_readout(file),
    )
    labels = class_ids(labelled, tuple(original.classes or ()))
    with blaming(path):
        graph, sensor = _checked(file, original, limits)
    fitted, unseen = _halves(list(labelled.classes.values()))
    counts, unseen_counts = (_counts(each, sensor, original.steps) for each in (fitted, unseen))

    from segsnn.sw.nir.calibrating import calibrate  # PyTorch takes seconds to import
    from segsnn.sw.nir.readings import as_read, best_reading, compare

    with blaming(path):
        graphs = [_graph(file, each) for each in _readings(graph.original)]
        graph, rates = best_reading(graphs, counts, [labels[each] for each in fitted])
        stages = stages_of(graph, Obstacles())
        stages = [replace(each, rate=rate) for each, rate in zip(stages, rates, strict=False)]
        inputs = _inputs(graph, stages[0], sensor, counts)
        plan = _fitting_plan(stages, inputs, graph, limits, Obstacles())
        numbers = calibrate(
            plan.stages,
            as_read(graph, counts),
            as_read(graph, _as_sent(plan.input, counts)),
            lambda numbers: prove_ranges(_model(plan, numbers, graph)),
        )
        model = _model(plan, numbers, graph)
        agreement = compare(graph, model, unseen_counts, [labels[each] for each in unseen])
    by_node = {each.neurons.name: each.neurons for each in numbers}
    notes = neuron_notes(graph.nodes, by_node, original.steps) + agreement.notes()
    notes += _fitting_notes(plan)
    if unseen == fitted:
        notes.append("the agreement is measured on the recordings that the rounding was fitted to")
    measured = f"{agreement.same_class:.2f}% of {agreement.recordings} recordings"
    model = replace(model, provenance=import_provenance(path, graph.original, measured))
    imported = ImportedClassifier(model, graph.original, agreement, notes)
    claim = "of recordings agree with the graph"
    check_agreement(path, agreement.same_class, claim, min_agreement, imported)
    return imported


def _usual_readout(file: NirFile) -> str:
    """A voltage that leaks has forgotten most of a recording by its end, so its mean is read."""
    leaks = any(isinstance(node, nir.LI | nir.CubaLI) for node in file.nodes.values())
    return "mean" if leaks else "spikes"


def _checked(file: NirFile, original: Original, limits: Limits) -> tuple[Graph, SpikeInput]:
    """The graph and its sensor. Refuses all that can be known without reading a recording."""
    obstacles = Obstacles()
    with obstacles.noting():
        _ = original.steps
    for name in ("mean", "std"):
        if getattr(original, name) is not None:
            obstacles.add(f"{Option(name)} is for frames, and a classifier reads events")
    graph = discretise(file, original, obstacles, reads_events=True)
    stages = stages_of(graph, obstacles)
    polarities, size = graph.shapes[graph.input]
    height, width = size or (0, 0)
    cell = ceil_div(max(height, width), MAX_SPIKE_SIDE)  # until a plan chooses one
    sensor = SpikeInput(
        width=width, height=height, polarities=polarities, step_us=original.step_us or 0, cell=cell
    )
    scores, names = stages[-1].channels, list(original.classes or ())
    if scores != len(names):
        obstacles.add(f"it gives {scores} scores, and there are {len(names)} classes: {names}")
    if len(stages) > 1 and stages[-1].size == (1, 1):
        stand_ins = display_colours(dict.fromkeys(map(str, range(scores)), ()))
        known = replace(original, time_steps=original.time_steps or 1, classes=stand_ins)
        _fitting_plan(stages, [sensor], replace(graph, original=known), limits, obstacles)
    obstacles.refuse_any()
    return graph, sensor


def _fitting_plan(
    stages: list[Stage],
    inputs: Sequence[SpikeInput],
    graph: Graph,
    limits: Limits,
    obstacles: Obstacles,
) -> Plan:
    """The fastest that fits, with the fewest spiking pools, the first of `inputs`, and exact pads.

    If none does, raises the refusal of `obstacles` with those of the smallest.
    """
    causes = []
    for chain, reads, exact in product(with_spiking_pools(stages), inputs, (True, False)):
        try:
            found = plans([replace(each, pads_exactly=exact) for each in chain], reads, limits)
            smallest = min(found, key=lambda plan: (plan.cost.blocks, plan.cost.tasks))
            for plan in [plan for plan in found if plan.cost.may_fit(limits)] + [smallest]:
                if not (causes := core_obstacles(_model(plan, [], graph), limits)):
                    return plan
        except InputError as error:
            causes = str(error).splitlines()
    for cause in causes:
        obstacles.add(cause)
    raise obstacles.refusal()


def _fitting_notes(plan: Plan) -> Iterator[str]:
    if pools := [stage.name for stage in plan.stages if stage.name.endswith(POOL_SUFFIX)]:
        yield f"to fit the core, {pools} pass on at most one spike a step, and owe the rest"
    if loose := [each.stage.name for each in plan.placements if each.overhangs]:
        yield f"to fit the core, {loose} read spare neurons as padding: the border differs"


def _graph(file: NirFile, original: Original) -> Graph:
    return discretise(file, original, Obstacles(), reads_events=True)


def _readings(original: Original) -> Iterator[Original]:
    """Each way in which the network may have been run, the likeliest first."""
    # sinabs fires several by default, and its files without a leak need no framework or dt.
    may_burst = original.reset == "subtract" and (original.framework == "sinabs" or not original.dt)
    for spikes in [original.spikes] if original.spikes else ["several"] * may_burst + ["one"]:
        for event_input in [original.event_input] if original.event_input else EVENT_INPUTS:
            yield replace(original, spikes=spikes, event_input=event_input)


def _inputs(graph: Graph, first: Stage, sensor: SpikeInput, counts: NDArray) -> list[SpikeInput]:
    """The ways to send counts as spikes, the most faithful first."""
    if graph.original.event_input == "binary":
        return [sensor]
    levels = 1
    # Without a leak or a reset to zero, an event counts the same in a later step.
    if first.neurons.subtracted is None or first.neurons.decay.min() < 1:
        while levels < _MOST_LEVELS and counts.clip(max=levels).sum() < _ON_TIME * counts.sum():
            levels += 1
    return [replace(sensor, levels=each, carry=True) for each in range(levels, 0, -1)]


def _as_sent(reads: SpikeInput, counts: NDArray) -> NDArray[np.uint8]:
    return np.stack([reads.sent(each) for each in counts])


def _model(plan: Plan, numbers: Sequence[Numbers], graph: Graph) -> Model:
    return graph.original.model_of(plan.layers(numbers), plan.input)


def _halves(by_class: list[list[Path]]) -> tuple[list[Path], list[Path]]:
    """Recordings to fit on and to measure on, each from all over every class."""
    each_class = max(MAX_SAMPLES // len(by_class), 2)
    drawn = [
        files[index]
        for files in by_class
        for index in np.linspace(0, len(files) - 1, min(len(files), each_class), dtype=int)
    ]
    return drawn[::2], drawn[1::2] or drawn


def _counts(files: list[Path], sensor: SpikeInput, steps: int) -> NDArray[np.uint8]:
    """[recording, T, polarity, y, x]"""
    return np.stack([read_counts(f, sensor, steps).clip(max=255).astype(np.uint8) for f in files])
