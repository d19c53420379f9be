"""What describes a board, and the top level that all boards share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from amaranth import Cat, ClockDomain, Elaboratable, Module, Signal
from amaranth.build import Platform
from amaranth.lib import io, wiring
from amaranth.lib.cdc import FFSynchronizer

from segsnn.boards.clocks import LINK_HZ, Clocks
from segsnn.boards.ethernet import Address
from segsnn.hw.link.crossing import LinkedCore


@dataclass(frozen=True, kw_only=True)
class Board:
    name: str
    platform: Callable[[], Platform]
    clock_hz: int
    transport: Literal["udp", "serial"]
    bridge: Callable[[Address], wiring.Component]
    leds: Callable[[Platform], list[io.PortLike]]  # for clock, link, session and activity
    programmers: tuple[str, ...]  # openFPGALoader's names for its revisions, the default first
    timed_as: str | None = None  # a slower part with the same die, to place and route for
    seed: int = 1  # for placement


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
        m.submodules.link = link = LinkedCore(
            self._core, clock_hz=board.clock_hz, address_bits=len(bridge.packets.sender)
        )
        wiring.connect(m, bridge.packets, link.packets)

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
        for number, port in enumerate(board.leds(platform)):
            m.submodules[f"led{number}"] = led = io.Buffer("o", port)
            m.d.comb += led.o.eq(states[number])
        return m


def design_files(
    board: Board, core: wiring.Component, address: Address, *, verilog: bool = False
) -> dict[str, str]:
    """The module `board` and any that it uses, by file name: RTLIL and constraints, or Verilog."""
    # Without source locations, the netlist does not depend on where the package is installed.
    plan = board.platform().prepare(
        Top(board, core, address), name="board", emit_src=False, debug_verilog=verilog
    )
    wanted = ("liteeth.v", *(["board.debug.v"] if verilog else ["board.il", "board.lpf"]))
    return {name: str(text) for name, text in plan.files.items() if name in wanted}
