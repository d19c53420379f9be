"""Which reader opens a file of events."""

from pathlib import Path

from segsnn.golden.errors import InputError
from segsnn.sw.readers.cameras import FILE_TYPES, open_camera_events
from segsnn.sw.readers.event_text import open_text_events
from segsnn.sw.readers.files import check_not_a_stream
from segsnn.sw.readers.hdf5 import open_hdf5_events
from segsnn.sw.readers.options import Formats
from segsnn.sw.readers.packets import EventFile

EVENT_READERS = {
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), open_hdf5_events),
    **dict.fromkeys((".txt", ".csv", ".tsv"), open_text_events),
    **dict.fromkeys(FILE_TYPES, open_camera_events),
}


def is_event_file(path: Path) -> bool:
    return path.suffix.lower() in EVENT_READERS and path.is_file()


def open_event_file(path: Path, formats: Formats) -> EventFile:
    check_not_a_stream(path)
    if not (read := EVENT_READERS.get(path.suffix.lower())):
        raise InputError(f"{path} is no known kind of event file: {', '.join(EVENT_READERS)}")
    return read(path, formats)
