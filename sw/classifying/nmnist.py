"""N-MNIST's `.bin` files: five bytes an event, and no header."""

from pathlib import Path

import numpy as np

from segsnn.golden.errors import InputError
from segsnn.sw.frames import check_event_count
from segsnn.sw.readers.files import reading
from segsnn.sw.readers.packets import Packet

SUFFIX = ".bin"
_EVENT_BYTES = 5  # x, y, then the polarity's bit and 23 bits of microseconds, highest first
_WRAP_ROW, _WRAP_US = 240, 2**13  # an entry in this row is no event, but advances the clock


def read_nmnist(path: Path) -> Packet:
    with reading(path, "an N-MNIST recording"):
        check_event_count(path, path.stat().st_size // _EVENT_BYTES)
        data = np.fromfile(path, np.uint8)
    if len(data) % _EVENT_BYTES:
        raise InputError(
            f"{path} is truncated, or no N-MNIST recording: its {len(data):,} bytes are not "
            f"whole events of {_EVENT_BYTES}"
        )
    x, y, high, middle, low = data.reshape(-1, _EVENT_BYTES).T
    times = (high & 127).astype(np.int64) << 16 | middle.astype(np.int64) << 8 | low
    if (wraps := y == _WRAP_ROW).any():
        return Packet(times + _WRAP_US * wraps.cumsum(), x, y, high > 127).take(~wraps)
    return Packet(times, x, y, high > 127)
