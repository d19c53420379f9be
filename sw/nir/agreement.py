"""How far an integer model agrees with the network that it was made from."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.errors import InputError, Option
from segsnn.golden.integer import IntegerNetwork, upsample_argmax
from segsnn.golden.model import Model
from segsnn.sw.frames import Pixels
from segsnn.sw.nir.graph import Graph
from segsnn.sw.nir.running import run_graph


@dataclass(frozen=True)
class LayerAgreement:
    """Spikes in the graph and in the model, and the per cent of either's that both fire."""

    original: int
    imported: int
    shared: float


@dataclass(frozen=True)
class Agreement:
    """In per cent. `classes` has, of each class's pixels in the graph, those that keep it."""

    images: int
    pixels: float
    classes: dict[str, float | None]
    layers: dict[str, LayerAgreement]
    given_masks: float | None  # pixels equal to the framework's own, if those were given


def compare(
    graph: Graph,
    model: Model,
    names: Mapping[str, str],
    images: Sequence[Pixels],
    masks: Sequence[NDArray[np.integer]] | None,
) -> Agreement:
    """`names` gives the layer of each node."""
    network, count = IntegerNetwork(model), len(model.classes)
    spikes = Counter[tuple[str, str]]()
    seen, kept, given = np.zeros(count), np.zeros(count), []
    for index, image in enumerate(images):
        trains, scores = run_graph(graph, image)
        imported, own_scores = network.spike_trains_and_scores(image)
        mask = upsample_argmax(own_scores, model.scale, *image.shape[:2])
        for node, train in trains.items():
            # A pool drops the odd row or column that the core keeps.
            own = imported[names[node]][..., : train.shape[2], : train.shape[3]]
            for key, each in (("original", train), ("imported", own), ("both", train & own)):
                spikes[names[node], key] += int(np.count_nonzero(each))
        wanted = _mask(scores, model.scale, *mask.shape)
        seen += np.bincount(wanted.ravel(), minlength=count)
        kept += np.bincount(wanted[wanted == mask], minlength=count)
        if masks is not None:
            given.append(_equal_pixels(mask, masks[index], scores.shape[1:], model.scale))
    layers = {}
    for name in (names[node] for node in trains):
        original, own_count, both = (spikes[name, key] for key in ("original", "imported", "both"))
        either = original + own_count - both
        layers[name] = LayerAgreement(original, own_count, 100 * both / either if either else 100.0)
    return Agreement(
        images=len(images),
        pixels=float(100 * kept.sum() / seen.sum()),
        classes={
            name: float(100 * right / total) if total else None
            for name, right, total in zip(model.classes, kept, seen, strict=True)
        },
        layers=layers,
        given_masks=100 * float(np.mean(given)) if given else None,
    )


def _mask(scores: Any, scale: int, height: int, width: int) -> NDArray[np.uint8]:
    """Real scores upsampled as the core does. A power of two makes them int32, and keeps ties."""
    if not np.isfinite(scores).all():
        raise InputError("its scores overflow on these images")
    whole = np.ldexp(scores, 30 - np.frexp(np.abs(scores).max())[1]).round()
    return upsample_argmax(np.pad(whole, [(0, 0), (0, 1), (0, 1)], "edge"), scale, height, width)


def _equal_pixels(mask: Any, given: Any, grid: tuple[int, ...], scale: int) -> float:
    if given.shape == grid:
        mask = mask[::scale, ::scale][: grid[0], : grid[1]]
    if given.shape != mask.shape:
        raise InputError(
            f"{Option('masks')}: one has shape {given.shape}, but its image has {mask.shape} "
            f"and the scores {grid}"
        )
    return float(np.mean(given == mask))
