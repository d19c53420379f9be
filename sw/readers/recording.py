"""Any input as recordings: frames of a size that the core takes, each with its events."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Literal

from segsnn.golden.errors import InputError
from segsnn.sw.frames import (
    NO_EVENTS,
    UNRECORDED,
    Events,
    Frame,
    Pixels,
    Size,
    check_frame_size,
    resize,
    size_of,
)
from segsnn.sw.readers import dsec
from segsnn.sw.readers.cameras import CameraEvents, aedat_footage
from segsnn.sw.readers.events import EventFile, EventMap, EventSimulator, Hdf5Events
from segsnn.sw.readers.files import read_times
from segsnn.sw.readers.images import IMAGE_SUFFIXES, Footage, image_footage, list_images
from segsnn.sw.readers.video import VIDEO_SUFFIXES, video_footage

EventChoice = str | Path | None  # "own", "simulate", a file or none
EventSource = Callable[[], Callable[[Pixels], Events]]  # starts a pass over the frames

DECODERS = min(4, os.cpu_count() or 1)
ALL_FRAMES = slice(None)
DSEC_RATE = 20


@dataclass(frozen=True, eq=False)
class Recording:
    """Iterates over its frames, decoding a few ahead on other threads."""

    path: Path
    name: str
    footage: Footage
    indices: range
    size: Size | None = None
    event_source: EventSource | None = None

    @property
    def events(self) -> Literal["recorded", "simulated"] | None:
        if self.event_source is None:
            return None
        return "simulated" if self.event_source is EventSimulator else "recorded"

    @property
    def names(self) -> list[str]:
        return [self.footage.names[index] for index in self.indices]

    @property
    def rate(self) -> Fraction:
        """Frames a second, taken to be DSEC's where the frames have no times."""
        times = self.footage.times or ()
        span = times[-1] - times[0] if times else 0
        whole = Fraction(10**6 * (len(times) - 1), span) if span > 0 else Fraction(DSEC_RATE)
        return max(whole / self.indices.step, Fraction(1)).limit_denominator(1001)

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[Frame]:
        events_of = self.event_source() if self.event_source else lambda _: NO_EVENTS
        decoded = _decode_ahead(self.footage.loaders(self.indices), self.size)
        frames = (
            Frame(name, pixels, events_of(pixels))
            for name, pixels in zip(self.names, decoded, strict=True)
        )
        with ThreadPoolExecutor(1) as reader:  # of the next frame's events, while this one runs
            coming = reader.submit(next, frames, None)
            while frame := coming.result():
                coming = reader.submit(next, frames, None)
                yield frame


def _decode_ahead(loaders: Iterable[Callable[[], Pixels]], size: Size | None) -> Iterator[Pixels]:
    with ThreadPoolExecutor(DECODERS) as pool:
        pending: deque[Future[Pixels]] = deque()
        for load in loaders:
            pending.append(pool.submit(lambda load: resize(load(), size), load))
            if len(pending) > 2 * DECODERS:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def open_recordings(
    path: str | Path,
    *,
    frames: slice = ALL_FRAMES,
    size: Size | None = None,
    events: EventChoice = "own",
    times: Path | None = None,
) -> list[Recording]:
    """Open a video, an image, a folder of images, an AEDAT4 file, or each DSEC sequence there.

    All that can be checked without decoding the frames is checked now. `events=None` reads none.
    `times` names a file of the frames' times on the events' clock.
    """
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if size:
        check_frame_size(*size, "--size")
    if isinstance(events, str) and events not in ("own", "simulate"):
        events = Path(events)
    sequences = dsec.find_sequences(path) if path.is_dir() else []
    if not sequences:
        return [_open_plain(path, frames, size, events, times)]
    if size not in (None, dsec.VIEW_SIZE):
        raise InputError(f"--size: {path} is DSEC, whose frames are warped to 640x440")
    if len(sequences) > 1 and (times or isinstance(events, Path)):
        raise InputError(f"--events and --times fit one sequence, but {path} holds several")
    return [_open_dsec(sequence, frames, events, times) for sequence in sequences]


