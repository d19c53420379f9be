"""cocotb benches for Amaranth components: a runner, stream drivers and a pipe."""

import random
import re
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import cocotb
import numpy as np
from amaranth.lib import wiring
from cocotb.clock import Clock
from cocotb.queue import Queue
from cocotb.task import resume
from cocotb.triggers import ClockCycles, RisingEdge, with_timeout
from cocotb_tools import config
from cocotb_tools.runner import Verilator

from segsnn.boards.clocks import CORE_CLOCK_HZ
from segsnn.hw.lib.parts import RESET_CYCLES
from segsnn.hw.limits import DEFAULT_CORE
from segsnn.sim.pipe import split_replies
from segsnn.sim.verilator import compile_simulator, to_verilog

PERIOD_NS = 8


def run_cocotb(
    component: wiring.Component | str,
    test_module: str,
    *,
    top: str = "top",
    testcase: str | None = None,
    env: Mapping[str, str] | None = None,
    optimisation: str = "-O1",
) -> None:
    """Run a module's cocotb tests on a component, or on its Verilog. One must run; none may fail.

    `top` names that Verilog's top module. `testcase` names one test, with all of its parameters.
    `env` is added to the environment. `optimisation` is the C++ compiler's.
    """
    sources = {
        # Only the top module's signals are visible, which leaves Verilator free to optimise.
        "ports.vlt": f'`verilator_config\npublic_flat_rw -module "{top}" -var "*"\n',
        "top.v": component if isinstance(component, str) else to_verilog(component),
        "main.cpp": (config.share_dir / "lib/verilator/verilator.cpp").read_text(),
    }
    libraries = f"-Wl,-rpath,{config.libs_dir} -L{config.libs_dir} -lcocotbvpi_verilator"
    flags = ("--top-module", top, "--vpi", "--timescale", "1ns/1ps", "-LDFLAGS", libraries)
    simulator = compile_simulator(sources, flags, optimisation)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, top).symlink_to(simulator)
        results = Path(folder, "results.xml")
        try:
            Verilator().test(
                test_module,
                hdl_toplevel=top,
                hdl_toplevel_lang="verilog",
                test_filter=testcase and rf"\.{re.escape(testcase)}(/|$)",
                seed=0,
                extra_env=env or {},
                build_dir=folder,
                results_xml=str(results),
            )
        except (SystemExit, RuntimeError) as error:
            raise AssertionError(f"{test_module} failed: see cocotb's log") from error
        cases = ElementTree.parse(results).findall(".//testcase")
    outcomes = [{child.tag for child in case} for case in cases]
    if any(outcome & {"failure", "error"} for outcome in outcomes):
        raise AssertionError(f"{test_module} failed: see cocotb's log")
    if all("skipped" in outcome for outcome in outcomes):
        raise AssertionError(f"no test of {test_module} ran")


async def start(dut: Any) -> None:
    """Start the clock and hold the reset for as long as the core needs."""
    Clock(dut.clk, PERIOD_NS, "ns", impl="gpi").start(start_high=False)
    dut.rst.value = 1
    await ClockCycles(dut.clk, RESET_CYCLES)
    dut.rst.value = 0


class _Stream:
    def __init__(self, dut: Any, name: str, seed: int) -> None:
        self._edge = RisingEdge(dut.clk)
        self._name = name
        self._payload, self._valid, self._ready = (
            dut[f"{name}_{member}"] for member in ("payload", "valid", "ready")
        )
        self._random = random.Random(f"{name} {seed}").random


class StreamSource(_Stream):
    """Drives the input stream `name`, idling before a payload with the chance `gaps`."""

    def __init__(self, dut: Any, name: str, *, gaps: float = 0.0, seed: int = 0) -> None:
        super().__init__(dut, name, seed)
        self._gaps = gaps
        self._valid.value = 0

    async def send(self, payloads: Iterable[int]) -> None:
        for payload in payloads:
            while self._random() < self._gaps:
                self._valid.value = 0
                await self._edge
            self._valid.value = 1
            self._payload.value = int(payload)
            await self._edge
            while not self._ready.value:
                await self._edge
        self._valid.value = 0


class StreamSink(_Stream):
    """Drains the output stream `name` into `queue`, stalling a cycle with the chance `stalls`.

    The test fails if a payload changes or is withdrawn while it is stalled.
    """

    def __init__(self, dut: Any, name: str, *, stalls: float = 0.0, seed: int = 0) -> None:
        super().__init__(dut, name, seed)
        self.queue: Queue[int] = Queue()
        cocotb.start_soon(self._drain(stalls))

    async def receive(self, count: int) -> list[int]:
        return [await self.queue.get() for _ in range(count)]

    async def _drain(self, stalls: float) -> None:
        held = None
        while True:
            self._ready.value = ready = self._random() >= stalls
            await self._edge
            payload = int(self._payload.value) if self._valid.value else None
            if held is not None and payload != held:
                raise AssertionError(f"{self._name} changed from {held} to {payload} in a stall")
            held = None if ready else payload
            if ready and payload is not None:
                self.queue.put_nowait(payload)


class CocotbPipe:
    """A pipe to an accelerator under test, for blocking code run through `cocotb.task.bridge`.

    An exchange that takes more than `cycle_limit` cycles fails.
    """

    clock_hz = CORE_CLOCK_HZ[DEFAULT_CORE]

    def __init__(
        self, dut: Any, *, cycle_limit: int, gaps: float = 0.0, stalls: float = 0.0, seed: int = 0
    ) -> None:
        self._source = StreamSource(dut, "commands", gaps=gaps, seed=seed)
        self._sink = StreamSink(dut, "replies", stalls=stalls, seed=seed)
        self._limit_ns = cycle_limit * PERIOD_NS

    def exchange(self, commands: bytes, replies: int) -> list[bytes]:
        async def transfer() -> list[int]:
            await self._source.send(np.frombuffer(commands, "<u4").tolist())
            payloads, ended = [], 0
            while ended < replies:
                payloads.append(await self._sink.queue.get())
                ended += payloads[-1] >> 32
            return payloads

        whole, rest = split_replies(resume(with_timeout)(transfer(), self._limit_ns, "ns"))
        if len(whole) != replies or rest.size:
            raise RuntimeError(
                f"the accelerator sent more than the {replies} replies that were due"
            )
        return whole

    def close(self) -> None:
        """The simulation ends with the test."""
