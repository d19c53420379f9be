"""Runs real-valued networks in PyTorch: the graph as it was written, and folded layers."""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from segsnn.golden.errors import InputError
from segsnn.sw.frames import Pixels
from segsnn.sw.nir.graph import Convolution, Floats, Graph, Neurons


def tensor(array: NDArray[np.number]) -> Tensor:
    return torch.from_numpy(array.astype(np.float32))


def integrate(currents: Tensor, neurons: Neurons) -> Tensor:
    """For currents [T, channels, ...], the spikes; or with no threshold, the last voltage."""

    def by_channel(values: Floats) -> Tensor:
        return tensor(values).reshape(-1, *[1] * (currents.ndim - 2))

    decay, gain = by_channel(neurons.decay), by_channel(neurons.gain)
    spikes, kept = [], torch.zeros(())
    for current in currents:
        voltage = kept + gain * current
        kept = decay * voltage
        if neurons.threshold is not None:
            spikes.append(voltage > by_channel(neurons.threshold))
            if neurons.subtracted is None:
                kept *= ~spikes[-1]
            else:
                kept -= spikes[-1] * by_channel(neurons.subtracted)
    return torch.stack(spikes) if spikes else voltage[None]


def run_graph(graph: Graph, image: Pixels) -> tuple[dict[str, NDArray[np.bool]], Floats]:
    """Spikes [T, channels, rows, columns] by node, and scores. Nothing is folded."""
    gain, offset = graph.normalisation
    outputs = {graph.input: tensor(image * gain + offset).permute(2, 0, 1)[None]}
    spikes = {}
    for name, node in graph.nodes.items():
        first, *others = (outputs[source].float() for source in graph.sources[name])
        if any(other.shape[2:] != first.shape[2:] for other in others):
            raise InputError(f"node {name!r}: its inputs differ in size on these images")
        inputs = sum(others, first)
        if isinstance(node, Convolution):
            geometry = node.stride, node.padding, node.dilation, node.groups
            outputs[name] = F.conv2d(inputs, tensor(node.weight), tensor(node.bias), *geometry)
        else:
            outputs[name] = integrate(inputs.expand(graph.time_steps, -1, -1, -1), node)
            if node.threshold is not None:
                spikes[name] = outputs[name].numpy()
        for source in graph.spent_after(name):
            del outputs[source]
    return spikes, outputs[graph.last].double().sum(0).numpy()
