"""The Colorlight 5A-75B, an LED panel driver with an ECP5-25F, over its first Ethernet port."""

from dataclasses import replace

from amaranth.build import Attrs, Clock, Pins, PinsN, Resource, Subsignal
from amaranth.vendor import LatticeECP5Platform

from segsnn.boards.clocks import CORE_CLOCK_HZ
from segsnn.boards.ethernet import EthernetBridge
from segsnn.boards.top import Board
from segsnn.hw.limits import CORES

_LEVELS = Attrs(IO_TYPE="LVCMOS33")


def _resources(*, led: str, phy_reset: str, **rgmii: str) -> list[Resource]:
    signals = [
        Subsignal(name, Pins(pins, dir="i" if name.startswith("rx") else "o"))
        for name, pins in rgmii.items()
    ]
    return [
        Resource("clk25", 0, Pins("P6", dir="i"), Clock(25e6), _LEVELS),
        Resource("led", 0, PinsN(led, dir="o"), Attrs(**_LEVELS, OPENDRAIN="ON")),
        Resource("eth_rgmii", 0, Subsignal("rst", PinsN(phy_reset, dir="o")), *signals, _LEVELS),
    ]


class _Platform(LatticeECP5Platform):
    device = "LFE5U-25F"
    package = "BG256"
    speed = "6"  # revision 8.2 has the faster grade 7
    default_clk = "clk25"
    connectors = ()


class _Revision8(_Platform):
    """Revisions 8.0 and 8.2, with Realtek's RTL8211F."""

    resources = _resources(
        led="T6",
        phy_reset="R6",
        rx_clk="J1",
        rx_ctrl="J2",
        rx_data="K2 J3 K1 K3",
        tx_clk="L1",
        tx_ctrl="L2",
        tx_data="M2 M1 P1 R1",
    )


class _Revision7(_Platform):
    """Revision 7.0, with Broadcom's B50612D."""

    resources = _resources(
        led="P11",
        phy_reset="P5",
        rx_clk="M1",
        rx_ctrl="N6",
        rx_data="N1 M5 N5 M6",
        tx_clk="M2",
        tx_ctrl="M3",
        tx_data="L1 L3 P2 L4",
    )


COLORLIGHT = Board(
    name="colorlight-5a75b",
    platform=_Revision8,
    core=CORES["small"],
    clock_hz=CORE_CLOCK_HZ["small"],
    transport="udp",
    # The FPGA's only clock comes from a PHY, and stops while that is in reset.
    bridge=lambda address: EthernetBridge(address, tx_delay=0, rx_delay=2e-9, reset_phy=False),
    leds=lambda platform: [platform.request("led", 0, dir="-")],
    programmers=("colorlight",),
    cable="ft232",
    crowded=True,
)
COLORLIGHT_R7 = replace(COLORLIGHT, name="colorlight-5a75b-r7", platform=_Revision7)
