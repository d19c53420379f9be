"""A board that answers at once, on a loopback port: the link's protocol around no core.

It is written for speed, so that a host can be timed against it. The packets that one send
carried are checked and taken together, or dropped together.
"""

import functools
import os
import select
import socket

import numpy as np
from numpy.typing import NDArray
from zlib_ng.zlib_ng import crc32

from segsnn.hw.limits import Limits
from segsnn.hw.link.packets import (
    ANSWER_PAYLOAD,
    COMMAND_WORDS,
    END,
    LINK_VERSION,
    LONG,
    PIECE_BITS,
    PIECES,
    REPLY_WORDS,
    REQUEST_PAYLOAD,
    Ask,
    Status,
)
from segsnn.hw.protocol import Header, Opcode, Run, identity
from segsnn.sw.link.codec import ANSWER, CRC, FRAMING_BYTES, FULL_REQUEST_BYTES, REQUEST, seal

_UDP_GRO = 104  # Linux's option to receive the datagrams of one send together
_CLOCK_HZ = 1  # as every region takes one cycle
_ANSWER, _OPEN, _CLOSE = (flag.value for flag in Ask)
_IS_OPEN, _YOURS, _GAP = (flag.value for flag in Status)


def region_reply(mask: NDArray[np.uint8], counter_words: int) -> bytes:
    """What the core sends for a region with this mask, with every counter at 1."""
    pixels = mask.ravel().astype(np.int64)
    starts = np.flatnonzero(np.diff(pixels, prepend=-1))
    runs = pixels[starts] | np.diff(starts, append=pixels.size) << Run.as_shape()["length"].offset
    return np.append(runs, np.ones(counter_words)).astype("<u4").tobytes()


def _packed(reply: bytes) -> bytes:
    halves = []
    for word in np.frombuffer(reply, "<u4").tolist():
        pieces = [LONG + (word >> PIECE_BITS * n) % 2**PIECE_BITS for n in range(PIECES)]
        halves += [word] if word < LONG else pieces
    return np.array(halves + [END] * (2 - len(halves) % 2), "<u2").tobytes()


class _Core:
    """Follows the commands, and lets a reply out in step with its command's words."""

    def __init__(self, reply: bytes) -> None:
        identified = np.array(identity(Limits()), "<u4").tobytes()
        self._replies = {Opcode.IDENTIFY: _packed(identified), Opcode.SEGMENT: _packed(reply)}
        self._decode = functools.cache(self._length_and_reply)
        self._length = self._left = 0  # words of the current command
        self._reply = b""
        self.words = bytearray()  # of replies, from the first that is not acknowledged
        self._total = 0

    def _length_and_reply(self, word: bytes) -> tuple[int, bytes]:
        header = Header.from_bits(int.from_bytes(word, "little"))
        return 1 + header.count, self._replies.get(header.opcode, b"")

    def take(self, commands: bytes) -> None:
        at = 0
        while at < len(commands):
            if not self._left:
                self._length, self._reply = self._decode(commands[at : at + 4])
                self._left = self._length
                self._total += len(self._reply) // 4
                self.words += self._reply
            taken = min(self._left, (len(commands) - at) // 4)
            self._left, at = self._left - taken, at + 4 * taken

    @property
    def written(self) -> int:
        return self._total + self._left * len(self._reply) // -(4 * self._length or 1)


@functools.cache
def _crc_if_intact(size: int) -> int:
    """The CRC over a row of intact packets depends on their lengths alone."""
    sizes = (min(size - at, FULL_REQUEST_BYTES) for at in range(0, size, FULL_REQUEST_BYTES))
    return crc32(b"".join(seal(bytes(max(each - CRC.size, 0))) for each in sizes))


def serve(server: socket.socket, reply: bytes, cpu: int, poll: bool) -> None:
    """Serve one session, giving `reply` for every region. With a `cpu` to itself, it may `poll`."""
    os.sched_setaffinity(0, {cpu})
    server.setsockopt(socket.IPPROTO_UDP, _UDP_GRO, 1)
    server.setblocking(not poll)
    buffer = memoryview(bytearray(2**16))
    starts = range(REQUEST.size, len(buffer), FULL_REQUEST_BYTES)
    payloads = [buffer[at : at + 4 * REQUEST_PAYLOAD] for at in starts]
    select.select([server], [], [])
    server.connect(server.recvfrom(1, socket.MSG_PEEK)[1])
    core, owner = _Core(reply), None
    activity = received = digest = acknowledged = sent = sent_epoch = 0
    while True:
        try:
            size = server.recv_into(buffer)
        except BlockingIOError:
            continue
        full = (size - 1) // FULL_REQUEST_BYTES
        last = full * FULL_REQUEST_BYTES
        if size < last + FRAMING_BYTES or size % 4 or crc32(buffer[:size]) != _crc_if_intact(size):
            continue
        who, version, flags, epoch, tag, position, has = REQUEST.unpack_from(buffer, last)
        if owner is None and flags & _OPEN and (version, position) == (LINK_VERSION, activity):
            owner = who
        status = 0 if owner is None else _IS_OPEN | _YOURS * (who == owner)
        if who == owner and not flags & _OPEN:
            if flags & _CLOSE:
                return
            activity += 1
            words = b"".join([*payloads[:full], buffer[last + REQUEST.size : size - CRC.size]])
            ahead = (position - REQUEST_PAYLOAD * full - received) % 2**32
            if not ahead and len(words) <= 4 * COMMAND_WORDS:
                core.take(words)
                received, digest = (received + len(words) // 4) % 2**32, crc32(words, digest)
            status |= _GAP * (0 < ahead < 2**31)
            if acknowledged < has <= sent:
                del core.words[: 4 * (has - acknowledged)]
                acknowledged = has
            if epoch != sent_epoch:
                sent, sent_epoch = acknowledged, epoch
        if not flags & _ANSWER:
            continue
        due = sent
        if who == owner:
            due = min(core.written, acknowledged + REPLY_WORDS)
        while True:
            start, sent = sent, min(sent + ANSWER_PAYLOAD, due)
            fields = (start, received, received, digest, activity, _CLOCK_HZ)
            payload = core.words[4 * (start - acknowledged) : 4 * (sent - acknowledged)]
            header = ANSWER.pack(who, LINK_VERSION, status, epoch, tag, *fields)
            server.send(seal(header + payload))
            if sent == due:
                break
