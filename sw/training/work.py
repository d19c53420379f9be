"""The cycles that a network's spikes cost the core's engines, in a form that has a gradient."""

from collections.abc import Mapping, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from segsnn.golden.architecture import LayerShape
from segsnn.golden.trainable import TrainableNetwork
from segsnn.hw.limits import LANES, MAX_HEIGHT, MAX_WIDTH


def engine_cycles(shapes: Sequence[LayerShape], spikes: Mapping[str, Tensor]) -> Tensor:
    """Cycles of all engines together, for spikes [T * batch, channels, rows, columns] by layer.

    For each output row and group of channels, an engine visits every input column. It stays for
    one cycle, or as many as its busiest scanner has spikes there.
    """
    counts = {name: train.sum(1) for name, train in spikes.items()}
    cycles = []
    for shape in shapes[1:]:
        sources = torch.stack([counts[name] for name in shape.sources])
        if shape.kernel == 1:  # a scanner for each source
            visited = sources[:, :, :: shape.stride].amax(0)
            busiest = visited[..., :: shape.stride]
        else:  # a scanner for each kernel row
            rows = F.pad(sources.sum(0), (0, 0, shape.dilation, shape.dilation))
            visited = busiest = F.max_pool2d(
                rows, (shape.kernel, 1), (shape.stride, 1), dilation=(shape.dilation, 1)
            )
        groups = -(-shape.channels // LANES)
        cycles.append(groups * (visited.numel() + F.relu(busiest - 1).sum()))
    return torch.stack(cycles).sum()


def frame_work(
    shapes: Sequence[LayerShape], spikes: Mapping[str, Tensor], images: Tensor
) -> Tensor:
    """`engine_cycles` for `images` [batch, height, width, 3], scaled to one 640x440 frame."""
    return engine_cycles(shapes, spikes) * (MAX_WIDTH * MAX_HEIGHT / images[..., 0].numel())


@torch.no_grad()
def least_work(network: TrainableNetwork) -> int:
    """The cycles of one time step of a 640x440 frame in which no neuron fires."""
    _, spikes = network.eval()(torch.zeros(1, MAX_HEIGHT, MAX_WIDTH, 3))
    return int(
        engine_cycles(network.shapes, {name: 0 * train[:1] for name, train in spikes.items()})
    )
