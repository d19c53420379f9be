"""The network that is trained, and its passage to and from the integer model."""

from collections.abc import Sequence
from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from segsnn.golden.architecture import LayerShape
from segsnn.golden.layers import PixelLayer, Readout, SpikingLayer
from segsnn.golden.model import PIXEL_OFFSET, Layer, Model, layer_scales


class TrainableNetwork(nn.Module):
    """Any graph of layers that a `Model` can hold, with quantised weights.

    `train()` normalises by batch. `eval()` computes what the exported model computes.
    """

    def __init__(self, shapes: Sequence[LayerShape], time_steps: int) -> None:
        super().__init__()
        self.shapes, self.time_steps = tuple(shapes), time_steps
        channels = {shape.name: shape.channels for shape in shapes}
        first, *middle, last = shapes
        self.spiking = nn.ModuleList(
            [PixelLayer(first, 3, time_steps)]
            + [SpikingLayer(shape, channels[shape.sources[0]], time_steps) for shape in middle]
        )
        self.readout = Readout(last, channels[last.sources[0]], time_steps)
        self.scale = layer_scales(self.export())[last.name]

    @property
    def spiking_layers(self) -> list[SpikingLayer]:
        return cast(list[SpikingLayer], list(self.spiking))

    def forward(self, images: Tensor, hardness: float = 1.0) -> tuple[Tensor, dict[str, Tensor]]:
        """Logits [batch, classes, rows, columns] for images [batch, height, width, 3] of 0 to 255.

        With them come each layer's spikes, [T * batch, channels, rows, columns].
        """
        outputs = _Outputs(images)
        for layer in self.spiking_layers:
            outputs.spikes[layer.shape.name] = layer(outputs.total(layer.shape.sources), hardness)
        return self.readout(outputs.total(self.readout.shape.sources)), outputs.spikes

    def export(self) -> tuple[Layer, ...]:
        return tuple(layer.export() for layer in (*self.spiking_layers, self.readout))

    @torch.no_grad()
    def adopt(self, model: Model, class_ids: dict[int, int], images: Tensor) -> None:
        """Start from `model`, which has these shapes but for its classes.

        `class_ids` maps classes here to the model's; the others start afresh. Batch norm, which
        export folded away, is rebuilt from `images`.
        """
        self.eval()
        outputs = _Outputs(images)
        for layer, integers in zip(self.spiking_layers, model.layers[:-1], strict=True):
            inputs = outputs.total(layer.shape.sources)
            layer.adopt(integers, inputs)
            outputs.spikes[layer.shape.name] = layer(inputs, 1.0)
        self.readout.adopt(model.layers[-1], class_ids)


class _Outputs:
    """The spikes so far, and their SEW sums, each made once."""

    def __init__(self, images: Tensor) -> None:
        self.spikes: dict[str, Tensor] = {}
        self._sums: dict[tuple[str, ...], Tensor] = {
            (): images.permute(0, 3, 1, 2).float() - PIXEL_OFFSET
        }

    def total(self, sources: tuple[str, ...]) -> Tensor:
        if len(sources) == 1:
            return self.spikes[sources[0]]
        if sources not in self._sums:
            self._sums[sources] = self.total(sources[:-1]) + self.spikes[sources[-1]]
        return self._sums[sources]


def upsample(logits: Tensor, factor: int) -> Tensor:
    """Interpolate as the integer network does: cell i lands on `factor * i`, the last repeats."""
    padded = F.pad(logits, (0, 1, 0, 1), mode="replicate")
    size = [side * factor + 1 for side in logits.shape[2:]]
    return F.interpolate(padded, size, mode="bilinear", align_corners=True)[..., :-1, :-1]
