"""Unreliable carriers of packets: UDP, and SLIP on a serial line."""

import contextlib
import select
import socket
from collections.abc import Sequence
from typing import Protocol
from urllib.parse import urlsplit

import serial

from segsnn.golden.errors import InputError
from segsnn.hw.link.packets import BAUD, SLIP_END, SLIP_ESCAPE, SLIP_ESCAPED, UDP_PORT

_LONGEST_PACKET = 4096  # bytes, escaped; anything longer is noise


class Transport(Protocol):
    url: str
    advice: str  # what to check when the device is silent

    def send(self, packets: Sequence[bytes]) -> None: ...

    def receive(self, timeout: float) -> list[bytes]:
        """The packets that have arrived, after waiting up to `timeout` seconds for any data."""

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
        "the board is flashed, its link LED is lit (it needs a gigabit port), the address is the "
        "one in its build.json, and this machine has an address in the same subnet"
    )

    def __init__(self, url: str) -> None:
        self.url = url
        parts = urlsplit(url)
        if not parts.hostname or parts.port == 0 or parts.path.strip("/"):
            raise ValueError("expected udp://HOST:PORT")
        address = (socket.gethostbyname(parts.hostname), parts.port or UDP_PORT)
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.connect(address)

    # The network's complaints about earlier packets surface in both calls. They count as loss.
    def send(self, packets: Sequence[bytes]) -> None:
        with contextlib.suppress(OSError):
            for packet in packets:
                self._socket.send(packet)

    def receive(self, timeout: float) -> list[bytes]:
        if select.select([self._socket], [], [], timeout)[0]:
            with contextlib.suppress(OSError):
                return [self._socket.recv(_LONGEST_PACKET)]
        return []

    def close(self) -> None:
        self._socket.close()


class SerialTransport:
    advice = "the board is flashed, its clock LED blinks, and the path is that of its USB port"

    def __init__(self, url: str, path: str) -> None:
        self.url = url
        self._port = serial.Serial(path, BAUD, exclusive=True, timeout=0, write_timeout=5)
        self._partial = b""

    def send(self, packets: Sequence[bytes]) -> None:
        self._port.write(b"".join(map(slip_encode, packets)))

    def receive(self, timeout: float) -> list[bytes]:
        if not select.select([self._port], [], [], timeout)[0]:
            return []
        *frames, rest = (self._partial + self._port.read(_LONGEST_PACKET)).split(bytes([SLIP_END]))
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
