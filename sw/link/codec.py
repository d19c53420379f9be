"""Packets as bytes, laid out from the gateware's definitions but without Amaranth's overhead."""

import struct
from collections import namedtuple
from collections.abc import Sequence
from typing import Any

import numpy as np
from amaranth.lib import data
from zlib_ng.zlib_ng import crc32

from segsnn.hw.link.packets import (
    END,
    LINK_VERSION,
    LONG,
    PIECE_BITS,
    PIECES,
    REQUEST_PAYLOAD,
    Answer,
    Ask,
    Request,
)


def _header(layout: type[data.Struct]) -> struct.Struct:
    widths = (field.width for _, field in data.Layout.cast(layout))
    return struct.Struct("<" + "".join({8: "B", 32: "I"}[width] for width in widths))


REQUEST, ANSWER, CRC = _header(Request), _header(Answer), struct.Struct("<I")
FRAMING_BYTES = REQUEST.size + CRC.size
FULL_REQUEST_BYTES = FRAMING_BYTES + 4 * REQUEST_PAYLOAD
_POSITION = data.Layout.cast(Request)["position"].offset // 32
_ANSWER, _END = Ask.ANSWER.value, END.to_bytes(2, "little")
_CRC_RESIDUE = crc32(bytes(4))  # of any bytes followed by their CRC
_Answer = namedtuple("_Answer", [*data.Layout.cast(Answer).members, "payload"])  # type: ignore[misc]


def seal(body: bytes) -> bytes:
    """A packet, from its header and payload."""
    return body + CRC.pack(crc32(body))


def encode_request(*fields: int, payload: bytes | memoryview = b"") -> bytes:
    """`fields` are those of `Request`, in order."""
    return seal(REQUEST.pack(*fields) + payload)


def split_burst(burst: bytes | memoryview) -> list[bytes]:
    """A burst is requests back to back, all but the last of them full."""
    starts = range(0, len(burst), FULL_REQUEST_BYTES)
    return [bytes(burst[at : at + FULL_REQUEST_BYTES]) for at in starts]


class Outbox:
    """Makes a frame's requests ahead and in one buffer, which is far quicker than one by one."""

    _PACKETS = 600

    def __init__(self, session: int) -> None:
        self._session = session
        self._rows = np.empty((self._PACKETS, FULL_REQUEST_BYTES // 4), "<u4")
        self._bytes = self._rows.data.cast("B")
        starts = range(0, len(self._bytes), FULL_REQUEST_BYTES)
        self._bodies = [self._bytes[at : at + FULL_REQUEST_BYTES - CRC.size] for at in starts]
        self._base = self._next = self._end = 0  # positions: of row 0, and of what is still unsent

    def burst(
        self,
        words: memoryview,
        first: int,
        questions: Sequence[tuple[int, int]],
        epoch: int,
        acknowledged: int,
    ) -> memoryview:
        """Requests for the `words` from position `first` on.

        `questions` are the tag and the end of each that asks for an answer. The last one does.
        """
        stop = questions[-1][1]
        if first != self._next or stop > self._end:
            self._fill(words, first, acknowledged)
        self._next, octets = stop, self._bytes
        for tag, until in questions:
            row = (until - 1 - self._base) // REQUEST_PAYLOAD
            at, position = row * FULL_REQUEST_BYTES, self._base + row * REQUEST_PAYLOAD
            end = at + REQUEST.size + 4 * (until - position)
            fields = (LINK_VERSION, _ANSWER, epoch, tag, position % 2**32, acknowledged)
            REQUEST.pack_into(octets, at, self._session, *fields)
            CRC.pack_into(octets, end, crc32(octets[at:end]))
        start = (first - self._base) // REQUEST_PAYLOAD * FULL_REQUEST_BYTES
        return octets[start : end + CRC.size]

    def _fill(self, words: memoryview, first: int, acknowledged: int) -> None:
        values = np.frombuffer(words, "<u4")[: self._PACKETS * REQUEST_PAYLOAD]
        full, rest = divmod(len(values), REQUEST_PAYLOAD)
        header = REQUEST.pack(self._session, LINK_VERSION, 0, 0, 0, 0, acknowledged)
        headers, payloads = (
            self._rows[:full, : REQUEST.size // 4],
            self._rows[:, len(header) // 4 :],
        )
        headers[:] = np.frombuffer(header, "<u4")
        headers[:, _POSITION] = first + REQUEST_PAYLOAD * np.arange(full)
        payloads[:full, :-1] = values[: full * REQUEST_PAYLOAD].reshape(full, REQUEST_PAYLOAD)
        payloads[:full, -1] = list(map(crc32, self._bodies[:full]))
        payloads[full : full + 1, :rest] = values[full * REQUEST_PAYLOAD :]  # sealed as it is sent
        self._base, self._end = first, first + len(values)


def decode_answer(packet: bytes) -> Any:
    """The fields of `Answer` and `payload` as attributes, or None if the packet is damaged."""
    if len(packet) <= ANSWER.size or len(packet) % 4 or crc32(packet) != _CRC_RESIDUE:
        return None
    return _Answer._make((*ANSWER.unpack_from(packet), packet[ANSWER.size : -4]))


def take_replies(packed: bytearray, fresh: int) -> list[bytes]:
    """Cut the whole replies off the front of `packed`, and unpack them.

    No reply ends before the last `fresh` bytes.
    """
    replies = []
    # No other half has these bits in its upper byte, so the first match is a whole half.
    at = packed.find(_END, len(packed) - fresh)
    while at >= 0:
        replies.append(_unpack(packed[:at]))
        del packed[: at - at % 4 + 4]
        at = packed.find(_END)
    return replies


def _unpack(packed: bytearray) -> bytes:
    words = np.frombuffer(packed, "<u2").astype("<u4")
    pieces = np.flatnonzero(words >= LONG).reshape(-1, PIECES)
    words[pieces[:, 0]] = ((words[pieces] - LONG) << PIECE_BITS * np.arange(PIECES)).sum(axis=1)
    return np.delete(words, pieces[:, 1:]).tobytes()
