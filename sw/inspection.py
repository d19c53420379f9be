"""What a model holds, what it takes of the core, and the work that each layer does."""

import bisect
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from segsnn.golden.architecture import shapes_of
from segsnn.golden.errors import InputError
from segsnn.golden.model import Model, layer_scales
from segsnn.hw.limits import CLUSTERS, LANES, MAX_HEIGHT, Limits
from segsnn.hw.program import FIRST_WEIGHT_BLOCK, MAX_TASKS
from segsnn.sw.compiler import Program
from segsnn.sw.compiler.rings import cells, plan_rings
from segsnn.sw.frames import Pixels
from segsnn.sw.pipeline import Segmenter


def describe(model: Model, limits: Limits = Limits()) -> dict[str, Any]:  # noqa: B008
    """If the model does not fit a core of these limits, `memory` is None and `refusal` says why."""
    scales = layer_scales(model.layers)
    try:
        memory, refusal = _memory(model, limits), None
    except InputError as error:
        memory, refusal = None, str(error)
    return {
        "classes": model.classes,
        "time_steps": model.time_steps,
        "weights": sum(layer.weight.size for layer in model.layers),
        "provenance": dict(model.provenance),
        "layers": [
            vars(shape)
            | {
                "scale": scales[layer.name],
                "weights": layer.weight.size,
                "zero_weights": int(np.count_nonzero(layer.weight == 0)),
            }
            for shape, layer in zip(shapes_of(model), model.layers, strict=True)
        ],
        "memory": memory,
        "refusal": refusal,
    }


def _memory(model: Model, limits: Limits) -> dict[str, Any]:
    program = Program(model, limits)
    widest = program.widest_region

    def suffice(lines: int) -> bool:
        try:
            plan_rings(model, widest, MAX_HEIGHT, lines)
        except InputError:
            return False
        return True

    return {
        "weight_words": {
            "used": LANES * sum(task.blocks for task in program.tasks[1:]),
            "of": CLUSTERS * (limits.weight_words - FIRST_WEIGHT_BLOCK * LANES),
        },
        "ring_lines": {
            "used": bisect.bisect_left(range(limits.ring_lines), True, key=suffice),
            "of": limits.ring_lines,
        },
        "tasks": {"used": len(program.tasks), "of": MAX_TASKS - 1},
        "widest_region": widest,
    }


def measure(segmenter: Segmenter, images: Iterable[Pixels], widest: int) -> dict[str, Any]:
    """Means over `images`, each cut into the fewest columns of at most `widest` pixels."""
    import torch  # which takes seconds, and `describe` does without

    from segsnn.golden.integer import IntegerNetwork
    from segsnn.sw.training.work import engine_cycles

    model = segmenter.model
    network, (first, *shapes) = IntegerNetwork(model), shapes_of(model)
    spikes, operations, neurons, work = (Counter[str]() for _ in range(4))
    frames = cycles = 0
    for image in images:
        frames += 1
        for region in np.array_split(image, cells(image.shape[1], widest), axis=1):
            result = segmenter.push(region)
            cycles += result.cycles or 0
            spikes.update(result.spikes)
            operations.update(result.synaptic_ops)
            trains = network.spike_trains(region)
            neurons.update({name: train.size for name, train in trains.items()})
            counts = {
                name: torch.from_numpy(train.sum(1, np.float64, keepdims=True))
                for name, train in trains.items()
            }
            work.update({each.name: int(engine_cycles([first, each], counts)) for each in shapes})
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
