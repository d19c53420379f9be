"""The integer network: the definition of what the core must compute, bit for bit.

Integers are carried in float32, whose convolutions are the fast ones. `Model` bounds every sum
below 2**24, so nothing is ever rounded.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from segsnn.golden.errors import InputError
from segsnn.golden.model import MAX_CLASSES, PIXEL_OFFSET, Layer, Model


@dataclass(frozen=True, eq=False)
class Inference:
    """One image's class ids and scores, and the counters of every layer by name."""

    mask: NDArray[np.uint8]  # [height, width]
    scores: NDArray[np.int32]  # [classes, rows, columns], before upsampling
    spikes: Mapping[str, int]
    synaptic_ops: Mapping[str, int]


class IntegerNetwork:
    """Runs a `Model` on RGB uint8 arrays of shape [height, width, 3]."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._tensors = {
            layer.name: {part: _as_float(array) for part, array in layer.arrays.items()}
            for layer in model.layers
        }

    def __call__(self, image: NDArray[np.uint8]) -> Inference:
        trains, scores = self._run(image)
        counts = {name: train.sum(1).sum(0).long().numpy() for name, train in trains.items()}
        layers = self.model.layers
        return Inference(
            mask=upsample_argmax(scores, self.model.scale, *image.shape[:2]),
            scores=scores,
            spikes={name: int(count.sum()) for name, count in counts.items()}
            | {layers[-1].name: 0},
            synaptic_ops={
                layer.name: sum(_synaptic_ops(layer, counts[source]) for source in layer.sources)
                for layer in layers
            },
        )

    def spike_trains(self, image: NDArray[np.uint8]) -> dict[str, NDArray[np.uint8]]:
        """Each spiking layer's output, as 0 or 1 in shape [T, channels, rows, columns]."""
        trains, _ = self._run(image)
        return {name: train.to(torch.uint8).contiguous().numpy() for name, train in trains.items()}

    @torch.inference_mode()
    @torch.autocast("cpu", enabled=False)  # type: ignore[untyped-decorator]
    def _run(self, image: NDArray[np.uint8]) -> tuple[dict[str, Tensor], NDArray[np.int32]]:
        if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
            raise InputError(
                f"an image must be uint8 [height, width, 3], not {image.dtype} {list(image.shape)}"
            )
        pixels = torch.from_numpy(image.astype(np.float32, order="C")).sub_(PIXEL_OFFSET)
        trains: dict[str, Tensor] = {}
        for layer in self.model.layers:
            tensors = self._tensors[layer.name]
            inputs = [trains[name] for name in layer.sources] or [pixels[None].permute(0, 3, 1, 2)]
            currents = F.conv2d(
                sum(inputs[1:], inputs[0]),
                tensors["weight"],
                tensors["bias"],
                layer.stride,
                layer.dilation * (layer.kernel // 2),
                layer.dilation,
            ).expand(self.model.time_steps, -1, -1, -1)
            if "threshold" in tensors:
                threshold = tensors["threshold"][:, None, None]
                trains[layer.name] = _fire(currents, threshold, layer.leak_shift)
        return trains, currents.sum(0).to(torch.int32).contiguous().numpy()


def fire(currents: ArrayLike, threshold: ArrayLike, leak_shift: int) -> NDArray[np.uint8]:
    """The spikes of LIF neurons for integer currents [T, ...].

    `threshold` is broadcast against one time step of `currents`.
    """
    steps = torch.tensor(np.asarray(currents), dtype=torch.float64)
    limit = torch.tensor(np.asarray(threshold), dtype=torch.float64)
    return _fire(steps, limit, leak_shift).to(torch.uint8).numpy()


def upsample_argmax(scores: ArrayLike, scale: int, height: int, width: int) -> NDArray[np.uint8]:
    """Class ids [height, width] from integer scores [classes, rows, columns].

    Cell i is centred on pixel `scale * i`, the last cell is repeated, and the interpolation is
    bilinear with no rounding. A tie goes to the lowest class id.
    """
    cells = np.asarray(scores, dtype=np.int64) * MAX_CLASSES
    cells = np.pad(cells, ((0, 0), (0, 1), (0, 1)), mode="edge")
    column, fraction = np.divmod(np.arange(width), scale)
    lines = cells.take(column, 2) * (scale - fraction) + cells.take(column + 1, 2) * fraction
    # The class id rides in the low bits, so that one maximum finds the winner and breaks ties.
    keys = lines[:, :-1] * scale - np.arange(len(cells))[:, None, None]
    slope = np.diff(lines, axis=1)
    mask = np.empty((keys.shape[1], scale, width), np.uint8)
    for row in range(scale):
        mask[:, row] = -keys.max(axis=0) & (MAX_CLASSES - 1)
        keys += slope
    return mask.reshape(-1, width)[:height]


def _as_float(array: NDArray[np.signedinteger]) -> Tensor:
    tensor = torch.from_numpy(array.astype(np.float32))
    return tensor.contiguous(memory_format=torch.channels_last) if array.ndim == 4 else tensor


def _fire(currents: Tensor, threshold: Tensor, leak_shift: int) -> Tensor:
    spikes = torch.empty_like(currents)
    voltage = currents[0]
    for step in range(len(currents)):
        if step:
            kept = torch.floor(voltage * 0.5**leak_shift) * (1 - spikes[step - 1])
            voltage = kept + currents[step]
        torch.ge(voltage, threshold, out=spikes[step])
    return spikes


def _synaptic_ops(layer: Layer, counts: NDArray[np.int64]) -> int:
    """The weights that `counts` [rows, columns] of spikes add to neurons that exist."""
    rows, columns = (_taps_that_land(layer, side) for side in counts.shape)
    return int(rows @ counts @ columns) * layer.channels


def _taps_that_land(layer: Layer, side: int) -> NDArray[np.int64]:
    """For each position along one side of the input, how many outputs read it."""
    offsets = (np.arange(layer.kernel) - layer.kernel // 2) * layer.dilation
    read = np.arange(0, side, layer.stride)[:, None] + offsets
    return np.bincount(read[(read >= 0) & (read < side)], minlength=side)
