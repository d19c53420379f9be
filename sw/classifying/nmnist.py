"""N-MNIST's `.bin` files: five bytes an event, and no header."""

import os
from pathlib import Path

import numpy as np

from segsnn.golden.errors import InputError
from segsnn.sw.frames import check_event_count
from segsnn.sw.readers.files import reading
from segsnn.sw.readers.packets import Packet

SUFFIX = ".bin"
# x, then a word of y, the polarity's bit and 23 bits of microseconds, highest first.
_EVENT = np.dtype([("x", "u1"), ("word", ">u4")])
_Y_SHIFT, _ON = 24, 2**23
_WRAP_ROW, _WRAP_US = 240, 2**13  # an entry in this row is no event, but advances the clock


def read_nmnist(path: Path) -> Packet:
    with reading(path, "an N-MNIST recording"), path.open("rb", buffering=0) as file:
        check_event_count(path, os.fstat(file.fileno()).st_size // _EVENT.itemsize)
        data = file.read()
    if len(data) % _EVENT.itemsize:
        raise InputError(
            f"{path} is truncated, or no N-MNIST recording: its {len(data):,} bytes are not "
            f"whole events of {_EVENT.itemsize}"
        )
    entries = np.frombuffer(data, _EVENT)
    words = entries["word"].astype(np.int64)
    events = Packet(words & (_ON - 1), entries["x"], words >> _Y_SHIFT, (words & _ON) > 0)
    if (wraps := events.y == _WRAP_ROW).any():
        return events._replace(t=events.t + _WRAP_US * wraps.cumsum()).take(~wraps)
    return events
