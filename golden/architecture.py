"""The shapes that `train` builds: a stem, three stages of SEW blocks, and a head of two layers."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.model import Layer, Model


class Widths(NamedTuple):
    """Output channels of each part of the network."""

    stem: int = 16
    stage1: int = 32
    stage2: int = 64
    stage3: int = 64
    head: int = 64


@dataclass(frozen=True)
class LayerShape:
    """A `Layer` without its numbers."""

    name: str
    sources: tuple[str, ...]
    channels: int
    kernel: int = 3
    stride: int = 1
    dilation: int = 1
    leak_shift: int = 1

    def filled(
        self, weight: NDArray[np.int8], bias: NDArray[np.int32], threshold: NDArray[np.int32] | None
    ) -> Layer:
        fields = asdict(self)
        del fields["channels"], fields["kernel"]
        return Layer(weight=weight, bias=bias, threshold=threshold, **fields)


def segsnnnet(widths: Widths, classes: int) -> tuple[LayerShape, ...]:
    """The paper's network."""
    shapes = [LayerShape("stem", (), widths.stem, stride=2)]
    sources: tuple[str, ...] = ("stem",)
    for stage, width, stride, (first, second) in (
        ("stage1", widths.stage1, 2, (1, 1)),
        ("stage2", widths.stage2, 2, (1, 1)),
        ("stage3", widths.stage3, 1, (2, 4)),
    ):
        a1, b1, shortcut, a2, b2 = (f"{stage}.{part}" for part in ("a1", "b1", "s", "a2", "b2"))
        shapes += [
            LayerShape(a1, sources, width, stride=stride, dilation=first),
            LayerShape(b1, (a1,), width, dilation=first),
            LayerShape(shortcut, sources, width, kernel=1, stride=stride),
            LayerShape(a2, (shortcut, b1), width, dilation=second),
            LayerShape(b2, (a2,), width, dilation=second),
        ]
        sources = (shortcut, b1, b2)
    head = LayerShape("head", sources, widths.head)
    return (*shapes, head, LayerShape("readout", ("head",), classes))


class Group(NamedTuple):
    """A layer, and SEW blocks of two layers that add to it. The numbers are their dilations."""

    entry: int
    blocks: tuple[int, ...]


def dilated_network(
    widths: Widths, classes: int, *, groups: Sequence[Group]
) -> tuple[LayerShape, ...]:
    """Two layers at 1/4 of the input, then stages 2 and 3 as `groups` at 1/8.

    Against the paper's network it sees further for the same memory. It has no 1x1 shortcuts,
    which take the weight memory of a 3x3 layer, and its sums are short, since all the layers of
    a sum are stored for as long as the first.
    """
    shapes = [
        LayerShape("stem", (), widths.stem, stride=2),
        LayerShape("stage1.in", ("stem",), widths.stage1, stride=2),
        LayerShape("stage1.b1", ("stage1.in",), widths.stage1),
    ]
    total: tuple[str, ...] = ("stage1.in", "stage1.b1")
    for number, group in enumerate(groups, 2):
        width, stride = (widths.stage2, 2) if number == 2 else (widths.stage3, 1)
        entry = f"stage{number}.in"
        shapes.append(LayerShape(entry, total, width, stride=stride, dilation=group.entry))
        total = (entry,)
        for block, dilation in enumerate(group.blocks, 1):
            inner, outer = (f"stage{number}.{part}{block}" for part in "ab")
            shapes.append(LayerShape(inner, total, width, dilation=dilation))
            shapes.append(LayerShape(outer, (inner,), width, dilation=dilation))
            total += (outer,)
    head = LayerShape("head", total, widths.head)
    return (*shapes, head, LayerShape("readout", ("head",), classes))


NETWORKS: dict[str, Callable[[Widths, int], tuple[LayerShape, ...]]] = {
    "deep": partial(dilated_network, groups=(Group(1, (1, 2)), Group(2, (4, 4)))),
    "shallow": partial(dilated_network, groups=(Group(1, (2,)), Group(4, (4,)))),
    "paper": segsnnnet,
}


def shapes_of(model: Model) -> tuple[LayerShape, ...]:
    return tuple(
        LayerShape(
            layer.name,
            layer.sources,
            layer.channels,
            layer.kernel,
            layer.stride,
            layer.dilation,
            layer.leak_shift,
        )
        for layer in model.layers
    )
