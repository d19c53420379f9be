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
    ) -> NDArray[np.int32]:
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
        indices = (steps * self.height + rows) * self.width + columns
        if self.polarities == 2:
            indices = 2 * indices + (np.asarray(on) > 0)
        # In memory the polarity comes last from here on, as the core has it: no step need move it.
        counts = np.zeros((time_steps, self.height, self.width, self.polarities), np.int32)
        in_time = indices[steps < time_steps] if self.step_us else indices
        np.add.at(counts.ravel(), in_time, np.int32(1))
        return counts.transpose(0, 3, 1, 2)

    def sent(self, counts: ArrayLike) -> NDArray[np.uint8]:
        """Those of `counts` that reach the model, each in the time step in which it does."""
        given = np.asarray(counts)
        if given.shape[1:] != (wanted := (self.polarities, self.height, self.width)):
            raise InputError(f"counts have shape {given.shape}, not that of time steps of {wanted}")
        is_small = int(given.max()) * len(given) < 2**15
        due = given.transpose(0, 2, 3, 1).astype(np.int16 if is_small else np.int64, order="C")
        steps: NDArray = due.reshape(len(due), -1)
        most = np.full_like(steps[0], min(self.levels, 255))  # far quicker than a scalar
        if self.carry:
            steps[1:] -= most
            for earlier, later in pairwise(steps):
                later += np.maximum(earlier, most)
        np.minimum(steps, most, out=steps)
        return due.astype(np.uint8).transpose(0, 3, 1, 2)

    def spikes(self, counts: ArrayLike) -> Spikes:
        """What the model reads, from `counts`."""
        sent, cell = self.sent(counts).transpose(0, 2, 3, 1), self.cell
        steps, rows, columns = len(sent), *self.shape[1:]
        padded = np.zeros((steps, rows * cell, columns * cell, self.polarities), np.uint8)
        padded[:, self.top :, self.left :][:, : self.height, : self.width] = sent
        # A cell's rows as wholes, which copy far quicker.
        lines = padded.reshape(steps, rows, cell, -1).view(f"V{cell * self.polarities}")
        cells = np.ascontiguousarray(lines.swapaxes(2, 3)).view(np.uint8)
        fired = np.concatenate([cells > level for level in range(self.levels)], axis=-1)
        return fired.view(np.uint8).transpose(0, 3, 1, 2)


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
