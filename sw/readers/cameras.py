"""Event cameras' own files, through faery: Prophesee's EVT 2 and 3, and AEDAT4."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from segsnn.sw.extras import needs_extra
from segsnn.sw.frames import Events, Pixels, Size, check_event_count
from segsnn.sw.readers.files import reading
from segsnn.sw.readers.images import Footage, to_rgb

UNSTATED_SIZE = (2048, 2048)  # all that EVT can address: older headers give no size
PROPHESEE_SIZES = ((640, 480), (1280, 720))


def _faery(path: Path) -> Any:
    with needs_extra("cameras", path, packages="faery"):
        import faery
    return faery


class CameraEvents:
    """The formats have no index, so opening one reads it through to find its span."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with reading(path, "events"):
            self._stream = _faery(path).events_stream_from_file(
                path, dimensions_fallback=UNSTATED_SIZE
            )
            first, last, width, height = None, 0, 0, 0
            for packet in filter(len, self._stream):
                t = packet["t"].astype(np.int64)
                if (np.diff(t, prepend=last) < 0).any():
                    raise ValueError(f"times are out of order after {last} us")
                first, last = int(t[0]) if first is None else first, int(t[-1])
                width = max(width, int(packet["x"].max()) + 1)
                height = max(height, int(packet["y"].max()) + 1)
            if first is None:
                raise ValueError("it holds no events")
        self.span = first, last
        self.size: Size | None = self._stream.dimensions()
        if self.size == UNSTATED_SIZE:
            self.size = (width, height) if (width, height) in PROPHESEE_SIZES else None

    def between(self, times: Sequence[int]) -> Iterator[Events]:
        packets = filter(len, self._stream)
        packet = next(packets)
        for begin, end in pairwise(times):
            parts, count = [], 0
            while True:
                start, stop = packet["t"].astype(np.int64).searchsorted([begin, end])
                if start < stop:
                    parts.append(packet[start:stop])
                check_event_count(self.path, count := count + stop - start)
                if stop < len(packet) or (following := next(packets, None)) is None:
                    break
                packet = following
            events = np.concatenate([packet[:0], *parts])
            yield Events(events["x"], events["y"])


def aedat_footage(path: Path) -> Footage:
    """The frames that a DAVIS camera records beside its events, on their clock."""

    def frames() -> Iterator[Any]:
        with reading(path, "AEDAT4"), _faery(path).aedat.Decoder(path) as decoder:
            tracks = [track.id for track in decoder.tracks() if track.data_type == "frame"]
            yield from (packet for track, packet in decoder if track.id in tracks[:1])

    def loaders(indices: range) -> Iterator[Callable[[], Pixels]]:
        for frame in islice(frames(), indices.start, indices.stop, indices.step):
            yield partial(to_rgb, Image.fromarray(frame.pixels))

    times = [frame.t for frame in frames()]
    return Footage([f"{index:06d}" for index in range(len(times))], loaders, times)
