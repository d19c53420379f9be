"""Any input as recordings: frames, each with its events."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from segsnn.golden.errors import InputError, Option
from segsnn.golden.text import counted
from segsnn.sw.frames import (
    ABSENT,
    ALL_FRAMES,
    Events,
    Frame,
    Pixels,
    Size,
    check_size_option,
    resize,
    size_of,
)
from segsnn.sw.readers import dsec
from segsnn.sw.readers.cameras import aedat_footage, is_aedat
from segsnn.sw.readers.coverage import FileSource
from segsnn.sw.readers.event_files import is_event_file, open_event_file
from segsnn.sw.readers.events import EventMap, EventSimulator, Rectifier, scaling_map
from segsnn.sw.readers.files import check_not_a_stream
from segsnn.sw.readers.footage import Footage, Loader, select
from segsnn.sw.readers.images import IMAGE_SUFFIXES, folder_footage, image_footage
from segsnn.sw.readers.options import Encoding, Formats, TimeUnit
from segsnn.sw.readers.packets import EventFile
from segsnn.sw.readers.placing import place_in_time, place_on_frame
from segsnn.sw.readers.times import read_times
from segsnn.sw.readers.video import VIDEO_SUFFIXES, video_footage
from segsnn.sw.scaling import scale_events

EventChoice = str | Path | None  # "own", "simulate", a file or none
EventSource = Callable[[], Callable[[Pixels], Events]]  # starts a pass over the frames

DECODERS = min(4, os.cpu_count() or 1)
DSEC_RATE = 20


@dataclass(frozen=True, eq=False, repr=False)
class Recording:
    """Iterates over its frames, decoding a few ahead on other threads."""

    path: Path
    name: str
    footage: Footage
    indices: range
    size: Size | None = None
    event_source: EventSource | None = None
    fit: bool = True  # whether frames without a `size` are scaled down to what the core takes

    @property
    def events(self) -> Literal["recorded", "simulated"] | None:
        if self.event_source is None:
            return None
        return "simulated" if self.event_source is EventSimulator else "recorded"

    def check_polarity(self) -> None:
        if isinstance(self.event_source, FileSource):
            self.event_source.file.check_polarity()

    def in_grey(self) -> "Recording":
        """As a camera without colour would have recorded it."""
        loaders = self.footage.loaders
        footage = self.footage._replace(
            loaders=lambda indices: (partial(_load_grey, load) for load in loaders(indices))
        )
        return replace(self, footage=footage)

    @property
    def names(self) -> list[str]:
        return [self.footage.names[index] for index in self.indices]

    @property
    def times(self) -> list[int] | None:
        """Each frame's own, in microseconds."""
        times = self.footage.times
        return None if times is None else [times[index] for index in self.indices]

    @property
    def rate(self) -> Fraction:
        """Mean frames a second, taken to be DSEC's where the frames have no times."""
        times = self.footage.times or ()
        span = times[-1] - times[0] if times else 0
        whole = Fraction(10**6 * (len(times) - 1), span) if span > 0 else Fraction(DSEC_RATE)
        return max(whole / self.indices.step, Fraction(1)).limit_denominator(1001)

    def __repr__(self) -> str:
        frames = counted(len(self), "frame")
        return f"<Recording {self.name!r}: {frames}, {self.events or 'no'} events>"

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[Frame]:
        events_of = start_events(self.event_source)
        loaders = self.footage.loaders(self.indices)
        if self.size or self.fit:
            resized = (partial(_load_resized, load, self.size) for load in loaders)
            decoded = _decode_ahead(resized, 2 * DECODERS)
        else:
            decoded = _decode_ahead(loaders, DECODERS)  # fewer, since they may be huge
        frames = (
            Frame(name, pixels, events_of(pixels))
            for name, pixels in zip(self.names, decoded, strict=True)
        )
        with ThreadPoolExecutor(1) as reader:  # of the next frame's events, while this one runs
            coming = reader.submit(next, frames, None)
            while frame := coming.result():
                coming = reader.submit(next, frames, None)
                yield frame


def start_events(source: EventSource | None) -> Callable[[Pixels], Events]:
    """Events are made for the frame as the network sees it, so that its size changes no count."""
    if source is None:
        return lambda _: ABSENT
    events_of = source()

    def in_own_pixels(pixels: Pixels) -> Events:
        fitted = resize(pixels)
        return scale_events(events_of(fitted), size_of(fitted), size_of(pixels))

    return in_own_pixels


