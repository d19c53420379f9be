"""Holds a device to the golden model, with generated frames and a network made for its core."""

import bisect
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from segsnn.golden.errors import InputError
from segsnn.golden.model import Layer, Model
from segsnn.hw.limits import (
    COLOURS,
    KERNEL,
    MAX_HEIGHT,
    MIN_SIDE,
    WEIGHT_BITS,
    Limits,
)
from segsnn.sw.compiler import Program
from segsnn.sw.gating.options import GATE_OFF, Gating
from segsnn.sw.pipeline import Segmenter

_GATED_WIDTH, _GATED_HEIGHT = 96, 32
# Strides and dilations. Later layers have neither, or thin frames would miss their corner weights.
_FIRST_LAYERS = ((2, 1), (2, 1), (1, 2), (2, 1), (2, 1))


def filling_model(limits: Limits) -> Model:
    """The deepest random network that the core takes, so that its memories are well used."""
    widest = _widest_region(_random_chain(limits, 1), limits)
    depth = bisect.bisect_left(
        range(1, limits.tasks),
        True,
        key=lambda depth: _widest_region(_random_chain(limits, depth), limits) < max(widest, 1),
    )
    return _random_chain(limits, depth)


def _widest_region(model: Model, limits: Limits) -> int:
    try:
        return Program(model, limits).widest_region
    except InputError:
        return 0


def _random_chain(limits: Limits, depth: int) -> Model:
    """A first layer, `depth` more that fire, and the scores.

    Each neuron's weights nearly cancel, so about half of the neurons fire at any depth, and one
    wrong weight changes the spike counts of the layers that follow.
    """
    random = np.random.default_rng(0)
    largest = 2 ** (WEIGHT_BITS - 1) - 1
    layers: list[Layer] = []
    for index in range(depth + 2):
        inputs = layers[-1].channels if layers else COLOURS
        channels = limits.lanes if layers else limits.stem_channels
        values = random.integers(-largest, largest + 1, (channels, inputs, KERNEL, KERNEL), np.int8)
        weight = (values - np.roll(values, 1, axis=1)) / 2
        stride, dilation = _FIRST_LAYERS[index] if index < len(_FIRST_LAYERS) else (1, 1)
        layer = Layer(
            name=f"layer{index}",
            sources=tuple(source.name for source in layers[-1:]),
            weight=weight.astype(np.int8),
            bias=random.integers(-2, 3, channels, np.int32),
            threshold=random.integers(1, 4, channels, np.int32),
            stride=stride,
            dilation=dilation,
        )
        layers.append(layer)
    return Model(
        layers=(*layers[:-1], replace(layers[-1], threshold=None)),
        classes=tuple(f"class{number}" for number in range(limits.lanes)),
        colours=tuple((number,) * 3 for number in range(limits.lanes)),
    )


def run_stages(segmenter: Segmenter) -> Iterator[str]:
    """Yields each stage's name once it has run. `segmenter` must verify, and so raise a fault."""
    random = np.random.default_rng(0)
    widest = segmenter.device.widest_region()
    gated = (min(_GATED_WIDTH, widest), _GATED_HEIGHT)
    for name, (width, height), gating in (
        ("the smallest frame", (MIN_SIDE, MIN_SIDE), GATE_OFF),
        ("a wide frame", (widest, MIN_SIDE + 1), GATE_OFF),
        ("a tall frame", (min(MIN_SIDE + 3, widest), MAX_HEIGHT), GATE_OFF),
        ("the paper's gate", gated, Gating(policy="paper", threshold=0.5)),
        ("the adaptive gate", gated, Gating(policy="adaptive", budget=0.5)),
    ):
        segmenter.restart(gating)
        # Noise makes most neurons fire somewhere, and so brings their weights into play.
        pixels = random.integers(256, size=(height, width, COLOURS), dtype=np.uint8)
        for _ in range(1 if gating is GATE_OFF else 3):
            x, y = random.integers([[width // 2], [height]], size=(2, width * height // 3))
            segmenter.push(pixels, (x, y, x % 2 ^ y % 2))
        yield name
