"""LambdaConcept's ECPIX-5 with an 85F, over gigabit Ethernet."""

from amaranth_boards.ecpix5 import ECPIX585Platform

from segsnn.boards.clocks import CORE_CLOCK_HZ
from segsnn.boards.ethernet import EthernetBridge
from segsnn.boards.mdio import Write, mmd_writes
from segsnn.boards.top import Board

_PHY_ADDRESSES = range(8)  # resistors choose one of these, and the KSZ9031 has no broadcast
_BURST_INTERVAL_LOW, _BURST_INTERVAL_HIGH = 3, 4  # registers of its MMD 0
_BURST_INTERVAL = 400_000  # 16 ms, in cycles of 25 MHz
_BASIC_CONTROL, _RESTART_NEGOTIATION = 0, 0x1340  # with negotiation on, full duplex, 1 Gbit/s


def _space_link_pulses(phy: int) -> list[Write]:
    """After reset, a KSZ9031's bursts of link pulses come too often for some network cards."""
    high, low = divmod(_BURST_INTERVAL, 2**16)
    return [
        *mmd_writes(phy, 0, _BURST_INTERVAL_HIGH, high),
        *mmd_writes(phy, 0, _BURST_INTERVAL_LOW, low),
        Write(phy, _BASIC_CONTROL, _RESTART_NEGOTIATION),
    ]


class _Platform(ECPIX585Platform):
    def __init__(self) -> None:
        super().__init__()
        # The PHY reads these pins as it leaves reset. All ones selects RGMII at every speed.
        (straps,) = (pins for pins in self.lookup("eth_rgmii").ios if pins.name == "rx_data")
        straps.attrs["PULLMODE"] = "UP"


ECPIX5 = Board(
    name="ecpix5-85f",
    platform=_Platform,
    clock_hz=CORE_CLOCK_HZ["full"],
    transport="udp",
    # Its KSZ9031 delays the receive clock itself, but not the transmit clock.
    bridge=lambda address: EthernetBridge(
        address,
        tx_delay=2e-9,
        rx_delay=0,
        phy_setup=[write for phy in _PHY_ADDRESSES for write in _space_link_pulses(phy)],
    ),
    leds=lambda platform: [platform.request("rgb_led", n, dir="-").g for n in range(4)],
    programmers=("ecpix5_r03", "ecpix5"),
    timed_as="LFE5UM-85F",  # nextpnr's block RAM delays for the 5G parts look too short
)
