"""Cuts an event camera's stream into windows, each of which stands in for a frame."""

import re
from collections.abc import Iterator
from fractions import Fraction
from numbers import Integral
from typing import NamedTuple

import numpy as np

from segsnn.golden.errors import InputError, Option
from segsnn.sw.frames import MAX_EVENTS, Events, Frame, Pixels, Size
from segsnn.sw.output.tint import coloured
from segsnn.sw.readers.footage import frame_name
from segsnn.sw.readers.options import DEFAULT_WINDOW, TIME_UNITS
from segsnn.sw.readers.packets import Packet, joined
from segsnn.sw.scaling import scale_events

MOST_SILENT_WINDOWS = 20  # in a row. The rest of a longer silence gives none.
LONGEST_WINDOW = 3600 * 10**6  # microseconds
EVENT_COLOURS = ((128, 128, 128), (0, 0, 0), (255, 255, 255))  # of none, OFF and ON
_LENGTH = re.compile(rf"(?P<number>\d+\.?\d*|\.\d+) *(?P<unit>{'|'.join(TIME_UNITS)})?")


class WindowLength(NamedTuple):
    """One of the two is 0."""

    microseconds: int
    events: int

    @classmethod
    def parse(cls, window: str | int | None) -> "WindowLength":
        """A time with its unit, or a number of events."""
        window = DEFAULT_WINDOW if window is None else window
        text = str(window).strip().lower() if isinstance(window, str | Integral) else ""
        if match := _LENGTH.fullmatch(text):
            number, unit = Fraction(match["number"]), match["unit"]
            time = next((round(number * us) for name, us in TIME_UNITS.items() if name == unit), 0)
            if 1 <= time <= LONGEST_WINDOW:
                return cls(time, 0)
            if text.isdecimal() and 1 <= number <= MAX_EVENTS:
                return cls(0, int(number))
        raise InputError(
            f"{Option('window')} must be a time from 1us to 3600s with its unit, such as 50ms, or "
            f"a number of events from 1 to {MAX_EVENTS:,}, not {window}"
        )

    def __str__(self) -> str:
        return f"{self.events:,} events" if self.events else f"{self.microseconds / 1000:.10g} ms"


class EventWindow(NamedTuple):
    number: int  # from 0, counting the silent ones that are left out
    span: tuple[int, int]  # in microseconds; the end is the next one's start
    packets: list[Packet]

    def as_frame(self, sensor: Size, size: Size) -> Frame:
        """Its pixels are a picture of its events, which all lie on the sensor."""
        events = scale_events(joined(self.packets), sensor, size)
        events.span = self.span
        return Frame(frame_name(self.number), _picture(events, size), events)


class WindowCutter:
    """Takes packets in order of time. The first window begins at the first event."""

    def __init__(self, length: WindowLength) -> None:
        self._length = length
        self._number, self._silent = 0, 0
        self._start: int | None = None  # of the open window
        self._packets: list[Packet] = []
        self._events = 0

    def add(self, packet: Packet) -> Iterator[EventWindow]:
        """The windows that it completes."""
        while len(packet.t):
            if self._start is None:
                self._start = int(packet.t[0])
            yield from self.advance(int(packet.t[0]))
            if self._length.events:
                stop = self._length.events - self._events
            else:
                stop = int(packet.t.searchsorted(self._start + self._length.microseconds))
            self._keep(packet.take(slice(stop)))
            packet = packet.take(slice(stop, None))
            if self._events == self._length.events:
                yield from self.flush()

    def advance(self, time: int) -> Iterator[EventWindow]:
        """The windows of time that end by then, given that no earlier event will come."""
        duration = self._length.microseconds
        while duration and self._start is not None and self._start + duration <= time:
            if self._packets or self._silent < MOST_SILENT_WINDOWS:
                yield self._close(self._start + duration)
            else:
                skipped = (time - self._start) // duration
                self._number += skipped
                self._start += skipped * duration

    def flush(self) -> Iterator[EventWindow]:
        """The open window, cut short after its last event. The next begins at the next event."""
        if self._packets:
            window = self._close(int(self._packets[-1].t[-1]) + 1)
            self._start = None
            yield window

    def _keep(self, packet: Packet) -> None:
        if self._events + len(packet.t) > MAX_EVENTS:
            raise InputError(
                f"a window of {self._length} holds more than the limit of {MAX_EVENTS:,} events: "
                f"give a shorter {Option('window')}"
            )
        self._packets.append(packet)
        self._events += len(packet.t)

    def _close(self, end: int) -> EventWindow:
        assert self._start is not None
        window = EventWindow(self._number, (self._start, end), self._packets)
        self._silent = 0 if self._packets else self._silent + 1
        self._number, self._start, self._packets, self._events = self._number + 1, end, [], 0
        return window


def _picture(events: Events, size: Size) -> Pixels:
    """Each pixel shows its last event."""
    last = np.zeros(size[::-1], np.uint8)
    if events.on is not None:
        last.put(events.places(size[0]), events.on + np.uint8(1))
    return coloured(last, EVENT_COLOURS)
