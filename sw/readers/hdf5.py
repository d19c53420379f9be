"""Events in HDF5, in the layouts of the common data sets and simulators."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import hdf5plugin  # noqa: F401 (registers the Blosc filter)
import numpy as np
from numpy.typing import NDArray

from segsnn.golden.errors import InputError
from segsnn.golden.text import printable
from segsnn.sw.frames import Size, as_polarities
from segsnn.sw.readers.files import reading
from segsnn.sw.readers.options import Formats, TimeUnit
from segsnn.sw.readers.packets import EventFile, Packet, in_order, survey, whole_pixels
from segsnn.sw.readers.times import microseconds

PACKET = 2**17  # events read at a time
SAMPLES = 8  # packets that are surveyed, of a file that may hold gigabytes


class Layout(NamedTuple):
    """Where t, x, y and the polarity are: an array each, or a column each of one `table`.

    Times are taken to be seconds if they are floats, and else microseconds. A file that has the
    `hallmark` is the makers' own, so that is certain. Others borrow the layouts with other units.
    """

    columns: tuple[str, str, str, str] | tuple[int, int, int, int]
    table: str | None = None
    hallmark: str | None = None
    offset: str | None = None  # microseconds to add to each time
    size: Callable[[h5py.File], Any] = lambda _: ()  # width and height, or nothing


LAYOUTS = {
    "DSEC": Layout(
        ("events/t", "events/x", "events/y", "events/p"), hallmark="ms_to_idx", offset="t_offset"
    ),
    "E2VID": Layout(
        ("events/ts", "events/xs", "events/ys", "events/ps"),
        size=lambda file: file.attrs.get("sensor_resolution", ())[1::-1],
    ),
    "M3ED": Layout(
        ("prophesee/left/t", "prophesee/left/x", "prophesee/left/y", "prophesee/left/p"),
        hallmark="prophesee/left/ms_map_idx",
        size=lambda file: file.get("prophesee/left/calib/resolution", ()),
    ),
    "MVSEC": Layout(
        (2, 0, 1, 3),
        table="davis/left/events",
        hallmark="davis/left/image_raw_ts",
        size=lambda file: np.shape(file.get("davis/left/image_raw"))[2:0:-1],
    ),
    "v2e": Layout((0, 1, 2, 3), table="events"),
}


@contextmanager
def open_hdf5(path: Path) -> Iterator[h5py.File]:
    cause = "it is truncated, damaged, or of another kind"
    with reading(path, "HDF5", cause), h5py.File(path) as file:
        yield file


def open_hdf5_events(path: Path, formats: Formats) -> EventFile:
    with open_hdf5(path) as file:
        layout = _layout(path, file)
        columns = _Columns(path, file, layout, formats)
        starts = range(0, len(columns), PACKET)
        sampled = sorted({*starts[:: len(starts) // SAMPLES + 1], *starts[-1:]})
        found = survey(path, in_order(path, (columns.packet(start) for start in sampled)))
        found = found._replace(events=len(columns))
        stated = [int(side) for side in layout.size(file)]
        size: Size | None = (stated[0], stated[1]) if stated else None
        certain = formats.time_unit or (layout.hallmark and layout.hallmark in file)
    packets = partial(_packets, path, layout, formats)
    return EventFile(path, packets, found, size, None if certain else columns.unit)


def _layout(path: Path, file: h5py.File) -> Layout:
    for layout in LAYOUTS.values():
        if isinstance(file.get(layout.table or layout.columns[0]), h5py.Dataset):
            return layout
    raise InputError(
        f"{path} has no events where {', '.join(LAYOUTS)} keep theirs: "
        f"it holds {printable(', '.join(list(file)[:8])) or 'nothing'}"
    )


def _packets(path: Path, layout: Layout, formats: Formats, since: int) -> Iterator[Packet]:
    with open_hdf5(path) as file:
        columns = _Columns(path, file, layout, formats)
        starts = range(0, len(columns), PACKET)
        first = max(0, bisect_left(starts, since, key=columns.time) - 1)
        yield from in_order(path, map(columns.packet, starts[first:]))


class _Columns:
    """The events of an open file. A gate needs no polarities, so those may be missing."""

    def __init__(self, path: Path, file: h5py.File, layout: Layout, formats: Formats) -> None:
        self._path, self._layout, self._polarity = path, layout, formats.polarity
        names = [layout.table] if layout.table else layout.columns[:3]
        self._arrays = [file.get(name) for name in names]
        shape = (*self._arrays[0].shape[:1], *([4] if layout.table else []))
        for name, array in zip(names, self._arrays, strict=True):
            if not (shape and np.shape(array) == shape and array.dtype.kind in "iuf"):
                form = "four numbers" if layout.table else "one number"
                raise InputError(f"{path}: {name} must hold {form} for each event")
        if self._polarity and not layout.table:
            polarities = file.get(layout.columns[3])
            self._arrays += [polarities] if getattr(polarities, "shape", None) == shape else []
        floats = self._arrays[0].dtype.kind == "f"
        self.unit: TimeUnit = formats.time_unit or ("s" if floats else "us")
        self._offset = int(np.asarray(file.get(layout.offset, 0)).item()) if layout.offset else 0

    def __len__(self) -> int:
        return len(self._arrays[0])

    def time(self, index: int) -> int:
        t, *_ = self._read(self._arrays[:1], index, index + 1)
        return int(self._microseconds(t)[0])

    def packet(self, start: int) -> Packet:
        t, x, y, *p = self._read(self._arrays, start, start + PACKET)
        on = as_polarities(p[0]) if p and self._polarity else None
        x, y = whole_pixels(self._path, x), whole_pixels(self._path, y)
        return Packet(self._microseconds(t), x, y, on)

    def _read(self, arrays: list[h5py.Dataset], start: int, stop: int) -> list[NDArray]:
        parts = [array[start:stop] for array in arrays]
        return list(parts[0].T[np.array(self._layout.columns)]) if self._layout.table else parts

    def _microseconds(self, times: NDArray) -> NDArray[np.int64]:
        times = microseconds(self._path, times, self.unit)
        times += self._offset
        return times
