"""Packets as UDP datagrams, over a gigabit PHY with RGMII."""

from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address

from amaranth import ClockSignal, Instance, Module, ResetInserter, Signal
from amaranth.build import Platform
from amaranth.lib import io, wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import Out

from segsnn.boards.clocks import LINK_HZ
from segsnn.boards.mdio import MdioWriter, Write
from segsnn.hw.link.endpoint import packet_port

RGMII_HZ = 125_000_000
PHY_RESET_SECONDS = 0.02


@dataclass(frozen=True)
class Address:
    ip: IPv4Address = IPv4Address("192.168.77.2")  # noqa: RUF009
    mac: int = 0x02_53_4E_4E_00_01  # locally administered


class EthernetBridge(wiring.Component):
    """Uses the platform's `eth_rgmii`. `carrier` is high while the link is up at 1 Gbit/s.

    The delays, in seconds, are the skew between clock and data that the FPGA has to add.
    The PHY is reset with the link, unless `reset_phy` is false, and then gets `phy_setup`.
    """

    packets: Out(packet_port(96))
    carrier: Out(1)

    def __init__(
        self,
        address: Address,
        *,
        tx_delay: float,
        rx_delay: float,
        reset_phy: bool = True,
        phy_setup: Sequence[Write] = (),
    ) -> None:
        self._reset_phy, self._phy_setup = reset_phy, phy_setup
        self._address, self._delays = address, {"tx_delay": tx_delay, "rx_delay": rx_delay}
        super().__init__()

    def elaborate(self, platform: Platform) -> Module:
        from segsnn.boards.liteeth_core import generate  # LiteX is slow to import

        m = Module()
        ip, mac = int(self._address.ip), self._address.mac
        platform.add_file("liteeth.v", generate(ip=ip, mac=mac, **self._delays))
        pins = platform.request("eth_rgmii", dir="-")
        platform.add_clock_constraint(pins.rx_clk.io, RGMII_HZ)

        cycles = round(PHY_RESET_SECONDS * LINK_HZ) if self._reset_phy else 1
        countdown, in_reset = Signal(range(cycles + 1), init=cycles), Signal(init=1)
        m.d.sync += [countdown.eq(countdown - (countdown != 0)), in_reset.eq(countdown != 0)]
        m.submodules.phy_reset = phy_reset = io.Buffer("o", pins.rst)
        m.d.comb += phy_reset.o.eq(in_reset & self._reset_phy)
        if self._phy_setup:
            m.submodules.setup = setup = ResetInserter(in_reset)(MdioWriter(self._phy_setup))
            m.submodules.mdc = mdc = io.Buffer("o", pins.mdc)
            m.submodules.mdio = mdio = io.Buffer("o", pins.mdio)
            m.d.comb += [mdc.o.eq(setup.mdc), mdio.o.eq(setup.mdio)]

        packets, carrier = self.packets, Signal()
        m.submodules.carrier = FFSynchronizer(carrier, self.carrier)
        m.submodules.liteeth = Instance(
            "liteeth",
            *(("i", name, getattr(pins, name).io) for name in ("rx_clk", "rx_ctrl", "rx_data")),
            *(("o", name, getattr(pins, name).io) for name in ("tx_clk", "tx_ctrl", "tx_data")),
            i_sys_clk=ClockSignal(),
            i_sys_rst=in_reset,
            o_carrier=carrier,
            o_incoming=packets.incoming.payload,
            o_incoming_valid=packets.incoming.valid,
            o_sender=packets.sender,
            i_outgoing=packets.outgoing.payload,
            i_outgoing_valid=packets.outgoing.valid,
            o_outgoing_ready=packets.outgoing.ready,
            i_recipient=packets.recipient,
            i_length=packets.length,
        )
        return m
