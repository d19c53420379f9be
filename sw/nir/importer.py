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
from segsnn.golden.model import LEAK_SHIFTS, Layer, Model
from segsnn.hw.limits import Limits
from segsnn.sw.compiler import Program
from segsnn.sw.frames import Pixels, checked_pixels, resize
from segsnn.sw.nir.files import blaming, read_nir
from segsnn.sw.nir.folding import RealLayer, fold
from segsnn.sw.nir.graph import Graph, discretise
from segsnn.sw.nir.settings import MIN_AGREEMENT, Original, Recorded

if TYPE_CHECKING:
    from segsnn.sw.nir.agreement import Agreement

MAX_IMAGES = 32


@dataclass(frozen=True, eq=False)
class Imported:
    model: Model
    original: Original  # as given, with what the file or its framework added
    agreement: "Agreement"
    rounded: list[str]  # the layers whose weights were not kept exactly
    notes: list[str]  # every other way in which the core differs from the graph
    widest_region: int


class DisagreementError(InputError):
    """Too few pixels keep their class. `imported` holds the evidence."""

    def __init__(self, message: str, imported: Imported) -> None:
        super().__init__(message)
        self.imported = imported


def import_nir(
    path: str | os.PathLike[str],
    images: Iterable[Pixels],
    original: Original = Original(),  # noqa: B008
    *,
    masks: Iterable[NDArray[np.integer]] | None = None,
    min_agreement: float = MIN_AGREEMENT,
) -> Imported:
    """Of the first 32 `images`, quantise on every second, and measure agreement on the others.

    `masks` are the class ids that the network gave for `images` in its own framework.
    """
    if not 0 <= min_agreement <= 100:
        raise InputError(f"{Option('min_agreement')} must be 0 to 100, not {min_agreement}")
    file = read_nir(Path(path))
    with blaming(path):
        recorded = Recorded.parse(file.metadata)
        graph = discretise(file.without(set(recorded.waits)), recorded.under(original))
        folded = fold(graph)
        names = {node: recorded.layers.get(node, node) for node in folded.layers}
        layers = [
            replace(layer, name=names[node], sources=tuple(names[each] for each in layer.sources))
            for node, layer in folded.layers.items()
        ]
        blank = _blank(layers, graph)
        widest = Program(blank, Limits()).widest_region  # refused now, if its shape does not fit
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
    notes = folded.notes + _differences(layers, blank)
    if silent := [name for name, each in agreement.layers.items() if not each.original]:
        notes.append(
            f"{silent} never fire in the graph itself: "
            "check the mean, the std, the framework and dt"
        )
    if len(pixels) == 1 and rounded:
        notes.append("the agreement is measured on the one image that the rounding was fitted to")
    provenance = recorded.provenance | {
        "imported_from": Path(path).name,
        "imported_with": describe_original(graph.original),
        "import_agreement": f"{agreement.pixels:.2f}% of pixels on {agreement.images} images",
    }
    model = replace(model, provenance=provenance)
    imported = Imported(model, graph.original, agreement, rounded, notes, widest)
    for share, what in ((agreement.pixels, "the graph"), (agreement.given_masks, "the masks")):
        if share is not None and share < min_agreement:
            raise DisagreementError(
                f"{path}: only {share:.1f}% of pixels agree with {what}, "
                f"and {Option('min_agreement')} is {min_agreement:g}",
                imported,
            )
    return imported


def describe_original(original: Original) -> str:
    """As options of the command."""
    words = []
    for name, value in vars(original).items():
        if value is not None and name != "classes":
            text = ",".join(f"{each:.6g}" for each in value) if np.ndim(value) else value
            words.append(f"--{name.replace('_', '-')} {text}")
    return " ".join(words)


def _blank(layers: list[RealLayer], graph: Graph) -> Model:
    """The model's shape, with every number zero and each leak the core's nearest."""
    classes = graph.original.require("classes", "the names of the classes")
    blanks = []
    for layer in layers:
        zeros = np.zeros(len(layer.bias), np.int32)
        decay = layer.neurons.decay.mean()
        blanks.append(
            Layer(
                name=layer.name,
                sources=layer.sources,
                weight=np.zeros(layer.weight.shape, np.int8),
                bias=zeros,
                threshold=None if layer.neurons.threshold is None else zeros,
                stride=layer.stride,
                dilation=layer.dilation,
                leak_shift=min(LEAK_SHIFTS, key=lambda shift: abs(0.5**shift - decay)),
            )
        )
    return Model(
        layers=tuple(blanks),
        classes=tuple(classes),
        colours=tuple(map(tuple, classes.values())),
        time_steps=graph.time_steps,
    )


def _differences(layers: list[RealLayer], blank: Model) -> list[str]:
    """Where the core's neurons are not the graph's. In one time step, none can differ."""
    differing: dict[str, list[str]] = {}
    for real, layer in zip(layers, blank.layers, strict=True):
        decay = real.neurons.decay
        kept = 1 if layer.threshold is None else 0.5**layer.leak_shift
        if not np.allclose(decay, kept, atol=1e-4):
            span = " to ".join(dict.fromkeys(f"{each:.4g}" for each in (min(decay), max(decay))))
            what = f"a step keeps {span} of the voltage, and on the core {kept:g}"
            differing.setdefault(what, []).append(repr(layer.name))
        if real.neurons.subtracted is not None:
            what = "a spike subtracts the threshold, and on the core zeroes the voltage"
            differing.setdefault(what, []).append(repr(layer.name))
    notes = [f"in {', '.join(names)} {what}" for what, names in differing.items()]
    return notes if blank.time_steps > 1 else []
