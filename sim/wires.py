"""The far ends of a board's pins: a gigabit PHY on RGMII, and a UART. Each sample is one byte."""

import struct
import zlib
from ipaddress import IPv4Address

import numpy as np
from numpy.typing import NDArray

from segsnn.boards.ethernet import RGMII_HZ
from segsnn.hw.link.packets import BAUD

Samples = NDArray[np.uint8]
Peer = tuple[str, int]

HOST_MAC = bytes.fromhex("020000000001")
_PREAMBLE = b"\x55" * 7 + b"\xd5"
_GAP = 12  # bytes between frames
LONGEST_FRAME = 14 + 1500  # without its check sequence
_IPV4, _ARP, _UDP = b"\x08\x00", b"\x08\x06", 17
_DATAGRAM = struct.Struct("!BBHIBBH4s4sHHHH")  # the IPv4 header, and UDP's


class Rgmii:
    """Carries Ethernet frames. A sample is the data, control and clock pins after a clock edge."""

    sample_hz = 2 * RGMII_HZ
    core_slowdown = 1
    ports = """
        .eth_rgmii_0__rx_data__io(inputs[3:0]), .eth_rgmii_0__tx_data__io(outputs[3:0]),
        .eth_rgmii_0__rx_ctrl__io(inputs[4]), .eth_rgmii_0__tx_ctrl__io(outputs[4]),
        .eth_rgmii_0__rx_clk__io(inputs[5]), .eth_rgmii_0__tx_clk__io(outputs[5]),
        .eth_rgmii_0__rst__io(outputs[6])"""
    _CONTROL, _CLOCK, RUNNING = 1 << 4, 1 << 5, 1 << 6
    _RESTING = (0b1101 | _CLOCK, 0b1101)  # between frames, a PHY reports full duplex at 1 Gbit/s
    idle: Samples = np.tile(np.array(_RESTING, np.uint8), 250)

    def __init__(self) -> None:
        self.partial: Samples = np.empty(0, np.uint8)

    def encode(self, frame: bytes) -> Samples:
        """No network card sends a frame that is too long, so such a one is lost."""
        if len(frame) > LONGEST_FRAME:
            return self.idle[: 2 * _GAP]
        frame = frame.ljust(60, b"\0")
        return self.encode_raw(_PREAMBLE + frame + zlib.crc32(frame).to_bytes(4, "little"))

    def encode_raw(self, octets: bytes) -> Samples:
        values = np.frombuffer(octets, np.uint8)
        nibbles = np.stack([values & 15 | self._CLOCK, values >> 4], axis=1) | self._CONTROL
        return np.concatenate([nibbles.ravel(), self.idle[: 2 * _GAP]])

    def decode(self, samples: Samples) -> list[bytes]:
        """The frames that these samples complete. A malformed one is the gateware's fault."""
        samples = np.concatenate([self.partial, samples])
        edges = np.flatnonzero(np.diff(samples & self._CONTROL, prepend=0))
        self.partial = samples[edges[-1] :] if len(edges) % 2 else samples[:0]
        frames = []
        for start, stop in zip(edges[::2], edges[1::2], strict=False):
            burst = samples[start:stop] & ~np.uint8(self.RUNNING)
            octets = (burst[:-1:2] & 15 | burst[1::2] << 4).tobytes()
            frame = octets[len(_PREAMBLE) : -4]
            if len(frame) > LONGEST_FRAME:
                raise RuntimeError(f"the board sent {len(frame)} bytes, too many for Ethernet")
            if not np.array_equal(burst, self.encode(frame)[: -2 * _GAP]):
                raise RuntimeError(f"the board sent a malformed Ethernet frame: {octets.hex()}")
            frames.append(frame)
        return frames


class Uart:
    """Carries bytes, 8N1. A sample is the line's level, four times a bit."""

    sample_hz = 4 * BAUD
    # At its true clock the core would idle for hundreds of cycles a byte, minutes for a model.
    core_slowdown = 32
    ports = ".uart_0__rx__io(inputs[0]), .uart_0__tx__io(outputs[0])"
    RUNNING = 1
    idle: Samples = np.ones(1000, np.uint8)

    def __init__(self) -> None:
        self.partial: Samples = np.empty(0, np.uint8)

    def encode(self, octets: bytes) -> Samples:
        bits = np.unpackbits(np.frombuffer(octets, np.uint8)[:, None], axis=1, bitorder="little")
        return np.pad(bits, ((0, 0), (1, 1)), constant_values=((0, 0), (0, 1))).repeat(4)

    def decode(self, samples: Samples) -> list[bytes]:
        line = np.concatenate([self.partial, samples])
        levels, starts = line.tobytes(), []
        start = levels.find(0)
        while 0 <= start < len(levels) - 38:
            starts.append(start)
            start = levels.find(0, start + 38)
        self.partial = line[start:] if start >= 0 else line[:0]
        bits = line[np.array(starts, int)[:, None] + np.arange(6, 42, 4)]
        if not bits[:, 8].all():
            raise RuntimeError("the board sent a byte with no stop bit")
        return [np.packbits(bits[:, :8], bitorder="little").tobytes()] if starts else []


def arp_request(sender: str, target: IPv4Address) -> bytes:
    question = struct.pack("!H2sBBH", 1, _IPV4, 6, 4, 1)
    addresses = HOST_MAC + IPv4Address(sender).packed + bytes(6) + target.packed
    return b"\xff" * 6 + HOST_MAC + _ARP + question + addresses


def udp_frame(source: Peer, mac: bytes, destination: Peer, payload: bytes) -> bytes:
    def header(checksum: int) -> bytes:
        return _DATAGRAM.pack(
            *(0x45, 0, _DATAGRAM.size + len(payload), 0, 64, _UDP, checksum),
            *(IPv4Address(ip).packed for ip, _ in (source, destination)),
            *(source[1], destination[1], 8 + len(payload), 0),
        )

    return mac + HOST_MAC + _IPV4 + header(-_ip_sum(header(0)) % 0xFFFF) + payload


def udp_payload(frame: bytes) -> tuple[Peer, Peer, bytes] | None:
    """Source, destination and payload, if the host's network stack would accept the frame."""
    version, _, size, _, _, protocol, _, *ips, source, destination, udp_size, _ = (
        _DATAGRAM.unpack_from(frame, 14)
    )
    found = (frame[:6], frame[12:14], version, protocol, _ip_sum(frame[14:]), size - udp_size)
    if found != (HOST_MAC, _IPV4, 0x45, _UDP, 0, 20) or len(frame) > LONGEST_FRAME:
        return None
    payload = frame[14 + _DATAGRAM.size : 14 + size]
    return (str(IPv4Address(ips[0])), source), (str(IPv4Address(ips[1])), destination), payload


def _ip_sum(header: bytes) -> int:
    return int.from_bytes(header[:20]) % 0xFFFF