def _load_grey(load: Loader) -> Pixels:
    return np.asarray(cv2.cvtColor(cv2.cvtColor(load(), cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB))


def _load_resized(load: Loader, size: Size | None) -> Pixels:
    return resize(load(), size)


def _decode_ahead(loaders: Iterable[Loader], ahead: int) -> Iterator[Pixels]:
    with ThreadPoolExecutor(DECODERS) as pool:
        pending: deque[Future[Pixels]] = deque()
        for load in loaders:
            pending.append(pool.submit(load))
            if len(pending) > ahead:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


@dataclass(frozen=True)
class _Request:
    frames: slice
    size: Size | None
    fit: bool
    events: EventChoice
    times: Path | None
    formats: Formats


def open_recordings(
    path: str | Path,
    *,
    frames: slice = ALL_FRAMES,
    size: Size | None = None,
    fit: bool = False,
    events: EventChoice = "own",
    times: str | Path | None = None,
    bit_depth: int | None = None,
    sensor_size: Size | None = None,
    time_unit: TimeUnit | None = None,
    frame_time_unit: TimeUnit | None = None,
    encoding: Encoding | None = None,
    polarity: bool = True,
) -> list[Recording]:
    """Open a video, an image, a folder of images, an AEDAT4 file, or each DSEC sequence there.

    Frames come at `size`, or with `fit` as the network sees them, or else as they are shown.
    All that can be checked without decoding the frames is checked now. `events=None` reads none.
    `times` names a file of the frames' times on the events' clock. The rest say what files may
    not: the `bit_depth` of pixels stored in 16 bits, the events' `sensor_size`, `time_unit` and
    `encoding`, and the `frame_time_unit` of `times`. `polarity=False` saves reading what only a
    model of events needs.
    """
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    check_not_a_stream(path)
    check_size_option(size)
    if isinstance(events, str) and events not in ("own", "simulate"):
        events = Path(events)
    formats = Formats(
        bit_depth=bit_depth,
        sensor_size=sensor_size,
        time_unit=time_unit,
        frame_time_unit=frame_time_unit,
        encoding=encoding,
        polarity=polarity,
    )
    request = _Request(frames, size, fit, events, Path(times) if times else None, formats)
    sequences = dsec.find_sequences(path) if path.is_dir() else []
    if not sequences:
        return [_open_plain(path, request)]
    if size not in (None, dsec.VIEW_SIZE):
        raise InputError(f"{Option('size')}: {path} is DSEC, whose frames are warped to 640x440")
    if len(sequences) > 1 and (times or isinstance(events, Path)):
        raise InputError(
            f"{Option('events')} and {Option('times')} fit one sequence, but {path} holds several"
        )
    return [_open_dsec(sequence, request) for sequence in sequences]


def open_sequence(sequence: dsec.DsecSequence) -> Recording:
    """All its frames, with its own events."""
    return _open_dsec(sequence, _Request(ALL_FRAMES, None, False, "own", None, Formats()))


def _open_dsec(sequence: dsec.DsecSequence, request: _Request) -> Recording:
    folder, footage, formats = sequence.frame_folder, sequence.footage, request.formats
    indices = _select(folder, footage, request.frames)
    _ = sequence.calibration  # refused now, if it is missing or cut
    events = request.events
    if events == "own":
        events = sequence.find(dsec.EVENTS)
        formats = replace(formats, time_unit=formats.time_unit or "us")
    locate = sequence.require if isinstance(events, Path) else sequence.find
    if time_file := request.times or locate(sequence.time_places):
        times = read_times(time_file, folder, footage.names, formats.frame_time_unit)
        footage = footage._replace(times=times)
        for earlier, later in pairwise(footage.names):
            if int(later) != int(earlier) + 1:
                raise InputError(f"{folder} skips from {earlier} to {later}, unlike {time_file}")
    recording = Recording(folder, sequence.name, footage, indices)
    if not isinstance(events, Path):
        return replace(recording, event_source=EventSimulator if events else None)
    positions = partial(dsec.read_rectify_map, sequence.require(dsec.RECTIFY_MAP))
    positions()  # checked now but not kept, since a root may hold many
    file = open_event_file(events, formats)
    if (formats.sensor_size or file.size) not in (None, dsec.SENSOR_SIZE):
        raise InputError(f"{events}: the sensor must be 640x480, as DSEC's rectify map is")
    return _with_events(
        recording,
        file,
        lambda: Rectifier(events, positions(), dsec.VIEW_SIZE),
        time_file,
        formats,
    )


def _open_plain(path: Path, request: _Request) -> Recording:
    footage, events, formats = _footage(path, request.formats), request.events, request.formats
    indices = _select(path, footage, request.frames)
    if request.times:
        times = read_times(request.times, path, footage.names, formats.frame_time_unit)
        footage = footage._replace(times=times)
    name = Path(os.path.normpath(path.absolute())).name if path.is_dir() else path.stem
    recording = Recording(path, name, footage, indices, request.size, fit=request.fit)
    if events == "own":
        events = path if is_aedat(path) else None
    if not isinstance(events, Path):
        return replace(recording, event_source=EventSimulator if events else None)
    file = open_event_file(events, formats)
    if footage.times is None:
        raise InputError(
            f"{Option('events')}: the frames of {path} have no times: give {Option('times')}"
        )
    first = next(footage.loaders(indices))()
    sensor = place_on_frame(file, formats.sensor_size, size_of(first))
    event_map = partial(scaling_map, events, sensor, size_of(resize(first, request.size)))
    return _with_events(recording, file, event_map, request.times, formats)


def _footage(path: Path, formats: Formats) -> Footage:
    if path.is_dir():
        return folder_footage(path, formats.bit_depth)
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return image_footage(path, formats.bit_depth)
    if path.suffix.lower() in VIDEO_SUFFIXES:
        return video_footage(path, formats.bit_depth)
    if is_aedat(path):
        return aedat_footage(path)
    if is_event_file(path):
        raise InputError(
            f"{path} is a file of events, and this takes frames: give it as {Option('events')} "
            "with those, or segment it alone with `segsnn run` or `open_events`"
        )
    raise InputError(
        f"{path} is no known kind of image, video or event file, by its ending. "
        "If it is a video, give it as the standard input of `segsnn run -`"
    )


def _select(path: Path, footage: Footage, frames: slice) -> range:
    if not footage.names:
        raise InputError(f"{path} holds no frames, and no DSEC sequence")
    return select(frames, len(footage.names), f"frames of {path}")


def _with_events(
    recording: Recording,
    file: EventFile,
    event_map: Callable[[], EventMap],
    time_file: Path | None,
    formats: Formats,
) -> Recording:
    times = place_in_time(
        file,
        recording.footage.times or (),
        time_file or recording.path,
        own_start=bool(time_file) or is_aedat(recording.path),
        doubt_unit=bool(time_file) and not formats.frame_time_unit,
    )
    chosen = [times[index] for index in recording.indices]
    return replace(recording, event_source=FileSource(file, chosen, event_map))
