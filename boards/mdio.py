"""Sets an Ethernet PHY's registers over MDIO, as clause 22 of IEEE 802.3 has it."""

from collections.abc import Sequence
from typing import NamedTuple

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import Out

from segsnn.boards.clocks import LINK_HZ

_FRAME_BITS = 32
_IDLE = 2**_FRAME_BITS - 1  # which is also a frame's preamble
_START, _WRITE, _TURNAROUND = 0b01, 0b01, 0b10
_CYCLES_PER_BIT = 32  # 1.6 MHz, of the 2.5 that the standard allows
_WAKING_SECONDS = 0.001  # a PHY does not listen at once after its reset
_MMD_CONTROL, _MMD_DATA = 13, 14
_MMD_SELECT_DATA = 0x4000


class Write(NamedTuple):
    phy: int  # its address on the bus
    register: int
    value: int

    def frame(self) -> int:
        """Its bits after the preamble, the first in the highest place."""
        addresses = self.phy << 23 | self.register << 18
        return _START << 30 | _WRITE << 28 | addresses | _TURNAROUND << 16 | self.value


def mmd_writes(phy: int, device: int, register: int, value: int) -> list[Write]:
    """Set a register of an MDIO manageable device, which is reached through two plain ones."""
    return [
        Write(phy, _MMD_CONTROL, device),
        Write(phy, _MMD_DATA, register),
        Write(phy, _MMD_CONTROL, _MMD_SELECT_DATA | device),
        Write(phy, _MMD_DATA, value),
    ]


class MdioWriter(wiring.Component):
    """Sends `writes` once after each reset of the link's domain, in 61 us each, and then rests.

    `mdio` changes as `mdc` falls. Nothing is read, so the PHY never drives the line.
    """

    mdc: Out(1)
    mdio: Out(1, init=1)

    def __init__(self, writes: Sequence[Write]) -> None:
        waking = round(_WAKING_SECONDS * LINK_HZ / (_CYCLES_PER_BIT * _FRAME_BITS))
        self._words = [_IDLE] * waking
        for write in writes:
            self._words += [_IDLE, write.frame(), _IDLE]  # a PHY needs clocks to finish a write
        super().__init__()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.words = words = Memory(
            shape=_FRAME_BITS,
            depth=len(self._words),
            init=self._words,
            attrs={"rom_style": "logic"},
        )
        word = words.read_port(domain="comb")
        phase, bit = Signal(range(_CYCLES_PER_BIT)), Signal(range(_FRAME_BITS))
        index = Signal(range(len(self._words) + 1))
        m.d.comb += word.addr.eq(index)
        with m.If(index != len(self._words)):
            position = Cat(phase, bit, index)
            m.d.sync += [
                position.eq(position + 1),
                self.mdc.eq(phase[-1]),
                self.mdio.eq(word.data[::-1].bit_select(bit, 1)),
            ]
        return m
