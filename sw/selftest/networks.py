"""Random networks that between them use all that a core has."""

import bisect
from dataclasses import replace
from typing import Any

import numpy as np

from segsnn.golden.errors import InputError
from segsnn.golden.inputs import SpikeInput
from segsnn.golden.model import Layer, Model
from segsnn.hw.limits import COLOURS, KERNEL, MAX_TIME_STEPS, WEIGHT_BITS, Limits
from segsnn.sw.compiler import Program

Settings = dict[str, Any]  # of a `Layer`, and its `kernel`

# Later layers have no stride or dilation, or thin frames would miss their corner weights.
_HALVES: Settings = {"stride": 2}
_FIRST_LAYERS = (_HALVES, _HALVES, {"dilation": 2}, _HALVES, _HALVES)
_SUBTRACTS: Settings = {"leak_shift": 0, "reset": "subtract"}
# Between them, these have each of the four levels of a decay.
_SLOW_DECAY: Settings = {"leak_shift": 0, "decay": 13}
_FAST_DECAY: Settings = {"leak_shift": 0, "decay": 40}
_SPIKE_STEPS = 8
SENSOR = SpikeInput(width=20, height=16, levels=2, cell=2)


def filling_model(limits: Limits) -> Model:
    """The deepest that the core takes, so that its memories are well used."""

    def chain(depth: int) -> Model:
        return _segmenter(limits, [*_FIRST_LAYERS, *[{}] * depth][: depth + 2])

    widest = max(_widest_region(chain(1), limits), 1)
    depths = range(1, limits.tasks)
    return chain(
        bisect.bisect_left(depths, True, key=lambda n: _widest_region(chain(n), limits) < widest)
    )


def leaky_model(limits: Limits) -> Model:
    """With several time steps, each leak, a SEW sum, and few enough tasks for frames to overlap."""
    sew_sum = {"kernel": 1, "sources": ("layer1", "layer2")}
    layers: list[Settings] = [_HALVES, {"stride": 2, "leak_shift": 2}, {"leak_shift": 0}]
    return replace(_segmenter(limits, [*layers, sew_sum]), time_steps=MAX_TIME_STEPS)


def subtracting_model(limits: Limits) -> Model:
    """Of a core with spike input, whose neurons also subtract and decay."""
    layers = [_SUBTRACTS | _HALVES, _SLOW_DECAY | _HALVES, _FAST_DECAY | _SUBTRACTS]
    return replace(_segmenter(limits, [*layers, {}]), time_steps=MAX_TIME_STEPS)


def classifier_model(limits: Limits) -> Model:
    """With every setting of a classifier's layers."""
    layers: list[Settings] = [
        _SUBTRACTS | {"origin": (1, 1), "size": (6, 8), "pool": 2, "bias_once": True},
        _SLOW_DECAY | {"stride": 2, "fine_bias": True},
        _FAST_DECAY | _SUBTRACTS | {"kernel": 1},
        {"size": (1, 1)},
    ]
    chain = _chain(limits, SENSOR.shape[0], limits.lanes, layers)
    return Model(layers=chain, time_steps=_SPIKE_STEPS, input=SENSOR, **_classes(limits))


def _widest_region(model: Model, limits: Limits) -> int:
    try:
        return Program(model, limits).widest_region
    except InputError:
        return 0


def _segmenter(limits: Limits, layers: list[Settings]) -> Model:
    return Model(layers=_chain(limits, COLOURS, limits.stem_channels, layers), **_classes(limits))


def _classes(limits: Limits) -> dict[str, Any]:
    return {
        "classes": tuple(f"class{number}" for number in range(limits.lanes)),
        "colours": tuple((number,) * 3 for number in range(limits.lanes)),
    }


def _chain(
    limits: Limits, inputs: int, channels: int, settings: list[Settings]
) -> tuple[Layer, ...]:
    """The first has those `inputs` and `channels`, and the last gives the scores.

    Each neuron's weights nearly cancel, so about half of the neurons fire at any depth, and one
    wrong weight changes the spike counts of the layers that follow.
    """
    random = np.random.default_rng(0)
    largest = 2 ** (WEIGHT_BITS - 1) - 1
    layers: list[Layer] = []
    for index, own in enumerate(settings):
        fields: Settings = {"sources": tuple(source.name for source in layers[-1:])} | own
        kernel = fields.pop("kernel", KERNEL)
        values = random.integers(-largest, largest + 1, (channels, inputs, kernel, kernel), np.int8)
        layer = Layer(
            name=f"layer{index}",
            weight=((values - np.roll(values, 1, axis=1)) / 2).astype(np.int8),
            bias=random.integers(-2, 3, channels, np.int32),
            threshold=random.integers(1, 4, channels, np.int32),
            **fields,
        )
        layers.append(layer)
        inputs, channels = channels, limits.lanes
    return *layers[:-1], replace(layers[-1], threshold=None)
