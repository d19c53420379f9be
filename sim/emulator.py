"""A board's whole top level under Verilator, behind a UDP socket or a pseudo-terminal."""

import contextlib
import os
import re
import select
import socket
import threading
import tty
from collections.abc import Callable, Iterator
from importlib import metadata
from ipaddress import IPv4Address
from pathlib import Path

import numpy as np
from amaranth.lib import wiring

from segsnn.boards.cache import cached, gateware_key
from segsnn.boards.catalog import BOARDS
from segsnn.boards.clocks import LINK_HZ
from segsnn.boards.ethernet import Address
from segsnn.boards.top import Board, design_files
from segsnn.hw.accelerator import Accelerator
from segsnn.hw.link.packets import UDP_PORT
from segsnn.sim.netlist import NETLIST_TUNING, netlist_files
from segsnn.sim.verilator import Simulation, own_files
from segsnn.sim.wires import Peer, Rgmii, Samples, Uart, arp_request, udp_frame, udp_payload

_QUIET_STEPS = 20  # after which time stands still, since a waiting host keeps asking


def _accelerator_board(board: Board, address: Address) -> dict[str, str]:
    """A supported board follows from the package's sources, so its Verilog can be cached."""

    def convert(folder: Path) -> None:
        core = Accelerator(board.core)
        for name, text in design_files(board, core, address, verilog=True).items():
            (folder / name).write_text(text)

    libraries = map(metadata.version, ("amaranth-boards", "liteeth", "litex", "migen"))
    key = [board.name, *libraries, gateware_key("segsnn.hw", "segsnn.boards")]
    files = sorted(cached("verilog", key, convert).glob("*.v"))
    return {file.name: file.read_text() for file in files}


class EmulatedBoard:
    """`board` with the accelerator or another `core` in it, ready, and driven only at its pins.

    With `netlist`, what runs is Yosys's netlist of LUTs and flip-flops in place of the RTL.
    """

    def __init__(
        self, board: Board, core: wiring.Component | None = None, *, netlist: bool = False
    ) -> None:
        address = Address()
        self.wire = Rgmii() if board.transport == "udp" else Uart()
        self.seconds = 0.0  # simulated, since it was ready
        self.led_pins = 0  # their levels, the first LED's in bit 0
        if netlist:
            sources = netlist_files(board, core or Accelerator(board.core), address)
        elif core or board not in BOARDS.values():
            sources = design_files(board, core or Accelerator(board.core), address, verilog=True)
        else:
            sources = _accelerator_board(board, address)
        pins = set(re.findall(r"output (\w+)__io;", "".join(sources.values())))
        pins = {pin for pin in pins if pin not in self.wire.ports}
        self._side_pins = sorted(pins, key=lambda pin: ("led_" not in pin, pin))[:8]
        ports = [f".{pin}__io(outputs[{8 + n}])" for n, pin in enumerate(self._side_pins)]
        sources["top.v"] = f"""
            module top(input link_clock, core_clock, locked, input [7:0] inputs,
                       output [15:0] outputs);
              board board({", ".join([self.wire.ports, *ports])});
            endmodule"""
        sources |= own_files("cells.v")
        tuning = NETLIST_TUNING if netlist else ()
        self._simulation = Simulation(sources, "emulator.cpp", *tuning)
        edges_hz = [self.wire.sample_hz, 2 * LINK_HZ, 2 * board.clock_hz / self.wire.core_slowdown]
        self._clocks = np.array([[round(1e12 / hz)] * 2 for hz in edges_hz], np.int64)
        self.reset()
        if isinstance(self.wire, Rgmii):
            self._peer = (str(address.ip), UDP_PORT)
            (reply,) = self.play(self.wire.encode(arp_request("127.0.0.1", address.ip)), idle=4)
            self._mac = reply[22:28]

    def reset(self) -> None:
        """Make the PLL lose its lock, and wait until the board is up again."""
        self._run(self.wire.idle, self._clocks, locked=False)
        # Only the link's clock matters to the PHY's long reset, so the others crawl.
        crawling = self._clocks * np.array([[100], [1], [1000]])
        self.reset_seconds = 0.0
        while not self._run(self.wire.idle[:100], crawling)[-1] & self.wire.RUNNING:
            self.reset_seconds += 100 * crawling[0, 0] / 1e12
            if self.reset_seconds > 0.1:
                raise RuntimeError("the emulated board does not leave reset")
        self._run(np.tile(self.wire.idle, 2), self._clocks)
        self.wire.partial = self.wire.idle[:0]

    def play(self, samples: Samples | None = None, *, idle: int = 0) -> list[bytes]:
        """Drive the pins, then rest them `idle` times. Returns the frames or bytes sent back."""
        parts = [self.wire.idle] * idle
        samples = np.concatenate(parts if samples is None else [samples, *parts])
        self.seconds += len(samples) / self.wire.sample_hz
        return self.wire.decode(self._run(samples, self._clocks))

    def watch(self, seconds: float, every: float) -> dict[str, Samples]:
        """The levels of the output pins beside the wire, by name, while only the link runs."""
        clocks = self._clocks * np.array([[1], [1], [1000]])
        clocks[0] = round(every * 1e12)
        outputs = self._outputs(np.resize(self.wire.idle, round(seconds / every)), clocks, True)
        levels = (outputs >> 8).astype(np.uint8)
        return {pin: levels >> n & 1 for n, pin in enumerate(self._side_pins)}

    def datagram(self, source: Peer, payload: bytes) -> bytes:
        """The Ethernet frame that brings `payload` to the board."""
        return udp_frame(source, self._mac, self._peer, payload)

    def _run(self, samples: Samples, clocks: np.ndarray, *, locked: bool = True) -> Samples:
        return self._outputs(samples, clocks, locked).astype(np.uint8)

    def _outputs(self, samples: Samples, clocks: np.ndarray, locked: bool) -> np.ndarray:
        outputs = np.empty(len(samples), np.uint16)
        self._simulation.call("play", clocks, locked, samples, outputs, len(samples))
        self.led_pins = int(outputs[-1] >> 8)
        return outputs


