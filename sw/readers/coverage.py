"""Each frame's share of a file's events, or `UNRECORDED` where the recording does not cover it."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from segsnn.sw.frames import NO_EVENTS, UNRECORDED, Events, Pixels, check_event_count, size_of
from segsnn.sw.readers.events import EventMap
from segsnn.sw.readers.packets import EventFile, Packet

BLOCK = 4  # the side of the squares that are averaged, against noise, to compare two pictures
CHANGE = 10  # levels of 255 by which such a mean differs where something has moved
BUSY = 16  # events in the mean interval, from which a shortfall is no longer chance


class _Interval(NamedTuple):
    begin: int
    end: int
    packets: list[Packet]  # with `begin <= t < end`
    before: float  # the time of the event before these, or minus infinity
    after: float  # and of the one after


@dataclass(frozen=True)
class FileSource:
    """A file's events, laid over frames."""

    file: EventFile
    times: Sequence[int]  # of the frames, on the events' clock
    event_map: Callable[[], EventMap]  # made for each pass, since many files may be open

    def __call__(self) -> "RecordedEvents":
        return RecordedEvents(self.file, self.times, self.event_map())

    def packets_before(self, frame: int) -> list[Packet]:
        """Those since the frame before, of which the first has none."""
        times = self.times[frame - 1 : frame + 1]
        return next(_intervals(self.file, times)).packets if frame else []


class RecordedEvents:
    """Called with each frame in turn, it gives the events since the one before.

    Before a file's first event and after its last, nothing was recorded. Silence between them is a
    gap if the picture changes meanwhile, and otherwise a still scene.
    """

    def __init__(self, file: EventFile, times: Sequence[int], event_map: EventMap) -> None:
        self._file, self._map = file, event_map
        self._intervals = _intervals(file, times)
        self._last_heard: Pixels | None = None  # the picture when the silence began
        self._in_gap = False

    def __call__(self, pixels: Pixels) -> Events:
        if self._last_heard is None:
            self._last_heard = pixels
            return NO_EVENTS
        interval = next(self._intervals)
        if interval.packets:
            missing = self._is_cut_short(interval) and _differ(self._last_heard, pixels)
            self._last_heard, self._in_gap = pixels, False
        else:
            outside = math.isinf(interval.after - interval.before)
            missing = self._in_gap = outside or self._in_gap or _differ(self._last_heard, pixels)
        return UNRECORDED if missing else self._map(interval.packets)

    def _is_cut_short(self, interval: _Interval) -> bool:
        """Whether a long silence takes most of the interval, and with it most of its events."""
        begin, end, packets, before, after = interval
        (start, stop), total, *_ = self._file.survey
        length, first, last = end - begin, int(packets[0].t[0]), int(packets[-1].t[-1])
        usual = total * length / max(length, stop - start)
        silent = (first - begin) * (first - before > length) + (end - last) * (
            after - last > length
        )
        events = sum(len(packet.t) for packet in packets)
        return usual >= BUSY and events < usual / 2 and silent > length / 2


def _intervals(file: EventFile, times: Sequence[int]) -> Iterator[_Interval]:
    packets = file.packets(times[0])
    packet, before = next(packets, None), -math.inf
    for begin, end in pairwise(times):
        parts, events = [], 0
        while packet is not None:
            start, stop = packet.t.searchsorted([begin, end])
            if start:
                before = float(packet.t[start - 1])
            if start < stop:
                parts.append(packet.take(slice(start, stop)))
            check_event_count(file.path, events := events + int(stop - start))
            if stop < len(packet.t):
                packet = packet.take(slice(stop, None))
                break
            packet = next(packets, None)
        after = math.inf if packet is None else float(packet.t[0])
        yield _Interval(begin, end, parts, before, after)
        before = float(parts[-1].t[-1]) if parts else before


def _differ(one: Pixels, other: Pixels) -> bool:
    size = [-(-side // BLOCK) for side in size_of(one)]
    means = (cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in (one, other))
    return bool(np.max(cv2.absdiff(*means)) > CHANGE)
