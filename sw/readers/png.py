"""DSEC's PNG frames, whose decoding is the largest part of the host's work."""

import struct
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import av
import numpy as np
from zlib_ng import zlib_ng

from segsnn.sw.frames import MAX_PIXELS, Pixels
from segsnn.sw.readers.files import reading
from segsnn.sw.readers.footage import check_pixel_count

_SIGNATURE = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_PLAIN_RGB = bytes([8, 2, 0, 0, 0])  # depth, colour type, compression, filtering, interlacing
_SUB = 1  # the filter that stores each pixel's difference from its left neighbour
_CHUNKS_AT_ONCE = 16  # of 8 KiB from OpenCV: their rows stay in the cache


def read_png(path: Path) -> Pixels:
    with reading(path, "a whole PNG image"):
        data = path.read_bytes()
        if (pixels := _decode_differences(path, data)) is not None:
            return pixels
        codec = av.CodecContext.create("png", "r")  # in little over half of Pillow's time
        codec.thread_count = 1
        codec.options = {"err_detect": "crccheck+explode", "max_pixels": str(MAX_PIXELS)}
        (frame,) = codec.decode(av.Packet(data))
        return np.asarray(frame.to_ndarray(format="rgb24"), np.uint8)


def _decode_differences(path: Path, data: bytes) -> Pixels | None:
    """A faster way for RGB with `_SUB` on every row, which is how OpenCV wrote DSEC."""
    if not data.startswith(_SIGNATURE) or data[24:29] != _PLAIN_RGB:
        return None
    width, height = struct.unpack_from(">II", data, len(_SIGNATURE))
    check_pixel_count(path, width, height)
    pixels, stride, done = np.empty((height, width, 3), np.uint8), 1 + 3 * width, 0
    inflater, pending = zlib_ng.decompressobj(), b""
    chunks = _pixel_chunks(data)
    while packed := b"".join(islice(chunks, _CHUNKS_AT_ONCE)):
        pending += inflater.decompress(packed, (height - done) * stride - len(pending) + 1)
        rows = len(pending) // stride
        filtered = np.frombuffer(pending, np.uint8, rows * stride).reshape(rows, stride)
        if (filtered[:, 0] != _SUB).any():
            return None
        differences = filtered[:, 1:].reshape(rows, width, 3)
        np.cumsum(differences, axis=1, dtype=np.uint8, out=pixels[done : done + rows])
        pending, done = pending[rows * stride :], done + rows
        if done == height and pending:
            break
    if done < height or pending or not inflater.eof:
        raise ValueError("it is truncated or damaged")
    return pixels


def _pixel_chunks(data: bytes) -> Iterator[memoryview]:
    """Their checksums are left to the one that zlib keeps of the whole."""
    at = 8
    while at + 8 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, at)
        if kind == b"IDAT":
            yield memoryview(data)[at + 8 : at + 8 + length]
        at += length + 12