class Server:
    """Relays between a board and the host at `url`. `udp` is a loopback address to listen on."""

    def __init__(self, udp: Peer | None) -> None:
        self._resources = contextlib.ExitStack()
        self._socket = None
        if udp:
            self._socket = self._resources.enter_context(socket.socket(type=socket.SOCK_DGRAM))
            self._socket.bind(udp)
            self._descriptor = self._socket.fileno()
            self.url = "udp://{}:{}".format(*self._socket.getsockname())
        else:
            self._descriptor, terminal = os.openpty()  # `terminal` stays open from host to host
            for descriptor in (self._descriptor, terminal):
                self._resources.callback(os.close, descriptor)
            tty.setraw(terminal)
            os.set_blocking(self._descriptor, False)
            self.url = f"serial://{os.ttyname(terminal)}"

    def serve(self, board: EmulatedBoard, stopped: Callable[[], bool] = lambda: False) -> None:
        quiet = 0
        with self._resources:
            while not stopped():
                if select.select([self._descriptor], [], [], 0.1 * (quiet > _QUIET_STEPS))[0]:
                    sent, quiet = board.play(board.wire.encode(self._read(board))), 0
                elif quiet <= _QUIET_STEPS:
                    sent = board.play(idle=1)
                    quiet = 0 if sent or len(board.wire.partial) else quiet + 1
                else:
                    continue
                for octets in sent:
                    self._write(octets)

    def _read(self, board: EmulatedBoard) -> bytes:
        if not self._socket:
            return os.read(self._descriptor, 256)
        payload, source = self._socket.recvfrom(2**16)
        return board.datagram(source, payload)

    def _write(self, octets: bytes) -> None:
        if not self._socket:
            with contextlib.suppress(BlockingIOError):  # nobody reads, so the bytes are lost
                os.write(self._descriptor, octets)
        elif (found := udp_payload(octets)) and IPv4Address(found[1][0]).is_loopback:
            self._socket.sendto(found[2], found[1])


@contextlib.contextmanager
def serving(board: EmulatedBoard) -> Iterator[str]:
    """Serve from a thread, on a free loopback port or a pseudo-terminal. Yields the URL."""
    server = Server(("127.0.0.1", 0) if isinstance(board.wire, Rgmii) else None)
    stop = threading.Event()
    thread = threading.Thread(target=server.serve, args=[board, stop.is_set], daemon=True)
    thread.start()
    try:
        yield server.url
    finally:
        stop.set()
        thread.join()
