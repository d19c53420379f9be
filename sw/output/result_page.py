"""A frame's result as a notebook shows it: the mask, and tables of its classes and layers."""

from collections.abc import Iterator

import numpy as np

from segsnn.golden import markup
from segsnn.sw.gating.result import FrameResult
from segsnn.sw.output.pictures import mask_picture
from segsnn.sw.scoring.operations import ENERGY_METHOD, energy_mj, operations_by_layer


def result_page(result: FrameResult) -> str:
    layer_headings = ("layer", "spikes", "rate", "synaptic ops", "estimated mJ")
    return markup.page(
        result.summary,
        markup.picture(mask_picture(result), "the mask"),
        markup.table(("class", "colour", "pixels", "share"), _class_rows(result)),
        markup.table(layer_headings, _layer_rows(result)),
        f"An estimated {result.energy_mj:.3g} mJ in all: {ENERGY_METHOD}.",
    )


def _class_rows(result: FrameResult) -> Iterator[tuple[object, ...]]:
    model, counts = result.model, np.bincount(result.mask.ravel()).tolist()
    for name, colour, count in zip(model.classes, model.colours, counts, strict=False):
        if count:
            yield name, markup.swatch(colour), count, f"{count / result.mask.size:.1%}"


def _layer_rows(result: FrameResult) -> Iterator[tuple[object, ...]]:
    for name, counts in operations_by_layer(result.model, result.views, result.spikes).items():
        spikes, chances = counts["spikes"], counts["chances_to_fire"]
        rate = f"{spikes / chances:.1%}" if chances else ""
        yield name, spikes, rate, result.synaptic_ops[name], f"{energy_mj(counts):.3g}"
