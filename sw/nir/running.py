"""Runs real-valued networks in PyTorch: the graph as it was written, and folded layers."""

from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from segsnn.golden.errors import InputError
from segsnn.sw.frames import Pixels
from segsnn.sw.nir.graph import Graph
from segsnn.sw.nir.nodes import Convolution, Floats, Neurons


def tensor(array: NDArray[np.number]) -> Tensor:
    return torch.from_numpy(array.astype(np.float32))


def integrate(currents: Tensor, neurons: Neurons, axis: int = 1) -> Tensor:
    """For currents [T, ...] with channels on `axis`, the spikes; or with no threshold, the last
    or the mean voltage."""

    def by_channel(values: Floats) -> Tensor:
        return tensor(values).reshape(-1, *[1] * (currents.ndim - 1 - axis))

    decay, gain = by_channel(neurons.decay), by_channel(neurons.gain)
    threshold, subtracted, synapse = (
        None if each is None else by_channel(each)
        for each in (neurons.threshold, neurons.subtracted, neurons.synapse)
    )
    outputs, kept, current = [], torch.zeros(()), torch.zeros(())
    for given in currents:
        current = given if synapse is None else torch.addcmul(given, synapse, current)
        voltage = torch.addcmul(kept, gain, current)
        kept = decay * voltage
        if threshold is None:
            outputs.append(voltage)
            continue
        if neurons.several:
            outputs.append((voltage / threshold).ceil_().sub_(1).clamp_(min=0))
        else:
            outputs.append((voltage > threshold).float())
        kept.sub_(outputs[-1] * (kept if subtracted is None else subtracted))
    if threshold is not None:
        return torch.stack(outputs)
    return torch.stack(outputs).mean(0, keepdim=True) if neurons.averaged else voltage[None]


def convolve(inputs: Tensor, node: Convolution) -> Tensor:
    """For inputs [T, batch, channels, rows, columns]."""
    geometry = node.stride, node.padding, node.dilation, node.groups
    outputs = F.conv2d(inputs.flatten(0, 1), tensor(node.weight), tensor(node.bias), *geometry)
    return torch.unflatten(outputs, 0, inputs.shape[:2])


def node_outputs(graph: Graph, inputs: Tensor) -> Iterator[tuple[str, Tensor]]:
    """Each node's in turn, as [T, batch, channels, rows, columns]. Nothing is folded.

    An input that is the same at every step may have a T of 1.
    """
    outputs = {graph.input: inputs}
    for name, node in graph.nodes.items():
        first, *others = (outputs[source] for source in graph.sources[name])
        if any(other.shape[3:] != first.shape[3:] for other in others):
            raise InputError(f"node {name!r}: its inputs differ in size on these images")
        summed = sum(others, first)
        if isinstance(node, Convolution):
            outputs[name] = convolve(summed, node)
        else:
            outputs[name] = integrate(summed.expand(graph.original.steps, -1, -1, -1, -1), node, 2)
        yield name, outputs[name]
        for source in graph.spent_after(name):
            del outputs[source]


def run_graph(graph: Graph, image: Pixels) -> tuple[dict[str, NDArray[np.bool]], Floats]:
    """A segmenter's spikes [T, channels, rows, columns] by node, and its scores."""
    gain, offset = graph.original.normalisation
    pixels = tensor(image * gain + offset).permute(2, 0, 1)[None, None]
    spikes = {}
    for name, output in node_outputs(graph, pixels):
        if isinstance(node := graph.nodes[name], Neurons) and node.threshold is not None:
            spikes[name] = output[:, 0].bool().numpy()
    return spikes, output[:, 0].double().sum(0).numpy()
