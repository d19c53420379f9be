"""What a model reads, and how events become the channels of its first layer."""

from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from segsnn.golden.errors import InputError

Counts = NDArray[np.uint8]  # [height, width, 2]: each pixel's ON and OFF events, up to 255
MAX_NEIGHBOURHOOD = 15  # its sum of counts must fit 16 bits
Spikes = NDArray[np.uint8]  # 0 or 1, [time steps, channels, rows, columns]
MAX_SPIKE_SIDE = 63  # of the map that a `SpikeInput` makes
MAX_SPIKE_CHANNELS = 1024


@dataclass(frozen=True)
class FrameInput:
    """Red, green and blue."""

    kind: ClassVar[str] = "frames"


@dataclass(frozen=True)
class EventInput:
    """ON events, OFF events, and all events in a square of side `neighbourhood`."""

    kind: ClassVar[str] = "events"
    neighbourhood: int = 5

    def __post_init__(self) -> None:
        if self.neighbourhood not in range(1, MAX_NEIGHBOURHOOD + 1, 2):
            raise InputError(
                f"neighbourhood is {self.neighbourhood}, not odd and 1 to {MAX_NEIGHBOURHOOD}"
            )

    def channels(self, counts: Counts) -> NDArray[np.uint8]:
        both, side = cv2.add(counts[..., 0], counts[..., 1]), self.neighbourhood
        around = cv2.boxFilter(both, cv2.CV_16U, (side, side), normalize=False)
        return np.asarray(cv2.merge([_levels(counts), _levels(around)]), np.uint8)


@dataclass(frozen=True)
class FrameAndEventInput:
    """ON events, OFF events, and the frame in grey."""

    kind: ClassVar[str] = "both"

    def channels(self, counts: Counts, pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        return np.asarray(cv2.merge([_levels(counts), grey]), np.uint8)


@dataclass(frozen=True, kw_only=True)
class SpikeInput:
    """A recording as spikes that differ at each time step. A model that reads them classifies.

    width, height  of the sensor
    polarities     2 keeps OFF (0) and ON (1) apart, and 1 adds them
    step_us        a time step's length; 0 spreads each recording evenly over the steps
    levels         a pixel's nth event in one step is a spike at level n - 1, up to this many
    carry          further events wait for the next step; else they are dropped
    cell           the side of the squares of pixels that become one place of the map
    top, left      silent pixels that go before the sensor's, to align those squares

    The channels of a place are ordered by level, row in the cell, column in it, and polarity.
    """

    kind: ClassVar[str] = "spikes"
    width: int
    height: int
    polarities: int = 2
    step_us: int = 0
    levels: int = 1
    carry: bool = False
    cell: int = 1
    top: int = 0
    left: int = 0

    def __post_init__(self) -> None:
        for least, names in (1, "width height levels cell"), (0, "step_us top left"):
            for name in names.split():
                if not least <= getattr(self, name) < 2**31:
                    raise InputError(f"{name} is {getattr(self, name)}, not {least} to 2**31 - 1")
        if self.polarities not in (1, 2):
            raise InputError(f"polarities is {self.polarities}, not 1 or 2")
        channels, rows, columns = self.shape
        if channels > MAX_SPIKE_CHANNELS or max(rows, columns) > MAX_SPIKE_SIDE:
            raise InputError(
                f"the input is {columns}x{rows} with {channels} channels, and the limits are "
                f"{MAX_SPIKE_SIDE}x{MAX_SPIKE_SIDE} and {MAX_SPIKE_CHANNELS}"
            )

    @property
    def shape(self) -> tuple[int, int, int]:
        """The map's channels, rows and columns."""
        sides = self.top + self.height, self.left + self.width
        rows, columns = (-(-side // self.cell) for side in sides)
        return self.levels * self.cell**2 * self.polarities, rows, columns

    def check(self, spikes: Spikes, time_steps: int) -> None:
        """Raise `InputError` unless a model of these steps can read `spikes`."""
        wanted = time_steps, *self.shape
        if spikes.dtype != np.uint8 or spikes.shape != wanted:
            raise InputError(
                f"this model classifies spikes, which must be uint8 {list(wanted)}, "
                f"not {spikes.dtype} {list(spikes.shape)}"
            )
        if spikes.max() > 1:
            raise InputError(f"spikes must be 0 or 1, not {spikes.max()}")

    def counts(
        self, x: ArrayLike, y: ArrayLike, t_us: ArrayLike, on: ArrayLike, time_steps: int
    ) -> NDArray[np.int64]:
        """Events by [time step, polarity, y, x]. Time starts at the earliest of them."""
        columns, rows, times = (np.asarray(each, np.int64) for each in (x, y, t_us))
        outside = (columns < 0) | (columns >= self.width) | (rows < 0) | (rows >= self.height)
        if outside.any():
            raise InputError(
                f"an event at x = {columns[outside][0]}, y = {rows[outside][0]} is outside "
                f"the model's sensor of {self.width}x{self.height}"
            )
        times = times - (times.min() if times.size else 0)
        steps = times * time_steps // (self.step_us * time_steps or times.max(initial=0) + 1)
        polarity = (np.asarray(on) > 0) * (self.polarities - 1)
        shape = time_steps, self.polarities, self.height, self.width
        places = np.stack([steps, polarity, rows, columns])[:, steps < time_steps]
        indices = np.ravel_multi_index(tuple(places), shape)
        return np.bincount(indices, minlength=np.prod(shape)).reshape(shape)

    def sent(self, counts: ArrayLike) -> NDArray[np.uint8]:
        """Those of `counts` that reach the model, each in the time step in which it does."""
        sent = np.array(counts, np.int64)
        if sent.shape[1:] != (wanted := (self.polarities, self.height, self.width)):
            raise InputError(f"counts have shape {sent.shape}, not that of time steps of {wanted}")
        if self.carry:
            for earlier, later in pairwise(sent):
                later += np.maximum(earlier - self.levels, 0)
        return sent.clip(0, min(self.levels, 255), out=sent).astype(np.uint8)

    def spikes(self, counts: ArrayLike) -> Spikes:
        """What the model reads, from `counts`."""
        sent = self.sent(counts)
        channels, rows, columns = self.shape
        below = rows * self.cell - self.top - self.height
        right = columns * self.cell - self.left - self.width
        padded = np.pad(sent, [(0, 0), (0, 0), (self.top, below), (self.left, right)])
        cells = padded.reshape(len(sent), 1, self.polarities, rows, self.cell, columns, self.cell)
        fired = cells > np.arange(self.levels, dtype=np.int16).reshape(-1, 1, 1, 1, 1, 1)
        ordered = fired.transpose(0, 1, 4, 6, 2, 3, 5)
        return ordered.reshape(len(sent), channels, rows, columns).astype(np.uint8)


ModelInput = FrameInput | EventInput | FrameAndEventInput | SpikeInput
INPUTS: dict[str, type[ModelInput]] = {
    each.kind: each for each in (FrameInput, EventInput, FrameAndEventInput, SpikeInput)
}


def _levels(counts: NDArray) -> NDArray[np.uint8]:
    """`255 n / (n + typical)`, where `typical` is the mean of the counts that are not zero.

    A faster camera or a lower contrast threshold then gives much the same picture.
    """
    typical = max(int(counts.sum(dtype=np.int64)) / max(int(np.count_nonzero(counts)), 1), 1)
    possible = np.arange(int(counts.max()) + 1)
    return (255 * possible / (possible + typical)).round().astype(np.uint8).take(counts)
