"""Events on a frame's pixels: mapped there from a sensor's, or simulated from the frames."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from segsnn.golden.errors import InputError
from segsnn.sw.frames import Events, Pixels, Size, nearest_pixels, within
from segsnn.sw.readers.packets import Packet

CONTRAST = 0.2  # the change of log intensity that makes one simulated event
DARK_LEVEL = 8  # grey levels added before the logarithm, as a sensor's dark current is


class EventMap:
    """Takes a sensor's events to a frame's pixels, with one look-up an event."""

    _OUTSIDE = 0xFFFF

    def __init__(self, source: Path, positions: NDArray[np.float64], frame: Size) -> None:
        """`positions[y, x]` is the (x, y) in the frame of the sensor's pixel."""
        self._source = source
        self._sensor = positions.shape[1], positions.shape[0]
        pixels, inside = nearest_pixels(positions.reshape(-1, 2), frame)
        pixels[~inside] = self._OUTSIDE
        self._table = (pixels @ [1, 0x10000]).astype(np.uint32)  # x and y in one word

    @classmethod
    def scaling(cls, source: Path, sensor: Size, frame: Size) -> "EventMap":
        """For a sensor and a frame that show the same view."""
        centres = ((np.arange(n) + 0.5) * m / n - 0.5 for n, m in zip(sensor, frame, strict=True))
        return cls(source, np.stack(np.meshgrid(*centres), -1), frame)

    def __call__(self, packets: Sequence[Packet]) -> Events:
        """A packet at a time, so that the temporaries stay in the cache."""
        width, height = self._sensor
        mapped, count = np.empty((2, sum(len(each.t) for each in packets)), np.uint16), 0
        for _, x, y in packets:
            if not within(Events(x, y), self._sensor):
                raise InputError(
                    f"{self._source}: events lie from x = {x.min()} to {x.max()} and from "
                    f"y = {y.min()} to {y.max()}, outside a {width}x{height} sensor"
                )
            places = np.multiply(y, width, dtype=np.int32, casting="unsafe")
            words = self._table.take(np.add(places, x, places, casting="unsafe"))
            words = words[words != self._OUTSIDE * 0x10001]
            end = count + len(words)
            mapped[0, count:end], mapped[1, count:end], count = words, words >> 16, end
        return Events(*mapped[:, :count])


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
