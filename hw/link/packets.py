"""The link's packets: a header, payload words and the CRC-32 of both, all little-endian.

A position counts the words of one direction since the session began, modulo 2**32.
"""

from amaranth.lib import data, enum
from amaranth.lib.crc.catalog import CRC32_ISO_HDLC

LINK_VERSION = 1
UDP_PORT = 5005
BAUD = 3_000_000

MAX_PAYLOAD = 360  # words; a packet then fits Ethernet's MTU
COMMAND_WORDS = 4096  # the device's buffer, and so the host's credit
REPLY_WORDS = 1024

CRC32 = CRC32_ISO_HDLC(data_width=32)  # zlib's

SLIP_END, SLIP_ESCAPE = 0xC0, 0xDB  # framing on a serial line, by RFC 1055
SLIP_ESCAPED = {SLIP_ESCAPE: 0xDD, SLIP_END: 0xDC}


class Ask(enum.Flag, shape=8):
    ANSWER = 1
    OPEN = 2
    CLOSE = 4


class Status(enum.Flag, shape=8):
    OPEN = 1  # some host has a session
    YOURS = 2  # and it is the one that asked
    GAP = 4  # the request began beyond the words received
    LAST = 8  # the payload ends a reply


class Request(data.Struct):
    """From a host. The payload is command words."""

    session: 32
    version: 8
    flags: Ask
    epoch: 8  # a new value makes the device send its unacknowledged words again
    tag: 8
    position: 32  # of the payload; to open a session, the device's `activity`
    acknowledged: 32  # reply words that the host has


class Answer(data.Struct):
    """From the device, to the sender of a request. The payload is reply words."""

    session: 32  # as in the request, like `epoch` and `tag`
    version: 8
    flags: Status
    epoch: 8
    tag: 8
    position: 32  # of the payload
    received: 32  # command words
    consumed: 32  # command words passed on to the core
    digest: 32  # their CRC-32, which is final when all that were sent are consumed
    activity: 32  # requests obeyed since power-up
    clock_hz: 32


class Beat(data.Struct):
    """One word of a packet."""

    word: 32
    last: 1
