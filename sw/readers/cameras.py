"""Event cameras' own files, through faery: Prophesee's EVT 2 and 3, and AEDAT4."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from segsnn.golden.errors import InputError, Option
from segsnn.sw.extras import needs_extra
from segsnn.sw.frames import Pixels
from segsnn.sw.readers.files import reading
from segsnn.sw.readers.footage import Footage, Loader, numbered
from segsnn.sw.readers.options import Formats
from segsnn.sw.readers.packets import EventFile, Packet, in_order, survey
from segsnn.sw.readers.prophesee import read_raw_header

FILE_TYPES = {  # by faery's names
    **dict.fromkeys((".raw", ".evt"), "evt"),
    **dict.fromkeys((".aedat4", ".aedat"), "aedat"),
    ".dat": "dat",
    ".es": "es",
}
UNSTATED_SIZE = (2048, 2048)  # all that EVT can address: older headers give no size
PROPHESEE_SIZES = ((640, 480), (1280, 720))
DAMAGED = "it is truncated, of another version, or has events outside the sensor that it names"


def _faery(path: Path) -> Any:
    with needs_extra("cameras", path, packages="faery"):
        import faery
    return faery


def open_camera_events(path: Path, formats: Formats) -> EventFile:
    """The formats have no index, so opening one reads it through."""
    if formats.time_unit not in (None, "us"):
        raise InputError(f"{Option('time_unit', formats.time_unit)}: the times of {path} are in us")
    file_type = FILE_TYPES[path.suffix.lower()]
    header = read_raw_header(path, formats.encoding) if file_type == "evt" else None
    with reading(path, "events", DAMAGED):
        path.open("rb").close()  # for the system's reason, which faery does not hand on
        stream = _faery(path).events_stream_from_file(
            path,
            dimensions_fallback=UNSTATED_SIZE,
            version_fallback=header.encoding if header else None,
            file_type=file_type,
        )

    def decoded() -> Iterator[Packet]:
        with reading(path, "events", DAMAGED):
            for events in stream:
                on = events["on"] if formats.polarity else None
                packet = Packet(events["t"].astype(np.int64), events["x"], events["y"], on)
                undated = int(packet.t.searchsorted(header.first_time)) if header else 0
                yield packet.take(slice(undated, None))

    def packets(_since: int) -> Iterator[Packet]:
        return in_order(path, decoded())

    found = survey(path, packets(0))
    size = (header and header.size) or stream.dimensions()
    if size == UNSTATED_SIZE:
        size = found.reach if found.reach in PROPHESEE_SIZES else None
    return EventFile(path, packets, found, size, None)


def is_aedat(path: Path) -> bool:
    return path.suffix.lower() == ".aedat4" and not path.is_dir()


def aedat_has_frames(path: Path) -> bool:
    return next(_aedat_frames(path), None) is not None


def _aedat_frames(path: Path) -> Iterator[Any]:
    with reading(path, "AEDAT4", DAMAGED), _faery(path).aedat.Decoder(path) as decoder:
        if tracks := [track.id for track in decoder.tracks() if track.data_type == "frame"]:
            yield from (packet for track, packet in decoder if track.id == tracks[0])


def aedat_footage(path: Path) -> Footage:
    """The frames that a DAVIS camera records beside its events, on their clock."""

    def rgb(frame: Any) -> Pixels:
        return np.asarray(Image.fromarray(frame.pixels).convert("RGB"))

    def loaders(indices: range) -> Iterator[Loader]:
        for frame in islice(_aedat_frames(path), indices.start, indices.stop, indices.step):
            yield partial(rgb, frame)

    times = [frame.t for frame in _aedat_frames(path)]
    return Footage(numbered(len(times)), loaders, times)
