"""Takes out the layers that a price on work has silenced. They would still cost cycles."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from segsnn.golden.integer import IntegerNetwork
from segsnn.golden.model import Layer, Model
from segsnn.sw.frames import Pixels


def without_silent_layers(model: Model, images: Iterable[Pixels]) -> Model:
    """A model with the same scores on `images`: sums lose their silent terms, and what only
    those terms read goes with them."""
    network, spikes = IntegerNetwork(model), Counter[str]()
    for image in images:
        spikes.update(network(image).spikes)
    kept: list[Layer] = []
    needed = {model.layers[-1].name}
    for layer in reversed(model.layers):
        if layer.name in needed:
            sources = tuple(name for name in layer.sources if spikes[name]) or layer.sources[:1]
            kept.insert(0, replace(layer, sources=sources))
            needed.update(sources)
    return replace(model, layers=tuple(kept))
