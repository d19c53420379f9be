"""Events on a frame's pixels: mapped there from a sensor's, or simulated from the frames."""

from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from segsnn.golden.errors import InputError
from segsnn.sw.frames import Events, Pixels, Size, as_pixels, nearest_pixels, within
from segsnn.sw.readers.packets import Packet, joined
from segsnn.sw.scaling import scale_events

CONTRAST = 0.2  # the change of log intensity that makes one simulated event
DARK_LEVEL = 8  # grey levels added before the logarithm, as a sensor's dark current is

EventMap = Callable[[Sequence[Packet]], Events]  # from a sensor's pixels to a frame's


def scaling_map(source: Path, sensor: Size, frame: Size) -> EventMap:
    """For a sensor and a frame that show the same view."""

    def scaled(packets: Sequence[Packet]) -> Events:
        events = joined(packets)
        _check_on_sensor(source, events, sensor)
        return scale_events(events, sensor, frame)

    return scaled


class Rectifier:
    """Takes a sensor's events to a frame's pixels, with one look-up an event."""

    _OUTSIDE = 0xFFFF

    def __init__(self, source: Path, positions: NDArray[np.float64], frame: Size) -> None:
        """`positions[y, x]` is the (x, y) in the frame of the sensor's pixel."""
        self._source = source
        self._sensor = positions.shape[1], positions.shape[0]
        pixels, inside = nearest_pixels(positions.reshape(-1, 2), frame)
        pixels[~inside] = self._OUTSIDE
        self._table = (pixels @ [1, 0x10000]).astype(np.uint32)  # x and y in one word

    def __call__(self, packets: Sequence[Packet]) -> Events:
        """A packet at a time, so that the temporaries stay in the cache."""
        mapped, count = np.empty((2, sum(len(each.t) for each in packets)), np.uint16), 0
        polarities = []
        for _, x, y, on in packets:
            _check_on_sensor(self._source, Events(x, y), self._sensor)
            places = np.multiply(y, self._sensor[0], dtype=np.int32, casting="unsafe")
            words = self._table.take(np.add(places, x, places, casting="unsafe"))
            inside = words != self._OUTSIDE * 0x10001
            words = words[inside]
            end = count + len(words)
            mapped[0, count:end], mapped[1, count:end], count = words, words >> 16, end
            if on is not None:
                polarities.append(on[inside])
        x, y = mapped[:, :count]
        known = packets and len(polarities) == len(packets)
        return Events(x, y, np.concatenate(polarities) if known else None)


def _check_on_sensor(source: Path, events: Events, sensor: Size) -> None:
    if not within(events, sensor):
        (x, y), (width, height) = events, sensor
        raise InputError(
            f"{source}: events lie from x = {x.min()} to {x.max()} and from "
            f"y = {y.min()} to {y.max()}, outside a {width}x{height} sensor"
        )


class EventSimulator:
    """A pixel makes an event each time its log intensity moves `CONTRAST` from its last one."""

    _LEVELS = (np.log(np.arange(256) + DARK_LEVEL) / CONTRAST).astype(np.float32)

    def __init__(self) -> None:
        self._reference = np.empty(0, np.float32)

    def __call__(self, pixels: Pixels) -> Events:
        """The events since the frame before. A first frame, or one of a new size, has none."""
        grey = cv2.cvtColor(as_pixels(pixels), cv2.COLOR_RGB2GRAY)
        level = self._LEVELS.take(np.asarray(grey, np.uint8))
        if self._reference.shape != level.shape:
            self._reference = level
        steps = np.trunc(level - self._reference)
        self._reference += steps
        places = np.flatnonzero(steps != 0)
        signed = steps.take(places)
        each = np.arange(len(places)).repeat(np.abs(signed).astype(np.intp))
        y, x = np.divmod(places.astype(np.int32), level.shape[1])
        return Events(x.astype(np.uint16)[each], y.astype(np.uint16)[each], (signed > 0)[each])
