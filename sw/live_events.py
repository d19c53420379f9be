"""From an event camera's packets to masks, as they come."""

from collections.abc import Callable, Iterable
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike

from segsnn.golden.errors import InputError, Option, as_size
from segsnn.golden.model import Model
from segsnn.hw.limits import MIN_SIDE
from segsnn.sw.device.interface import Device
from segsnn.sw.device.pipe import Pipe
from segsnn.sw.device.reference import GoldenDevice
from segsnn.sw.event_input import check_needs_no_frames, event_gating
from segsnn.sw.frames import Frame, Size, as_events, within
from segsnn.sw.gating.options import Gating
from segsnn.sw.models import EVENT_MODEL
from segsnn.sw.pipeline import FrameResult, Segmenter
from segsnn.sw.readers.options import MAX_SENSOR_SIDE, TimeUnit, check_choice
from segsnn.sw.readers.packets import EARLIEST, Packet, ordered, whole_pixels
from segsnn.sw.readers.times import microseconds
from segsnn.sw.windows import EventWindow, WindowCutter, WindowLength

Results = list[tuple[Frame, FrameResult]]


class EventSegmenter:
    """Gives a mask for each `window` of events: a time such as `"50ms"`, or a number of events.

    Each call returns the windows that it completes, as `Segmenter.run` yields frames. Times are
    whole microseconds unless `time_unit` is given. The other arguments are `Segmenter`'s.
    """

    def __init__(
        self,
        device: Pipe | Callable[[Model], Device] = GoldenDevice,
        *,
        sensor_size: Size,
        window: str | int | None = None,
        time_unit: TimeUnit | None = None,
        model: Model | str | PathLike[str] = EVENT_MODEL,
        gating: Gating | None = None,
        verify: bool = False,
        steady: bool = False,
        confidence: bool = False,
    ) -> None:
        self._sensor = as_size("sensor_size", sensor_size)
        if not all(MIN_SIDE <= side <= MAX_SENSOR_SIDE for side in self._sensor):
            raise InputError(
                f"{Option('sensor_size')} must be a width and a height of {MIN_SIDE} to "
                f"{MAX_SENSOR_SIDE}, not {sensor_size}"
            )
        check_choice("time_unit", time_unit)
        self._time_unit, self._length = time_unit, WindowLength.parse(window)
        self.segmenter = Segmenter(
            device,
            model=model,
            gating=gating or event_gating(),
            verify=verify,
            steady=steady,
            confidence=confidence,
        )
        check_needs_no_frames(self.segmenter.model.input, "an event camera")
        self.restart()

    def restart(self) -> None:
        """Forget the open window and the last mask. The camera's clock may start anew."""
        self._cutter, self._latest = WindowCutter(self._length), EARLIEST
        self.segmenter.restart()

    def push(self, t: ArrayLike, x: ArrayLike, y: ArrayLike, p: ArrayLike) -> Results:
        """Take a packet of any size, in order of time. Its arrays may be changed afterwards."""
        events, times = as_events(np.array(x), np.array(y), p), np.asarray(t)
        if times.shape != events.x.shape:
            raise InputError(f"events need a time each, not {times.shape} for {len(events.x)}")
        if not len(times):
            return []
        if not within(events, self._sensor):
            raise InputError(
                f"events lie outside the sensor, as {Option('sensor_size', self._sensor)} gives it"
            )
        x, y = (whole_pixels("events", axis) for axis in events)
        packet = ordered("events", Packet(self._microseconds(times), x, y, events.on), self._latest)
        self._latest = int(packet.t[-1])
        return self._segment(self._cutter.add(packet))

    def advance(self, time: float) -> Results:
        """Say that the camera's clock has come to `time`, to end a window that no event ends."""
        self._latest = max(self._latest, int(self._microseconds(np.array([time]))[0]))
        return self._segment(self._cutter.advance(self._latest))

    def flush(self) -> Results:
        """Segment what has come of the open window, as at the end of a recording."""
        return self._segment(self._cutter.flush())

    def _microseconds(self, times: np.ndarray) -> np.ndarray:
        if times.dtype.kind not in ("iuf" if self._time_unit else "iu"):
            raise InputError(
                f"times must be whole microseconds, not {times.dtype}: for others, "
                f"give {Option('time_unit')}"
            )
        return microseconds("events", times, self._time_unit or "us")

    def _segment(self, windows: Iterable[EventWindow]) -> Results:
        frames = (window.as_frame(self._sensor, self._sensor) for window in windows)
        return [(frame, self.segmenter.push_frame(frame)) for frame in frames]
