"""Radiona's ULX3S with an 85F, over its USB serial port."""

from amaranth_boards.ulx3s import ULX3S_85F_Platform

from segsnn.boards.serial import SerialBridge
from segsnn.boards.top import Board

ULX3S = Board(
    name="ulx3s-85f",
    platform=ULX3S_85F_Platform,
    clock_hz=100_000_000,
    transport="serial",
    bridge=lambda address: SerialBridge(),
    leds=lambda platform: [platform.request("led", n, dir="-") for n in range(4)],
    programmers=("ulx3s",),
)
