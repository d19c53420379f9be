"""Radiona's ULX3S with an 85F, over its USB serial port."""

from amaranth import Module
from amaranth.build import Attrs, Pins, Platform, Resource
from amaranth.lib import io
from amaranth_boards.ulx3s import ULX3S_85F_Platform

from segsnn.boards.serial import SerialBridge
from segsnn.boards.top import Board


def raise_wifi_gpio0(platform: Platform) -> Module:
    """An unused pin is pulled low, and on a low GPIO0 the ESP32 replaces the FPGA's bitstream.

    GPIO0 is L2 up to revision 3.1.4, and F1 since. F1 is only pulled up, because on the earlier
    revisions it enables the ESP32, and a jumper may ground it.
    """
    attributes = Attrs(IO_TYPE="LVCMOS33", PULLMODE="UP")
    platform.add_resources(
        [
            Resource("wifi_gpio0", 0, Pins("L2", dir="o"), Attrs(**attributes, DRIVE="4")),
            Resource("wifi_gpio0", 1, Pins("F1", dir="i"), attributes),
        ]
    )
    m = Module()
    m.submodules.driven = driven = io.Buffer("o", platform.request("wifi_gpio0", 0, dir="-"))
    m.submodules.pulled_up = io.Buffer("i", platform.request("wifi_gpio0", 1, dir="-"))
    m.d.comb += driven.o.eq(1)
    return m


ULX3S = Board(
    name="ulx3s-85f",
    platform=ULX3S_85F_Platform,
    clock_hz=100_000_000,
    transport="serial",
    bridge=lambda address: SerialBridge(),
    leds=lambda platform: [platform.request("led", n, dir="-") for n in range(4)],
    other_pins=raise_wifi_gpio0,
    programmers=("ulx3s",),
)
