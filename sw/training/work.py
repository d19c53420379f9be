"""The cycles that a network's spikes cost the core's engines, in a form that has a gradient."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from segsnn.golden.architecture import LayerShape
from segsnn.golden.trainable import TrainableNetwork
from segsnn.hw.limits import CORES, DEFAULT_CORE, MAX_HEIGHT, MAX_WIDTH, Limits
from segsnn.sw.compiler.slots import deal_slots


class _SpikeCount(torch.autograd.Function):
    """The sum over channels. `sum` would give a gradient with channels first, and every
    later step of the backward pass would then take a slow path."""

    @staticmethod
    def forward(context: Any, train: Tensor) -> Tensor:
        context.channels, context.dtype = train.shape[1], train.dtype
        return train.sum(1).float()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        places = gradient.to(context.dtype)[..., None]
        return places.expand(*gradient.shape, context.channels).contiguous().permute(0, 3, 1, 2)


_count_spikes: Callable[[Tensor], Tensor] = _SpikeCount.apply


def engine_cycles(
    shapes: Sequence[LayerShape], spikes: Mapping[str, Tensor], limits: Limits = CORES[DEFAULT_CORE]
) -> Tensor:
    """Cycles of all engines together, for spikes [T * batch, channels, rows, columns] by layer.

    For each output row and group of channels, an engine visits every input column. It stays for
    one cycle, or as many as its busiest scanner has spikes there.
    """
    count = cache(lambda name: _count_spikes(spikes[name]))
    cycles = []
    for shape in shapes[1:]:
        if shape.kernel == 1:
            groups = (
                g for name in shape.sources for g in torch.split(spikes[name], limits.lanes, 1)
            )
            shares = deal_slots(1, [_count_spikes(group) for group in groups])
            scanners = torch.stack([sum(share[1:], share[0]) for share in shares if share])
            visited = scanners[:, :, :: shape.stride].amax(0)
            busiest = visited[..., :: shape.stride]
        else:
            first, *others = map(count, shape.sources)
            rows = F.pad(sum(others, first), (0, 0, shape.dilation, shape.dilation))
            visited = busiest = F.max_pool2d(
                rows, (shape.kernel, 1), (shape.stride, 1), dilation=(shape.dilation, 1)
            )
        tasks = -(-shape.channels // limits.lanes)
        cycles.append(tasks * (visited.numel() + F.relu(busiest - 1).sum()))
    return torch.stack(cycles).sum()


def frame_work(
    shapes: Sequence[LayerShape], spikes: Mapping[str, Tensor], images: Tensor, limits: Limits
) -> Tensor:
    """`engine_cycles` for `images` [batch, height, width, 3], scaled to one 640x440 frame."""
    frames = images[..., 0].numel() / (MAX_WIDTH * MAX_HEIGHT)
    return engine_cycles(shapes, spikes, limits) / frames


@torch.no_grad()
def least_work(network: TrainableNetwork, limits: Limits) -> int:
    """The cycles of one time step of a 640x440 frame in which no neuron fires."""
    _, spikes = network.eval()(torch.zeros(1, MAX_HEIGHT, MAX_WIDTH, 3))
    silence = {name: 0 * train[:1] for name, train in spikes.items()}
    return int(engine_cycles(network.shapes, silence, limits))
