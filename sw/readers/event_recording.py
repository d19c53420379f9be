"""A file of events with no frames, as a recording of windows."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np

from segsnn.golden.errors import InputError, Option
from segsnn.golden.text import counted
from segsnn.hw.limits import MIN_SIDE
from segsnn.sw.frames import ALL_FRAMES, Events, Frame, Size, check_size_option, within
from segsnn.sw.readers.cameras import aedat_has_frames, is_aedat
from segsnn.sw.readers.event_files import is_event_file, open_event_file
from segsnn.sw.readers.footage import select
from segsnn.sw.readers.options import MAX_SENSOR_SIDE, Encoding, Formats, TimeUnit
from segsnn.sw.readers.packets import EventFile
from segsnn.sw.readers.placing import COMMON_SENSORS, ENOUGH_EVENTS, FILLED
from segsnn.sw.windows import EventWindow, WindowCutter, WindowLength

LATEST_TIME = 10**16  # microseconds: 300 years, which a date in nanoseconds exceeds
SLOWEST_PACE = 10**6  # microseconds from one event to the next, which noise alone beats
LOWEST_RATE, HIGHEST_RATE = Fraction(1), Fraction(1000)  # of a video, in pictures a second


@dataclass(frozen=True, eq=False, repr=False)
class EventRecording:
    """Iterates over its windows as frames, whose pixels are a picture of the events."""

    file: EventFile
    sensor_size: Size
    size: Size  # of the frames
    window: WindowLength
    indices: range  # of the chosen windows

    events: ClassVar[Literal["recorded"]] = "recorded"
    times: ClassVar[None] = None  # a video shows the windows evenly

    @property
    def name(self) -> str:
        return self.file.path.stem

    @property
    def settings(self) -> dict[str, object]:
        return {"window": str(self.window), "sensor_size": self.sensor_size}

    @property
    def rate(self) -> Fraction:
        """Mean windows a second."""
        (first, last), events, *_ = self.file.survey
        duration = self.window.microseconds or Fraction(
            (last + 1 - first) * self.window.events, events
        )
        rate = Fraction(10**6) / (duration * self.indices.step)
        return min(max(rate, LOWEST_RATE), HIGHEST_RATE).limit_denominator(1001)

    def __repr__(self) -> str:
        windows, (width, height) = counted(len(self.indices), "window"), self.size
        return f"<EventRecording {self.name!r}: {windows} of {self.window}, {width}x{height}>"

    def __iter__(self) -> Iterator[Frame]:
        found = False
        for window in self._windows():
            if window.number in self.indices:
                found = True
                yield window.as_frame(self.sensor_size, self.size)
            if window.number >= self.indices[-1]:
                break
        if not found:
            raise InputError(f"{Option('frames')} selects only a long silence of {self.file.path}")

    def _windows(self) -> Iterator[EventWindow]:
        cutter = WindowCutter(self.window)
        for packet in self.file.packets(self.file.survey.span[0]):
            if not within(Events(packet.x, packet.y), self.sensor_size):
                raise _outside(self.file, self.sensor_size)
            yield from cutter.add(packet)
        yield from cutter.flush()


def holds_events_alone(path: Path) -> bool:
    return is_event_file(path) and not (is_aedat(path) and aedat_has_frames(path))


def open_events(
    path: str | Path,
    *,
    window: str | int | None = None,
    frames: slice = ALL_FRAMES,
    size: Size | None = None,
    sensor_size: Size | None = None,
    time_unit: TimeUnit | None = None,
    encoding: Encoding | None = None,
) -> EventRecording:
    """Open a file of events, to give a frame for each `window`: a time, or a number of events.

    `frames` chooses among the windows. They come at `size`, or else at the sensor's.
    """
    length = WindowLength.parse(window)
    check_size_option(size)
    formats = Formats(sensor_size=sensor_size, time_unit=time_unit, encoding=encoding)
    file = open_event_file(Path(path), formats)
    file.check_polarity()
    _check_time_unit(file)
    sensor = _sensor_size(file, sensor_size)
    (first, last), events, *_ = file.survey
    count = 1 + (
        (events - 1) // length.events if length.events else (last - first) // length.microseconds
    )
    indices = select(frames, count, f"windows of {path}")
    return EventRecording(file, sensor, size or sensor, length, indices)


def _sensor_size(file: EventFile, given: Size | None) -> Size:
    """Where nobody states it, a common one that the events nearly fill, or else their reach."""
    reach = np.array(file.survey.reach)
    filled = (
        each
        for each in COMMON_SENSORS
        if all((reach <= each) & (reach > np.multiply(each, FILLED)))
    )
    width, height = given or file.size or next(filled, None) or reach.clip(MIN_SIDE).tolist()
    if min(width, height) < MIN_SIDE or max(width, height) > MAX_SENSOR_SIDE:
        raise InputError(
            f"{file.path}: a sensor's sides must be {MIN_SIDE} to {MAX_SENSOR_SIDE}, "
            f"not {width}x{height}"
        )
    if any(reach > (width, height)):
        raise _outside(file, (width, height))
    return width, height


def _outside(file: EventFile, sensor: Size) -> InputError:
    return InputError(
        f"{file.path} has events outside a {sensor[0]}x{sensor[1]} sensor: "
        f"give the sensor's size with {Option('sensor_size')}"
    )


def _check_time_unit(file: EventFile) -> None:
    """With no frames to compare them with, only times that no camera gives show a wrong guess."""
    if not file.presumed_unit:
        return
    first, _ = file.survey.span
    steps = np.diff(np.unique(next(file.packets(first)).t))
    if first > LATEST_TIME or (len(steps) >= ENOUGH_EVENTS and np.median(steps) >= SLOWEST_PACE):
        raise InputError(
            f"{file.path}: its times do not seem to be in {file.presumed_unit}: "
            f"give {Option('time_unit')}"
        )
