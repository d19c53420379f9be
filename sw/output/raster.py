"""When a sample of each layer's neurons fires, over a clip."""

from __future__ import annotations

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.errors import InputError, Option, wrong_argument
from segsnn.golden.model import Model
from segsnn.golden.text import counted, printable
from segsnn.sw.event_input import frame_input, reads_events
from segsnn.sw.frames import NO_EVENTS, Frame, Pixels, checked_pixels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NEURONS = 32  # of each layer
# The plot's measures, in points.
WIDTH, AXIS_HEIGHT, NEURON_HEIGHT, MOST_HEIGHT, LABEL_HEIGHT = 576, 48, 2, 720, 14
LABEL_LENGTH = 24  # characters


@dataclass(frozen=True, eq=False, repr=False)
class SpikeRaster:
    """By layer name. A frame takes `time_steps` steps, and neurons start each frame at rest."""

    neurons: dict[str, NDArray[np.intp]]  # [neurons, 3]: the channel, row and column of each
    spikes: dict[str, NDArray[np.uint8]]  # [steps, neurons] of 0 or 1
    time_steps: int

    @property
    def frames(self) -> int:
        return len(next(iter(self.spikes.values()))) // self.time_steps

    def figure(self) -> Figure:
        """A band for each layer, with a row for each neuron and a dash for each spike."""
        from matplotlib.figure import Figure  # which takes a second to import

        layers, most = len(self.spikes), max(map(len, self.neurons.values()))
        band = max(min(NEURON_HEIGHT * most, MOST_HEIGHT / layers), LABEL_HEIGHT)
        figure = Figure((WIDTH / 72, (AXIS_HEIGHT + band * layers) / 72), layout="constrained")
        axes = figure.subplots()
        for index, spikes in enumerate(self.spikes.values()):
            steps, neurons = np.nonzero(spikes)
            rows = index + (neurons + 0.5) / spikes.shape[1]
            starts, ends = ((steps + edge) / self.time_steps for edge in (0.1, 0.9))
            axes.hlines(rows, starts, ends, f"C{index % 2}", linewidth=0.7 * band / most)
            axes.axhline(index, color="silver", linewidth=0.5)
        labels = [printable(name)[:LABEL_LENGTH] for name in self.spikes]
        axes.set_yticks(np.arange(layers) + 0.5, labels, parse_math=False)
        axes.set(xlim=(0, self.frames), ylim=(layers, 0), xlabel=f"frame (T = {self.time_steps})")
        axes.locator_params(axis="x", integer=True)
        return figure

    def __repr__(self) -> str:
        neurons = sum(map(len, self.neurons.values()))
        return f"<SpikeRaster: {counted(neurons, 'neuron')}, {counted(self.frames, 'frame')}>"

    def _repr_png_(self) -> bytes:
        self.figure().savefig(png := io.BytesIO(), format="png")
        return png.getvalue()


def spike_raster(
    model: Model,
    frames: Iterable[Frame | Pixels] | Frame | Pixels,
    *,
    layers: Sequence[str] | None = None,
    neurons: int = NEURONS,
) -> SpikeRaster:
    """Follow the same `neurons` of each of `layers`, by default all that fire, through `frames`.

    Devices only count spikes, so this runs whole frames on the golden model.
    """
    from segsnn.golden.integer import IntegerNetwork  # PyTorch takes seconds to import

    if not isinstance(model, Model):
        raise wrong_argument("model", "a Model, such as a segmenter's .model", model)
    if not isinstance(neurons, Integral) or neurons < 1:
        raise InputError(f"{Option('neurons')} must be a whole number above 0, not {neurons}")
    names, network = _spiking_layers(model, layers), IntegerNetwork(model)
    sample: dict[str, NDArray[np.intp]] = {}
    recorded: dict[str, list[NDArray[np.uint8]]] = {name: [] for name in names}
    for channels in _inputs_of_one_size(model, frames):
        trains = network.spike_trains(channels)
        sample = sample or {name: _sample(trains[name].shape[1:], neurons) for name in names}
        for name, places in sample.items():
            recorded[name].append(trains[name][:, *places.T])
    if not sample:
        raise InputError(f"{Option('frames')} is empty")
    spikes = {name: np.concatenate(steps) for name, steps in recorded.items()}
    return SpikeRaster(sample, spikes, model.time_steps)


def _spiking_layers(model: Model, chosen: Sequence[str] | None) -> list[str]:
    spiking = [layer.name for layer in model.layers[:-1]]
    if chosen is None:
        return spiking
    names = [chosen] if isinstance(chosen, str) else list(chosen)
    if not names or not set(names) <= set(spiking):
        raise InputError(f"{Option('layers')} must be some of {spiking}, not {names}")
    return names


def _inputs_of_one_size(
    model: Model, frames: Iterable[Frame | Pixels] | Frame | Pixels
) -> Iterable[Pixels]:
    if isinstance(frames, Frame) or (isinstance(frames, np.ndarray) and frames.ndim < 4):
        frames = [frames]
    shape: tuple[int, ...] = ()
    for frame in frames:
        pixels = checked_pixels(frame.pixels if isinstance(frame, Frame) else frame)
        if (shape := shape or pixels.shape) != pixels.shape:
            raise InputError(f"{Option('frames')} must be of one size, to have the same neurons")
        if reads_events(model) and not isinstance(frame, Frame):
            raise InputError(f"this model reads events, so {Option('frames')} must be `Frame`s")
        yield frame_input(
            model, frame if isinstance(frame, Frame) else Frame("", pixels, NO_EVENTS)
        )


def _sample(shape: tuple[int, ...], count: int) -> NDArray[np.intp]:
    """Places in an array of this shape, drawn evenly and alike each time."""
    size = int(np.prod(shape))
    chosen = np.random.default_rng(0).choice(size, min(count, size), replace=False)
    return np.column_stack(np.unravel_index(np.sort(chosen), shape))
