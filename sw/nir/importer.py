"""A NIR file as a model that the core runs, with a measure of what that cost."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.errors import InputError, Option
from segsnn.golden.inputs import FrameInput
from segsnn.golden.model import TIME_STEPS, Layer, Model
from segsnn.hw.limits import Limits
from segsnn.sw.compiler import Program
from segsnn.sw.frames import Pixels, checked_pixels, resize
from segsnn.sw.nir.choices import MIN_AGREEMENT
from segsnn.sw.nir.core_neurons import neuron_notes, with_neurons
from segsnn.sw.nir.files import NirFile, blaming, read_nir
from segsnn.sw.nir.folding import RealLayer, fold
from segsnn.sw.nir.graph import Graph, discretise
from segsnn.sw.nir.obstacles import Obstacles
from segsnn.sw.nir.settings import (
    CLASSIFIERS_ONLY,
    DisagreementError,
    Original,
    Recorded,
    check_agreement,
    check_min_agreement,
    import_provenance,
)

if TYPE_CHECKING:
    from segsnn.sw.nir.agreement import Agreement

__all__ = ["DisagreementError", "Imported", "import_nir"]

MAX_IMAGES = 32


@dataclass(frozen=True, eq=False)
class Imported:
    model: Model
    original: Original  # as given, with what the file or its framework added
    agreement: "Agreement"
    rounded: list[str]  # the layers whose weights were not kept exactly
    notes: list[str]  # every other way in which the core differs from the graph
    widest_region: int


def import_nir(
    path: str | os.PathLike[str],
    images: Iterable[Pixels],
    original: Original = Original(),  # noqa: B008
    *,
    masks: Iterable[NDArray[np.integer]] | None = None,
    limits: Limits = Limits(),  # noqa: B008
    min_agreement: float = MIN_AGREEMENT,
) -> Imported:
    """Of the first 32 `images`, quantise on every second, and measure agreement on the others.

    `masks` are the class ids that the network gave for `images` in its own framework.
    """
    check_min_agreement(min_agreement)
    file = read_nir(Path(path))
    with blaming(path):
        recorded = Recorded.parse(file.metadata)
        graph = _checked(file.without(set(recorded.waits)), recorded.under(original))
        folded = fold(graph)
        names = {node: recorded.layers.get(node, node) for node in folded.layers}
        layers = [
            replace(layer, name=names[node], sources=tuple(names[each] for each in layer.sources))
            for node, layer in folded.layers.items()
        ]
        blank = _blank(layers, graph, limits)
        widest = Program(blank, limits).widest_region  # refused now, if its shape does not fit
    del file  # whose arrays have a value for every neuron
    pixels = [resize(checked_pixels(image)) for image in islice(images, MAX_IMAGES)]
    given = None if masks is None else [np.asarray(mask) for mask in islice(masks, MAX_IMAGES)]
    if not pixels or (given is not None and len(given) != len(pixels)):
        raise InputError("an import needs images, and if masks are given, one for each")

    from segsnn.sw.nir.agreement import compare  # PyTorch takes seconds to import
    from segsnn.sw.nir.quantising import quantise

    unseen = slice(1, None, 2) if len(pixels) > 1 else slice(None)
    with blaming(path):
        model, rounded = quantise(blank, layers, pixels[::2])
        agreement = compare(graph, model, names, pixels[unseen], given and given[unseen])
    by_node = dict(zip(folded.layers, blank.layers, strict=True))
    notes = folded.notes + neuron_notes(graph.nodes, by_node, blank.time_steps)
    if silent := [name for name, each in agreement.layers.items() if not each.original]:
        notes.append(
            f"{silent} never fire in the graph itself: "
            "check the mean, the std, the framework and dt"
        )
    if len(pixels) == 1 and rounded:
        notes.append("the agreement is measured on the one image that the rounding was fitted to")
    measured = f"{agreement.pixels:.2f}% of pixels on {agreement.images} images"
    provenance = recorded.provenance | import_provenance(path, graph.original, measured)
    model = replace(model, provenance=provenance, input=recorded.input)
    imported = Imported(model, graph.original, agreement, rounded, notes, widest)
    for share, what in ((agreement.pixels, "the graph"), (agreement.given_masks, "the masks")):
        if share is not None:
            check_agreement(path, share, f"of pixels agree with {what}", min_agreement, imported)
    return imported


def _checked(file: NirFile, original: Original) -> Graph:
    """Refuses every node that the core lacks, and every setting that is missing."""
    obstacles = Obstacles()
    with obstacles.noting():
        if original.steps not in TIME_STEPS:
            listed = ", ".join(map(str, TIME_STEPS))
            obstacles.add(f"{Option('time_steps')} must be one of {listed} for a segmenter")
    for name in CLASSIFIERS_ONLY:
        if getattr(original, name) is not None:
            obstacles.add(f"{Option(name)} is for a classifier, with {Option('samples')}")
    graph = discretise(file, original, obstacles)
    with obstacles.noting():
        _ = original.normalisation
    with obstacles.noting():
        original.require("classes", "the names of the classes")
    obstacles.refuse_any()
    return graph


def _blank(layers: list[RealLayer], graph: Graph, limits: Limits) -> Model:
    """The model's shape, with every number zero and each leak the core's nearest."""
    blanks = []
    for layer in layers:
        zeros = np.zeros(len(layer.bias), np.int32)
        blank = Layer(
            name=layer.name,
            sources=layer.sources,
            weight=np.zeros(layer.weight.shape, np.int8),
            bias=zeros,
            threshold=None if layer.neurons.threshold is None else zeros,
            stride=layer.stride,
            dilation=layer.dilation,
        )
        finer = bool(limits.spike_input)  # and even then, the first layer does not decay
        abilities = {"may_subtract": finer, "may_decay": finer and bool(layer.sources)}
        blanks.append(with_neurons(blank, layer.neurons, graph.original.steps, **abilities))
    return graph.original.model_of(blanks, FrameInput())
