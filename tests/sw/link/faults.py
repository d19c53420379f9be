"""Seeded damage for packets and for Ethernet frames."""

import os
import random
import zlib
from collections import Counter

import pytest

from segsnn.hw.link.packets import LINK_VERSION
from segsnn.sim.wires import Rgmii
from segsnn.sw.link.codec import encode_request, split_burst
from segsnn.sw.link.transports import open_transport, slip_encode

slow = pytest.mark.skipif(not os.environ.get("SEGSNN_SLOW"), reason="set SEGSNN_SLOW=1 to run it")


class FaultyTransport:
    """Loses, corrupts, repeats, swaps and replays packets in both directions, each at `rate`."""

    FAULTS = ("lose", "corrupt", "repeat", "swap", "replay")

    def __init__(self, url_or_transport, rate, seed):
        inner = url_or_transport
        self._inner = open_transport(inner) if isinstance(inner, str) else inner
        self.rate, self._random = rate, random.Random(seed)
        self.url, self.advice, self.close = self._inner.url, self._inner.advice, self._inner.close
        self.faults = Counter()
        self.history = {"out": [], "in": []}
        self._held = {"out": [], "in": []}

    def send(self, burst):
        for packet in self._damage(split_burst(burst), "out"):
            self._inner.send(packet)

    def receive(self, timeout):
        return self._damage(self._inner.receive(timeout), "in")

    def _damage(self, packets, way):
        result = []
        for packet in packets:
            self.history[way].append(packet)
            weights = [*[self.rate] * len(self.FAULTS), 1 - self.rate * len(self.FAULTS)]
            (fault,) = self._random.choices([*self.FAULTS, "none"], weights)
            self.faults[fault] += 1
            held, self._held[way] = self._held[way], [packet] * (fault == "swap")
            result += {
                "corrupt": [mangle(self._random, packet)],
                "repeat": [packet, packet],
                "replay": [self._random.choice(self.history[way]), packet],
                "none": [packet],
            }.get(fault, []) + held
        return result


def mangle(rng, octets):
    """Flip a bit, cut the tail off, or add to it."""
    at = rng.randrange(len(octets))
    flipped = octets[:at] + bytes([octets[at] ^ 1 << rng.randrange(8)]) + octets[at + 1 :]
    return rng.choice([flipped, flipped, octets[:at], octets + rng.randbytes(rng.randint(4, 9))])


def malformed_packet(rng):
    """Noise, a runt or nonsense under a good CRC, or a damaged request."""
    noise = rng.randbytes(
        rng.choice([0, 4, 8, 12, 16, 20, rng.randrange(64), 1456 * (rng.random() < 0.1)])
    )
    # Small positions are those that may open a session, or fit one just opened.
    fields = (rng.randrange(3), LINK_VERSION, rng.randrange(256), rng.randrange(256), 0)
    numbers = (rng.choice([0, rng.randrange(40), rng.getrandbits(32)]) for _ in range(2))
    request = encode_request(*fields, *numbers, payload=noise[:1440])
    sealed = noise + zlib.crc32(noise).to_bytes(4, "little")
    return rng.choice([noise, sealed, request, mangle(rng, request)])


def malformed_samples(rng, board):
    """What a bad packet looks like at the board's pins, with damage to the layers below it too."""
    packet, wire = malformed_packet(rng), board.wire
    if not isinstance(wire, Rgmii):
        return wire.encode(rng.choice([packet + rng.randbytes(1), slip_encode(packet)]))
    frame = board.datagram(("127.0.0.1", rng.randrange(1, 2**16)), packet)
    at = rng.randrange(12, 42)
    lying = frame[:at] + rng.randbytes(1) + frame[at + 1 :]
    cut = (b"\x55" * 7 + b"\xd5" + frame)[: rng.randint(1, 70)]
    arp = frame[:12] + b"\x08\x06\x00\x01\x08\x00\x06\x04\x00" + rng.randbytes(rng.randrange(40))
    if rng.random() < 0.15:
        return wire.encode_raw(rng.choice([cut, rng.randbytes(rng.randint(1, 80))]))
    return wire.encode(rng.choice([frame, frame, frame, lying, mangle(rng, frame), arp]))
