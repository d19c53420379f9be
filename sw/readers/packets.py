"""A file of events as packets in order of time, whatever its format."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.errors import InputError
from segsnn.sw.frames import NO_EVENTS, POLARITY_FORMS, Events, Size

JITTER = 1000  # microseconds by which an event may be stored after later ones
EARLIEST = int(np.iinfo(np.int64).min)


class Packet(NamedTuple):
    """Events as the sensor gave them."""

    t: NDArray[np.int64]  # microseconds
    x: NDArray[np.integer]
    y: NDArray[np.integer]
    on: NDArray[np.bool] | None  # None where the polarities are missing, unreadable or unwanted

    def take(self, which: slice | NDArray) -> "Packet":
        on = None if self.on is None else self.on[which]
        return Packet(self.t[which], self.x[which], self.y[which], on)


class Survey(NamedTuple):
    span: tuple[int, int]  # the first and last event's time
    events: int
    reach: Size  # the smallest sensor that holds them
    has_polarity: bool


class EventFile(NamedTuple):
    path: Path
    packets: Callable[[int], Iterator[Packet]]  # from an event before that time, if there is one
    survey: Survey
    size: Size | None  # of the sensor, where the file tells
    presumed_unit: str | None  # of its times, where the file does not tell

    def check_polarity(self) -> None:
        if not self.survey.has_polarity:
            raise InputError(
                f"{self.path} does not give each event's polarity as {POLARITY_FORMS}, "
                "and a model that reads events needs it"
            )


def in_order(path: Path, packets: Iterable[Packet]) -> Iterator[Packet]:
    """Without the empty ones, and with times that never fall."""
    last = EARLIEST
    for packet in (each for each in packets if len(each.t)):
        yield (packet := ordered(path, packet, last))
        last = int(packet.t[-1])


def ordered(source: Path | str, packet: Packet, last: int) -> Packet:
    """Sorted by time, with none before `last`. More than `JITTER` is refused."""
    if packet.t[0] >= last and (packet.t[1:] >= packet.t[:-1]).all():
        return packet
    times = packet.t.clip(min=last)
    latest = np.maximum.accumulate(times)
    if (late := latest - packet.t > JITTER).any():
        raise InputError(f"{source}: times are out of order after {latest[late][0]} us")
    return packet._replace(t=times).take(times.argsort(kind="stable"))


def survey(path: Path, packets: Iterable[Packet]) -> Survey:
    first, last, events, width, height, has_polarity = None, 0, 0, 0, 0, True
    for t, x, y, on in packets:
        has_polarity &= on is not None
        first, last = int(t[0]) if first is None else first, int(t[-1])
        events += len(t)
        width, height = max(width, int(x.max()) + 1), max(height, int(y.max()) + 1)
    if first is None:
        raise InputError(f"{path} holds no events")
    return Survey((first, last), events, (width, height), has_polarity)


def joined(packets: Sequence[Packet]) -> Events:
    if not packets:
        return Events(*NO_EVENTS)
    _, xs, ys, ons = zip(*packets, strict=True)
    on = None if any(each is None for each in ons) else np.concatenate(ons)
    return Events(np.concatenate(xs), np.concatenate(ys), on)


def whole_pixels(path: Path | str, places: NDArray) -> NDArray[np.integer]:
    if places.dtype.kind != "f":
        return places
    if not (np.abs(places) < 2**31).all():
        raise InputError(f"{path}: an event's x or y is not a pixel's number")
    return places.astype(np.int32)
