"""Unreliable carriers of packets: UDP, and SLIP on a serial line."""

import contextlib
import errno
import select
import socket
import time
from typing import Protocol
from urllib.parse import urlsplit

import serial

from segsnn.golden.errors import InputError
from segsnn.hw.link.packets import BAUD, SLIP_END, SLIP_ESCAPE, SLIP_ESCAPED, UDP_PORT
from segsnn.sw.link.codec import FULL_REQUEST_BYTES, split_burst

_LONGEST_PACKET = 4096  # bytes, escaped; anything longer is noise
_UDP_SEGMENT = 103  # Linux's option to cut one send into datagrams of a given size
_CANNOT_SEGMENT = (errno.EIO, errno.EINVAL, errno.EMSGSIZE)  # on this route or network card
_POLL_SECONDS = 100e-6
_SLEEPS_AFTER_A_MISS = 64
_READ_SECONDS = 0.002  # fixed, since pyserial sets the whole port up again for a new timeout


class Transport(Protocol):
    url: str
    advice: str  # what to check when the device is silent

    def send(self, burst: bytes | memoryview) -> None:
        """One packet, or several as `split_burst` parts them."""

    def receive(self, timeout: float) -> list[bytes]:
        """The packets that have arrived, after waiting about `timeout` seconds at most."""

    def close(self) -> None: ...


def open_transport(url: str) -> Transport:
    scheme, separator, path = url.partition("://")
    try:
        if scheme.lower() == "udp" and separator:
            return UdpTransport(url)
        if scheme.lower() == "serial" and path:
            return SerialTransport(url, path)
    except (ValueError, OSError) as error:
        raise InputError(f"cannot open the device {url}: {error}") from None
    raise InputError(f"the device {url!r} is neither udp://HOST:PORT nor serial://PATH")


class UdpTransport:
    advice = (
        "the board is flashed, the port at this end is gigabit and its link LED is lit, the "
        "address is the one in the board's build.json, and this machine has one in the same subnet"
    )

    def __init__(self, url: str) -> None:
        self.url = url
        parts = urlsplit(url)
        if not parts.hostname or parts.port == 0 or parts.path.strip("/"):
            raise ValueError("expected udp://HOST:PORT")
        address = (socket.gethostbyname(parts.hostname), parts.port or UDP_PORT)
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.connect(address)
        self._socket.setblocking(False)
        self._segmenting, self._sleeps_due = False, 0
        with contextlib.suppress(OSError):
            self._segment(FULL_REQUEST_BYTES)

    def _segment(self, size: int) -> None:
        self._socket.setsockopt(socket.IPPROTO_UDP, _UDP_SEGMENT, size)
        # Some sandboxes accept any option, and ignore it.
        self._segmenting = self._socket.getsockopt(socket.IPPROTO_UDP, _UDP_SEGMENT) > 0

    # The network's complaints about earlier packets surface in both calls. They count as loss.
    def send(self, burst: bytes | memoryview) -> None:
        try:
            if self._segmenting:
                self._socket.send(burst)
            else:
                for packet in split_burst(burst):
                    self._socket.send(packet)
        except OSError as error:
            if self._segmenting and error.errno in _CANNOT_SEGMENT:
                self._segment(0)

    def receive(self, timeout: float) -> list[bytes]:
        """Waking from sleep takes much of the time that the buffer covers, so poll first.

        A miss means a slow device, or one that needs this core, and polling then rests.
        """
        brief = timeout < _POLL_SECONDS  # which no sleep could keep to
        polling = timeout if brief else 0 if self._sleeps_due else _POLL_SECONDS
        deadline = time.perf_counter() + polling
        while not (packets := self._read()) and time.perf_counter() < deadline:
            pass
        if packets or brief:
            return packets
        self._sleeps_due = (self._sleeps_due - 1) % _SLEEPS_AFTER_A_MISS
        select.select([self._socket], [], [], timeout)
        return self._read()

    def _read(self) -> list[bytes]:
        try:
            return [self._socket.recv(_LONGEST_PACKET)]
        except OSError:
            return []

    def close(self) -> None:
        self._socket.close()


class SerialTransport:
    advice = "the board is flashed, its clock LED blinks, and the path is that of its USB port"

    def __init__(self, url: str, path: str) -> None:
        self.url = url
        self._port = serial.Serial(
            path, BAUD, exclusive=True, timeout=_READ_SECONDS, write_timeout=5
        )
        self._partial = b""

    def send(self, burst: bytes | memoryview) -> None:
        for packet in split_burst(burst):  # each within the timeout, which a slow emulator needs
            self._port.write(slip_encode(packet))

    def receive(self, timeout: float) -> list[bytes]:
        octets = self._port.read(self._port.in_waiting or 1)
        *frames, rest = (self._partial + octets).split(bytes([SLIP_END]))
        self._partial = rest[-_LONGEST_PACKET:]
        return [slip_decode(frame) for frame in frames]

    def close(self) -> None:
        self._port.close()


def slip_encode(packet: bytes) -> bytes:
    for byte, code in SLIP_ESCAPED.items():
        packet = packet.replace(bytes([byte]), bytes([SLIP_ESCAPE, code]))
    return bytes([SLIP_END]) + packet + bytes([SLIP_END])  # the first ends any noise


def slip_decode(frame: bytes) -> bytes:
    for byte, code in reversed(SLIP_ESCAPED.items()):
        frame = frame.replace(bytes([SLIP_ESCAPE, code]), bytes([byte]))
    return frame
