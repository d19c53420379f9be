"""The shape of SegSNNnet: a stem, three stages of two SEW blocks, and a head of two layers."""

from dataclasses import dataclass
from typing import NamedTuple

from segsnn.golden.model import Model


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


def segsnnnet(widths: Widths, classes: int) -> tuple[LayerShape, ...]:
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
