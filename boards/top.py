"""What describes a board, and the top level that all boards share."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from amaranth import Cat, ClockDomain, Elaboratable, Module, Signal
from amaranth.build import Platform, ResourceError
from amaranth.lib import io, wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.vendor import LatticeECP5Platform

from segsnn.boards.clocks import LINK_HZ, Clocks, pll_dividers
from segsnn.boards.ethernet import Address, EthernetBridge
from segsnn.boards.floorplan import Floorplan
from segsnn.boards.serial import SerialBridge
from segsnn.golden.errors import InputError
from segsnn.hw.lib.verilog import with_initial_constants
from segsnn.hw.limits import CORES, Limits
from segsnn.hw.link.crossing import LinkedCore

PIN_FUNCTIONS = ("bridge", "leds", "other_pins")  # the fields of a `Board` that make its logic


@dataclass(frozen=True, kw_only=True)
class Board:
    """All that differs from one board to the next. docs/boards.md explains each field."""

    name: str
    platform: Callable[[], Platform]
    core: Limits = CORES["full"]
    clock_hz: int
    transport: Literal["udp", "serial"]
    bridge: Callable[[Address], wiring.Component]
    leds: Callable[[Platform], list[io.PortLike]]  # for clock, link, session and activity
    other_pins: Callable[[Platform], Module] = lambda platform: Module()
    programmers: tuple[str, ...]  # openFPGALoader's names for its revisions, the default first
    cable: str | None = None  # openFPGALoader's name for a JTAG adapter, if it has none on board
    timed_as: str | None = None  # a slower part with the same die, to place and route for
    floorplan: Floorplan | None = None  # by default the one for its chip and core, if there is one
    crowded: bool = False  # whether the flow must spare flip-flop sites, at a cost in speed
    seed: int = 1  # for placement

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w.-]*", self.name):
            raise InputError(f"name must be letters, digits and dashes, not {self.name!r}")
        if not isinstance(self.core, Limits):
            raise InputError(f"core must be a Limits, such as CORES['small'], not {self.core!r}")
        if not isinstance(self.clock_hz, int) or self.clock_hz <= 0:
            raise InputError(f"clock_hz must be a positive integer, not {self.clock_hz!r}")
        if self.transport not in ("udp", "serial"):
            raise InputError(f"transport must be 'udp' or 'serial', not {self.transport!r}")
        if isinstance(self.programmers, str):
            raise InputError(f"programmers must be a tuple, such as ({self.programmers!r},)")
        for name in ("platform", *PIN_FUNCTIONS):
            if not callable(value := getattr(self, name)):
                raise InputError(f"{name} must be a function or a class, not {value!r}")
        platform = self.platform()
        if not isinstance(platform, LatticeECP5Platform) or platform.family != "ecp5":
            raise InputError(f"platform must have an ECP5, and {type(platform).__name__} has none")
        size = platform.device[-3:]
        parts = [part for part in platform._nextpnr_device_options if part.endswith(size)]
        if self.timed_as not in (None, *parts):
            raise InputError(f"timed_as must be one of {', '.join(parts)}, not {self.timed_as!r}")
        pll_dividers(round(platform.default_clk_frequency), self.clock_hz)


class Top(Elaboratable):
    """Clocks, bridge, link and LEDs around a core with the accelerator's ports."""

    def __init__(self, board: Board, core: wiring.Component, address: Address) -> None:
        self._board, self._core, self._address = board, core, address

    def elaborate(self, platform: Platform) -> Module:
        m = Module()
        board = self._board
        m.domains += [ClockDomain("sync"), ClockDomain("core", reset_less=True)]
        m.submodules.clocks = Clocks(board.clock_hz)
        m.submodules.bridge = bridge = board.bridge(self._address)
        if isinstance(bridge, SerialBridge if board.transport == "udp" else EthernetBridge):
            kind = type(bridge).__name__
            raise InputError(f"{board.name}: transport {board.transport!r} does not suit {kind}")
        m.submodules.link = link = LinkedCore(
            self._core, clock_hz=board.clock_hz, address_bits=len(bridge.packets.sender)
        )
        wiring.connect(m, bridge.packets, link.packets)
        m.submodules.other_pins = board.other_pins(platform)

        heartbeat = Signal(range(board.clock_hz))
        core_busy, busy = Signal(), Signal()
        m.d.core += [heartbeat.eq(heartbeat + 1), core_busy.eq(self._core.busy)]
        m.submodules.busy = FFSynchronizer(core_busy, busy)
        afterglow = Signal(range(LINK_HZ // 20))  # long enough to be seen
        with m.If(busy):
            m.d.sync += afterglow.eq(-1)
        with m.Elif(afterglow != 0):
            m.d.sync += afterglow.eq(afterglow - 1)
        states = Cat(heartbeat[-1], bridge.carrier, link.open, afterglow != 0)
        for number, port in enumerate(board.leds(platform)[: len(states)]):
            m.submodules[f"led{number}"] = led = io.Buffer("o", port)
            m.d.comb += led.o.eq(states[number])
        return m


def design_files(
    board: Board, core: wiring.Component, address: Address, *, verilog: bool = False
) -> dict[str, str]:
    """The module `board` and any that it uses, by file name: RTLIL and constraints, or Verilog."""
    # Without source locations, the netlist does not depend on where the package is installed.
    try:
        plan = board.platform().prepare(
            Top(board, core, address), name="board", emit_src=False, debug_verilog=verilog
        )
    except ResourceError as error:
        raise InputError(f"the platform of {board.name}: {error}") from None
    wanted = ("liteeth.v", *(["board.debug.v"] if verilog else ["board.il", "board.lpf"]))
    files = {name: str(text) for name, text in plan.files.items() if name in wanted}
    if verilog:
        files["board.debug.v"] = with_initial_constants(files["board.debug.v"])
    return files
