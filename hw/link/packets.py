"""The link's packets: a header, payload words and the CRC-32 of both, all little-endian.

A position counts the words of one direction since the session began, modulo 2**32.
"""

from amaranth.lib import data, enum
from amaranth.lib.crc.catalog import CRC32_ISO_HDLC

LINK_VERSION = 2
UDP_PORT = 5005
BAUD = 3_000_000

MAX_PACKET = 368  # words: Ethernet's 1,500 bytes, less the headers of IP and UDP
COMMAND_WORDS = 4096  # the device's buffer, and so the host's credit
REPLY_WORDS = 1024

# Replies travel as halves of words, so that the device's buffer holds twice as many of a mask's
# runs. A word below LONG is one half. Any other is three, each LONG plus the next PIECE_BITS of it,
# from the low end. After a reply comes END, once or twice, up to the end of a word.
LONG, PIECE_BITS, PIECES, END = 0x8000, 11, 3, 0xFFFF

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


class Request(data.Struct):
    """From a host. The payload is command words."""

    session: 32
    version: 8
    flags: Ask
    epoch: 8  # a new value makes the device send its unacknowledged words again
    tag: 8
    position: 32  # of the payload; to open a session, the device's `activity`
    acknowledged: 32  # words of packed replies that the host has


class Answer(data.Struct):
    """From the device, to the sender of a request. The payload is packed replies."""

    session: 32  # as in the request, like `epoch` and `tag`
    version: 8
    flags: Status
    epoch: 8
    tag: 8
    position: 32  # of the payload
    received: 32  # command words
    consumed: 32  # command words passed on to the core
    digest: 32  # their CRC-32
    activity: 32  # requests obeyed since power-up
    clock_hz: 32


REQUEST_WORDS, ANSWER_WORDS = (data.Layout.cast(each).size // 32 for each in (Request, Answer))
REQUEST_PAYLOAD = MAX_PACKET - REQUEST_WORDS - 1  # the most words, beside the header and the CRC
ANSWER_PAYLOAD = MAX_PACKET - ANSWER_WORDS - 1
TAGS = 2 ** data.Layout.cast(Request)["tag"].width


class Beat(data.Struct):
    """One word of a packet."""

    word: 32
    last: 1
