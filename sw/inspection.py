"""What a model holds, what it takes of the core, and the work that each layer does."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np

from segsnn.golden.architecture import shapes_of
from segsnn.golden.errors import InputError
from segsnn.golden.model import LAYER_OPTIONS, Model, layer_scales
from segsnn.hw.limits import CORES, DEFAULT_CORE, MAX_HEIGHT, MAX_WIDTH, Limits
from segsnn.sw.compiler import Program
from segsnn.sw.compiler.placement import usable_blocks
from segsnn.sw.compiler.rings import lines_of, shortest_rings
from segsnn.sw.compiler.sizes import ceil_div
from segsnn.sw.frames import Pixels
from segsnn.sw.pipeline import Segmenter

if TYPE_CHECKING:
    from segsnn.sw.classifying.classifier import Classifier


def describe(model: Model, limits: Limits = CORES[DEFAULT_CORE]) -> dict[str, Any]:
    """If the model does not fit a core of these limits, `memory` is None and `refusal` says why."""
    scales, sizes = layer_scales(model.layers), model.map_sizes(MAX_HEIGHT, MAX_WIDTH)
    try:
        memory, refusal = _memory(model, limits), None
    except InputError as error:
        memory, refusal = None, str(error)
    return {
        "classes": model.classes,
        "time_steps": model.time_steps,
        "input": {"kind": model.input.kind} | asdict(model.input),
        "weights": model.weight_count,
        "provenance": dict(model.provenance),
        "layers": [
            vars(shape)
            | {name: getattr(layer, name) for name in LAYER_OPTIONS}
            | ({"map": sizes[layer.name]} if model.classifies else {"scale": scales[layer.name]})
            | {
                "weights": layer.weight.size,
                "zero_weights": int(np.count_nonzero(layer.weight == 0)),
            }
            for shape, layer in zip(shapes_of(model), model.layers, strict=True)
        ],
        "memory": memory,
        "refusal": refusal,
    }


def fit(model: Model, limits: Limits) -> dict[str, Any]:
    """Whether a core of these limits runs the model: in how wide a region, or else why not."""
    try:
        return {"fits": True, "reason": None, "widest_region": Program(model, limits).widest_region}
    except InputError as error:
        return {"fits": False, "reason": str(error), "widest_region": None}


def _memory(model: Model, limits: Limits) -> dict[str, Any]:
    program = Program(model, limits)
    rings = shortest_rings(model, limits, program.widest_region, MAX_HEIGHT)
    return {
        "weight_words": {
            "used": limits.lanes
            * sum(task.blocks for task in program.tasks[1:] if not task.parity),
            "of": limits.lanes * limits.clusters * usable_blocks(limits),
        },
        "ring_lines": {"used": lines_of(rings), "of": limits.ring_lines},
        "tasks": {"used": len(program.tasks), "of": limits.tasks - 1},
        "widest_region": program.widest_region,
    }


def measure(
    segmenter: Segmenter,
    images: Iterable[Pixels],
    widest: int,
    limits: Limits = CORES[DEFAULT_CORE],
) -> dict[str, Any]:
    """Means over `images`, each cut into the fewest columns of at most `widest` pixels.

    The images are the network's three channels, whatever its input. A layer's engine cycles are
    those on a core of the given `limits`.
    """
    import torch  # which takes seconds, and `describe` does without

    from segsnn.golden.integer import IntegerNetwork
    from segsnn.sw.training.work import engine_cycles

    model = segmenter.model
    network, (first, *shapes) = IntegerNetwork(model), shapes_of(model)
    spikes, operations, neurons, work = (Counter[str]() for _ in range(4))
    frames = cycles = 0
    for image in images:
        frames += 1
        for region in np.array_split(image, ceil_div(image.shape[1], widest), axis=1):
            result = segmenter.device.segment([np.ascontiguousarray(region)])[0]
            cycles += result.cycles or 0
            spikes.update(result.spikes)
            operations.update(result.synaptic_ops)
            trains = network.spike_trains(region)
            neurons.update({name: train.size for name, train in trains.items()})
            tensors = {name: torch.from_numpy(train).double() for name, train in trains.items()}
            for shape in shapes:
                work[shape.name] += int(engine_cycles([first, shape], tensors, limits))
    if not frames:
        raise InputError("there is no image to measure on")
    return {
        "frames": frames,
        "clock_hz": segmenter.clock_hz,
        "cycles": cycles / frames if segmenter.clock_hz else None,
        "layers": {
            name: {
                "spikes": spikes[name] / frames,
                "firing_rate": spikes[name] / neurons[name] if neurons[name] else None,
                "synaptic_ops": operations[name] / frames,
                "engine_cycles": work[name] / frames,
            }
            for name in (layer.name for layer in model.layers)
        },
    }


def measure_classifier(classifier: "Classifier", recordings: Iterable[Path]) -> dict[str, Any]:
    """Means over `recordings`, which go to the device in a row, as `run` sends them."""
    model, results = classifier.model, list(classifier.run(recordings))
    if not results:
        raise InputError("there is no recording to measure on")
    sizes, layers = model.map_sizes(), {}
    for layer in model.layers:
        spikes = fmean(result.spikes[layer.name] for result in results)
        chances = model.time_steps * layer.channels * math.prod(sizes[layer.name]) * layer.pool**2
        layers[layer.name] = {
            "spikes": spikes,
            "firing_rate": None if layer.threshold is None else spikes / chances,
            "synaptic_ops": fmean(result.synaptic_ops[layer.name] for result in results),
        }
    return {
        "recordings": len(results),
        "clock_hz": classifier.clock_hz,
        "cycles": fmean(result.cycles or 0 for result in results) if classifier.clock_hz else None,
        "layers": layers,
    }
