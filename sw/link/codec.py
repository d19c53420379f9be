"""Packets as bytes, laid out from the gateware's definitions but without Amaranth's overhead."""

import struct
import zlib
from collections import namedtuple
from typing import Any

from amaranth.lib import data

from segsnn.hw.link.packets import Answer, Request


def _header(layout: type[data.Struct]) -> struct.Struct:
    widths = (field.width for _, field in data.Layout.cast(layout))
    return struct.Struct("<" + "".join({8: "B", 32: "I"}[width] for width in widths))


_REQUEST, _ANSWER = _header(Request), _header(Answer)
_CRC_RESIDUE = zlib.crc32(bytes(4))  # of any bytes followed by their CRC
_Answer = namedtuple("_Answer", [*data.Layout.cast(Answer).members, "payload"])  # type: ignore[misc]


def encode_request(*fields: int, payload: bytes | memoryview = b"") -> bytes:
    """`fields` are those of `Request`, in order."""
    body = _REQUEST.pack(*fields) + payload
    return body + zlib.crc32(body).to_bytes(4, "little")


def decode_answer(packet: bytes) -> Any:
    """The fields of `Answer` and `payload` as attributes, or None if the packet is damaged."""
    if len(packet) <= _ANSWER.size or len(packet) % 4 or zlib.crc32(packet) != _CRC_RESIDUE:
        return None
    return _Answer._make((*_ANSWER.unpack_from(packet), packet[_ANSWER.size : -4]))