def _open_dsec(
    sequence: dsec.DsecSequence, frames: slice, events: EventChoice, times: Path | None
) -> Recording:
    folder = sequence.frame_folder
    footage = image_footage(sequence.frames, sequence.read_frame)
    indices = _select(folder, footage, frames)
    _ = sequence.calibration  # refused now, if it is missing or cut
    if events == "own":
        events = sequence.find(dsec.EVENTS)
    locate = sequence.require if isinstance(events, Path) else sequence.find
    if times := times or locate(sequence.time_places):
        footage = footage._replace(times=read_times(times, folder, len(footage.names)))
        for earlier, later in pairwise(footage.names):
            if int(later) != int(earlier) + 1:
                raise InputError(f"{folder} skips from {earlier} to {later}, unlike {times}")
    source: EventSource | None = EventSimulator if events == "simulate" else None
    if isinstance(events, Path):
        positions = partial(dsec.read_rectify_map, sequence.require(dsec.RECTIFY_MAP))
        positions()  # checked now but not kept, since a root may hold many
        source = _recorded(
            _open_events(events),
            times,
            footage,
            indices,
            lambda: EventMap(events, positions(), dsec.VIEW_SIZE),
        )
    return Recording(folder, sequence.name, footage, indices, None, source)


def _open_plain(
    path: Path, frames: slice, size: Size | None, events: EventChoice, times: Path | None
) -> Recording:
    suffix = path.suffix.lower()
    if path.is_dir():
        footage = image_footage(list_images(path))
    elif suffix in IMAGE_SUFFIXES:
        footage = image_footage([path])
    elif suffix == ".aedat4":
        footage, events = aedat_footage(path), path if events == "own" else events
    elif suffix in VIDEO_SUFFIXES:
        footage = video_footage(path)
    else:
        raise InputError(
            f"{path} is no known kind of image or video "
            "(a file of events alone goes in --events, with its frames as the input)"
        )
    indices = _select(path, footage, frames)
    source: EventSource | None = EventSimulator if events == "simulate" else None
    if isinstance(events, Path):
        file = _open_events(events)
        if times:
            footage = footage._replace(times=read_times(times, path, len(footage.names)))
        elif footage.times is None:
            raise InputError(f"--events: the frames of {path} have no times: give --times")
        elif suffix in VIDEO_SUFFIXES:  # a video has no clock of its own
            footage = footage._replace(times=[time + file.span[0] for time in footage.times])
        first = next(footage.loaders(indices))()
        sensor = _sensor_size(file, size_of(first))
        event_map = partial(EventMap.scaling, events, sensor, size_of(resize(first, size)))
        source = _recorded(file, times or path, footage, indices, event_map)
    return Recording(path, path.stem, footage, indices, size, source)


def _select(path: Path, footage: Footage, frames: slice) -> range:
    if not footage.names:
        raise InputError(f"{path} holds no frames, and no DSEC sequence")
    indices = range(len(footage.names))[frames]
    if not indices or indices.step < 0:
        raise InputError(f"--frames selects none of the {len(footage.names)} frames of {path}")
    return indices


def _open_events(path: Path) -> EventFile:
    return Hdf5Events(path) if path.suffix.lower() in (".h5", ".hdf5") else CameraEvents(path)


def _sensor_size(file: EventFile, frame: Size) -> Size:
    """Events are scaled only to frames of their own shape: others may be cropped or stretched."""
    width, height = file.size or frame
    if abs(height * frame[0] / width - frame[1]) >= 1:
        raise InputError(
            f"{file.path} is from a {width}x{height} sensor, and cannot be laid over "
            f"{frame[0]}x{frame[1]} frames: their shapes differ"
        )
    return width, height


def _recorded(
    file: EventFile,
    clock: Path | None,
    footage: Footage,
    indices: range,
    event_map: Callable[[], EventMap],
) -> EventSource:
    times = footage.times or []
    if len(times) > 1 and (file.span[1] < times[0] or file.span[0] >= times[-1]):
        raise InputError(
            f"{file.path} covers {file.span[0]} to {file.span[1]} us and {clock} covers "
            f"{times[0]} to {times[-1]} us: events and frames do not overlap in time"
        )

    def start() -> Callable[[Pixels], Events]:
        chosen = [times[index] for index in indices]
        found = zip(chosen, map(event_map(), file.between(chosen)), strict=False)
        stream = chain([NO_EVENTS], (UNRECORDED if t > file.span[1] else each for t, each in found))
        return lambda _: next(stream)

    return start
