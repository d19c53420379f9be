"""A model as a NIR graph whose real-valued neurons fire exactly as the integer ones do.

The core's leak rounds down, and NIR's does not. But a voltage on the core is always the floor of
the real one, so both reach an integer threshold in the same step.
"""

import json
import os
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from segsnn.golden.errors import InputError, Option
from segsnn.golden.model import PIXEL_OFFSET, Layer, Model, layer_scales
from segsnn.hw.limits import MAX_HEIGHT, MAX_WIDTH
from segsnn.sw.compiler.sizes import ceil_div, reach
from segsnn.sw.frames import check_frame_size
from segsnn.sw.nir.files import METADATA_KEY, check_new, nir, write_nir
from segsnn.sw.nir.obstacles import Obstacles
from segsnn.sw.nir.settings import SNNTORCH_DT, firing_level

# Without a leak, a time constant so long that float32 loses nothing. An IF node would be plainer,
# but snnTorch reads one as a neuron that leaks and subtracts.
_LEAST_LOSS = 2.0**-26


def export_nir(
    model: Model, path: str | os.PathLike[str], *, size: tuple[int, int] = (MAX_WIDTH, MAX_HEIGHT)
) -> dict[str, str]:
    """Write a new file for images of `size`, width first. Returns each layer's last node."""
    check_new(Path(path))
    _check_expressible(model)
    check_frame_size(*size, f"{Option('size')}")
    shapes = {
        name: (ceil_div(size[1], scale), ceil_div(size[0], scale))
        for name, scale in layer_scales(model.layers).items()
    }
    nodes = {"input": nir.Input(np.array([3, size[1], size[0]]))}
    edges = []
    ends: dict[str, str] = {}
    waits = []
    for number, layer in enumerate(model.layers):
        # Simulators turn these names into Python identifiers.
        name = f"l{number}_{re.sub('[^0-9A-Za-z]', '_', layer.name)}"
        weight, bias, threshold = _levelled(layer, model.time_steps)
        end = f"{name}_conv"
        nodes[end] = nir.Conv2d(
            input_shape=shapes[layer.sources[0]] if layer.sources else size[::-1],
            weight=weight.astype(np.float32),
            bias=bias.astype(np.float32),
            stride=int(layer.stride),
            padding=int(reach(layer)),
            dilation=int(layer.dilation),
            groups=1,
        )
        if number and (before := model.layers[number - 1].name) not in layer.sources:
            waits.append(wait := f"{name}_wait")
            nodes[wait] = _zeros(nodes[ends[before]], nodes[ends[layer.sources[0]]])
            edges += [(ends[before], wait), (wait, end)]
        edges += [(source, end) for source in [ends[each] for each in layer.sources] or ["input"]]
        if threshold is not None:
            edges.append((end, end := f"{name}_lif"))
            nodes[end] = _neurons(threshold, layer.leak_shift, shapes[layer.name])
        ends[layer.name] = end
    nodes["output"] = nir.Output(nodes[end].output_type["output"])
    metadata = {
        "dt": SNNTORCH_DT,
        "time_steps": int(model.time_steps),
        "mean": [PIXEL_OFFSET / 255],
        "std": [1 / 255],
        "reset": "zero",
        "classes": {
            name: [int(value) for value in colour]
            for name, colour in zip(model.classes, model.colours, strict=True)
        },
        "layers": {node: name for name, node in ends.items()},
        "waits": waits,
        "input": {"kind": model.input.kind, **asdict(model.input)},
        "provenance": dict(model.provenance),
    }
    graph = nir.NIRGraph(nodes, [*edges, (end, "output")], {METADATA_KEY: json.dumps(metadata)})
    write_nir(graph, Path(path))
    return ends


def _check_expressible(model: Model) -> None:
    """Refuse a model for which no NIR graph fires the same spikes."""
    obstacles = Obstacles()
    if model.classifies:
        obstacles.add("it is a classifier, laid out for the core: use the file that it came from")
    for layer in model.layers if model.time_steps > 1 else ():
        if layer.subtracts:
            obstacles.add("NIR's neurons cannot reset by subtraction", repr(layer.name))
        if layer.decay:
            obstacles.add("the core rounds its decay, and NIR's neurons do not", repr(layer.name))
    if obstacles:
        raise InputError(f"this model cannot be exported: {obstacles.refusal()}")


def _zeros(read: Any, like: Any) -> Any:
    """A convolution that reads one node's output, and gives zeros in the shape of another's.

    Norse follows edges depth first, and runs a node on whichever inputs are ready. So one path must
    pass through every layer in order, and this node joins two that would else lie side by side.
    """
    (inputs, *sides), (outputs, *wanted) = (node.output_type["output"] for node in (read, like))
    stride = int(max(-(-np.array(sides) // wanted)))
    # A 2x2 kernel takes its dilation off a side, and padding adds an even number.
    growth = (np.array(wanted) - 1) * stride + 1 - sides
    padding = np.maximum(growth, 0) // 2 + 1
    return nir.Conv2d(
        input_shape=tuple(sides),
        weight=np.zeros((outputs, inputs, 2, 2), np.float32),
        bias=np.zeros(outputs, np.float32),
        stride=stride,
        padding=tuple(padding.tolist()),
        dilation=tuple((2 * padding - growth).tolist()),
        groups=1,
    )


def _levelled(layer: Layer, time_steps: int) -> tuple[Any, Any, Any]:
    """Weight, bias and threshold, with one threshold for all channels, as snnTorch demands."""
    if layer.threshold is None:
        return layer.weight, layer.bias, None
    if time_steps == 1:  # only the difference matters, and the weights stay integers
        bias = layer.bias.astype(np.int64) - layer.threshold + 1
        return layer.weight, bias, np.full(layer.channels, 0.5)
    level = firing_level(layer.threshold, layer.leak_shift, time_steps)
    gain = np.abs(level).max() / np.abs(level)
    return layer.weight * gain[:, None, None, None], layer.bias * gain, level * gain


def _neurons(threshold: Any, leak_shift: int, shape: tuple[int, int]) -> Any:
    """`r` is 1, since Norse ignores it. A step then takes in only `loss` of the current."""
    loss = max(1 - 0.5**leak_shift, _LEAST_LOSS)

    def each_neuron(value: Any) -> Any:
        return np.broadcast_to(np.asarray(value, np.float32), (len(threshold), *shape))

    return nir.LIF(
        tau=each_neuron(SNNTORCH_DT / loss),
        r=each_neuron(1),
        v_leak=each_neuron(0),
        v_reset=each_neuron(0),
        v_threshold=each_neuron(loss * threshold[:, None, None]),
    )
