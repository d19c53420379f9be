"""A model's layers as the core sees them."""

from dataclasses import replace

import numpy as np

from segsnn.golden.inputs import SpikeInput
from segsnn.golden.model import INPUT, Layer, Model


def core_layers(model: Model) -> tuple[Layer, ...]:
    """The first is task 0, and each other has sources.

    A classifier's spikes go into a ring as a layer's do, so a layer named `INPUT` stands for them.
    """
    if not isinstance(model.input, SpikeInput):
        return model.layers
    zeros = np.zeros(model.input.shape[0], np.int32)
    weight = zeros.astype(np.int8).reshape(-1, 1, 1, 1)
    spikes = Layer(name=INPUT, sources=(), weight=weight, bias=zeros, threshold=zeros)
    return spikes, *(replace(layer, sources=layer.inputs) for layer in model.layers)


def named(layer: Layer) -> str:
    """How a message starts."""
    return "the input" if layer.name == INPUT else f"layer {layer.name!r}"
