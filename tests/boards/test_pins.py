"""What each board does at the pins beside its link, in the emulation of its whole top level."""

import re

import numpy as np
import pytest
from amaranth_boards.colorlight_5a75b_r7_0 import Colorlight_5A75B_R70Platform

from segsnn.boards.catalog import BOARDS
from segsnn.boards.ethernet import Address
from segsnn.boards.top import design_files
from segsnn.sim.emulator import EmulatedBoard
from tests.stand_in import StandIn

SAMPLE_SECONDS = 50e-9


class Ksz9031:
    """The PHY's side of MDIO, as its data sheet has it. It takes a bit as MDC rises."""

    def __init__(self, address):
        self.address, self.registers, self.mmd_register = address, {0: 0x1140, 13: 0}, None
        self.mmd = {}
        self.intervals_negotiated_with = []  # in seconds

    def listen(self, bits):
        for phy, register, value in re.findall("1{32}0101(.{5})(.{5})10(.{16})(?=1)", bits):
            if int(phy, 2) == self.address:
                self.write(int(register, 2), int(value, 2))

    def write(self, register, value):
        function, device = self.registers[13] >> 14, self.registers[13] & 31
        if register == 14 and function == 0:
            self.mmd_register = value
        elif register == 14:
            self.mmd[device, self.mmd_register] = value
        elif register == 0:
            self.registers[0] = value & ~0x200  # the bit that restarts clears itself
            if value & 0x200:
                cycles = self.mmd[0, 4] << 16 | self.mmd[0, 3]
                self.intervals_negotiated_with.append(cycles / 25e6)
        else:
            self.registers[register] = value


def constraints(name):
    """Each port's site and attributes."""
    text = design_files(BOARDS[name], StandIn(), Address())["board.lpf"]
    found = re.findall(r'COMP "(.*)" SITE "(.*)";\s*IOBUF PORT "\1" (.*);', text)
    return {port.replace("__io", ""): (site, attributes) for port, site, attributes in found}


def test_the_ecpix5_sets_its_phy_s_link_pulses_to_16_ms_after_each_reset():
    board = EmulatedBoard(BOARDS["ecpix5-85f"], StandIn())
    for _ in range(2):
        pins = board.watch(0.006, SAMPLE_SECONDS)
        mdc, mdio = (pins[f"eth_rgmii_0__{name}"].astype(int) for name in ("mdc", "mdio"))
        rises = np.flatnonzero(np.diff(mdc) > 0)
        assert np.diff(rises).min() * SAMPLE_SECONDS >= 400e-9
        assert np.array_equal(mdio[rises - 1], mdio[rises + 2])  # setup and hold
        assert mdio.argmin() * SAMPLE_SECONDS > 100e-6  # the PHY has woken
        assert rises[-1] < len(mdc) - 1000 and mdio[-1]  # it is done
        for phy in map(Ksz9031, range(8)):
            phy.listen("".join(map(str, mdio[rises])))
            assert phy.mmd == {(0, 3): 0x1A80, (0, 4): 0x0006}  # as Linux's micrel.c sets them
            assert phy.intervals_negotiated_with == [0.016]
            assert phy.registers[0] == 0x1140
        board.reset()


def test_the_ulx3s_keeps_its_esp32_s_gpio0_high_on_every_revision():
    board = EmulatedBoard(BOARDS["ulx3s-85f"], StandIn())
    assert board.watch(1e-4, 1e-6)["wifi_gpio0_0"].all()
    pins = constraints("ulx3s-85f")
    assert pins["wifi_gpio0_0"][0] == "L2"
    assert pins["wifi_gpio0_1"] == ("F1", "IO_TYPE=LVCMOS33 PULLMODE=UP")


def test_the_colorlight_never_resets_the_phy_that_makes_its_clock():
    board = EmulatedBoard(BOARDS["colorlight-5a75b"], StandIn())
    assert board.reset_seconds == 0
    assert (board._run(board.wire.idle, board._clocks, locked=False) & board.wire.RUNNING).all()


@pytest.mark.parametrize(
    ("name", "sites"),
    [  # from chubby75's tables: clock, LED, reset, then RXC, RXCTL, RXD0..3 and the same for TX
        ("colorlight-5a75b", "P6 T6 R6 J1 J2 K2 J3 K1 K3 L1 L2 M2 M1 P1 R1"),
        ("colorlight-5a75b-r7", "P6 P11 P5 M1 N6 N1 M5 N5 M6 M2 M3 L1 L3 P2 L4"),
    ],
)
def test_the_colorlight_s_pins(name, sites):
    signals = ["clk", "ctrl", *(f"data[{bit}]" for bit in range(4))]
    rgmii = ["rst", *(f"{way}_{signal}" for way in ("rx", "tx") for signal in signals)]
    ports = ["clk25_0", "led_0", *(f"eth_rgmii_0__{signal}" for signal in rgmii)]
    found = {port: site for port, (site, _) in constraints(name).items()}
    assert found == dict(zip(ports, sites.split(), strict=True))


def test_revision_7_agrees_with_amaranth_boards():
    def rgmii(platform):
        signals = platform.lookup("eth_rgmii").ios
        return {each.name.replace("ctrl", "ctl"): repr(each.ios) for each in signals}

    ours = rgmii(BOARDS["colorlight-5a75b-r7"].platform())
    assert ours.items() <= rgmii(Colorlight_5A75B_R70Platform()).items()
