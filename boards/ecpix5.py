"""LambdaConcept's ECPIX-5 with an 85F, over gigabit Ethernet."""

from amaranth_boards.ecpix5 import ECPIX585Platform

from segsnn.boards.ethernet import EthernetBridge
from segsnn.boards.top import Board

CLOCK_HZ = 137_500_000


class _Platform(ECPIX585Platform):
    def __init__(self) -> None:
        super().__init__()
        # The PHY reads these pins as it leaves reset. All ones selects RGMII at every speed.
        (straps,) = (pins for pins in self.lookup("eth_rgmii").ios if pins.name == "rx_data")
        straps.attrs["PULLMODE"] = "UP"


ECPIX5 = Board(
    name="ecpix5-85f",
    platform=_Platform,
    clock_hz=CLOCK_HZ,
    transport="udp",
    # Its KSZ9031 delays the receive clock itself, but not the transmit clock.
    bridge=lambda address: EthernetBridge(address, tx_delay=2e-9, rx_delay=0),
    leds=lambda platform: [platform.request("rgb_led", n, dir="-").g for n in range(4)],
    programmers=("ecpix5_r03", "ecpix5"),
    timed_as="LFE5UM-85F",  # nextpnr's block RAM delays for the 5G parts look too short
)
