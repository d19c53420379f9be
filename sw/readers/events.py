"""Events: read from a file a frame's worth at a time, or simulated from the frames."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Protocol

import cv2
import h5py
import hdf5plugin  # noqa: F401 (registers the Blosc filter)
import numpy as np
from numpy.typing import NDArray

from segsnn.golden.errors import InputError
from segsnn.sw.frames import (
    MAX_EVENTS,
    Events,
    Pixels,
    Size,
    check_event_count,
    nearest_pixels,
    within,
)
from segsnn.sw.readers.files import reading

CONTRAST = 0.2  # the change of log intensity that makes one simulated event
DARK_LEVEL = 8  # grey levels added before the logarithm, as a sensor's dark current is


class EventFile(Protocol):
    path: Path
    size: Size | None  # of the sensor, where the file tells
    span: tuple[int, int]  # the first and last event's time in microseconds

    def between(self, times: Sequence[int]) -> Iterator[Events]:
        """The raw events with `times[i - 1] <= t < times[i]`, for each i from 1."""


class EventMap:
    """Takes a sensor's events to a frame's pixels, with one look-up an event."""

    _OUTSIDE = 0xFFFF
    _BLOCK = 2**15  # events whose temporaries stay in the cache

    def __init__(self, source: Path, positions: NDArray[np.float64], frame: Size) -> None:
        """`positions[y, x]` is the (x, y) in the frame of the sensor's pixel."""
        self._source = source
        self._sensor = positions.shape[1], positions.shape[0]
        pixels, inside = nearest_pixels(positions.reshape(-1, 2), frame)
        pixels[~inside] = self._OUTSIDE
        self._table = pixels.astype(np.uint16).view(np.uint32).ravel()  # x and y in one word

    @classmethod
    def scaling(cls, source: Path, sensor: Size, frame: Size) -> "EventMap":
        """For a sensor and a frame that show the same view."""
        centres = ((np.arange(n) + 0.5) * m / n - 0.5 for n, m in zip(sensor, frame, strict=True))
        return cls(source, np.stack(np.meshgrid(*centres), -1), frame)

    def __call__(self, events: Events) -> Events:
        width, height = self._sensor
        if not within(events, self._sensor):
            raise InputError(
                f"{self._source}: events reach x = {events.x.max()} and y = {events.y.max()}, "
                f"outside a {width}x{height} sensor"
            )
        mapped, count = np.empty((2, len(events.x)), np.uint16), 0
        for start in range(0, len(events.x), self._BLOCK):
            x, y = (axis[start : start + self._BLOCK].astype(np.intp) for axis in events)
            words = self._table.take(y * width + x)
            words = words[words != self._OUTSIDE * 0x10001]
            mapped[:, count : count + len(words)] = words.view(np.uint16).reshape(-1, 2).T
            count += len(words)
        return Events(*mapped[:, :count])


class Hdf5Events:
    """DSEC's `events.h5`. Bisecting its times needs no `ms_to_idx`, and reads few chunks."""

    size: Size | None = None

    def __init__(self, path: Path) -> None:
        self.path = path
        with reading(path, "DSEC events"), h5py.File(path) as file:
            columns = [file[f"events/{name}"] for name in "txy"]
            if any(c.shape != (len(columns[0]),) or c.dtype.kind not in "iu" for c in columns):
                raise ValueError("events/t, x and y must be integers, and of one length")
            if not len(t := columns[0]):
                raise ValueError("it holds no events")
            self._offset = int(np.asarray(file.get("t_offset", 0)).item())
            self.span = int(t[0]) + self._offset, int(t[-1]) + self._offset

    def between(self, times: Sequence[int]) -> Iterator[Events]:
        with reading(self.path, "DSEC events"), h5py.File(self.path) as file:
            t, x, y = (file[f"events/{name}"] for name in "txy")
            edges = [time - self._offset for time in times]
            stop = bisect_left(t, edges[0], key=int)
            for begin, end in pairwise(edges):
                last = min(len(t), stop + MAX_EVENTS + 1)
                start, stop = stop, bisect_left(t, end, stop, last, key=int)
                check_event_count(self.path, stop - start)
                found = t[start:stop]
                if len(found) and not begin <= int(found.min()) <= int(found.max()) < end:
                    raise ValueError(f"times are out of order after event {start}")
                yield Events(x[start:stop], y[start:stop])


class EventSimulator:
    """A pixel makes an event each time its log intensity moves `CONTRAST` from its last one."""

    _LEVELS = (np.log(np.arange(256) + DARK_LEVEL) / CONTRAST).astype(np.float32)

    def __init__(self) -> None:
        self._reference = np.empty(0, np.float32)

    def __call__(self, pixels: Pixels) -> Events:
        """The events since the frame before. A first frame, or one of a new size, has none."""
        level = self._LEVELS.take(np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8))
        if self._reference.shape != level.shape:
            self._reference = level
        steps = np.trunc(level - self._reference)
        self._reference += steps
        y, x = np.nonzero(steps)
        counts = np.abs(steps[y, x]).astype(np.intp)
        return Events(x.astype(np.uint16).repeat(counts), y.astype(np.uint16).repeat(counts))
