"""The accelerator's Verilog under Verilator, behind a link that never stalls."""

import math
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from segsnn.boards.cache import cached, gateware_key
from segsnn.boards.clocks import CORE_CLOCK_HZ
from segsnn.hw.core.messages import EngineState
from segsnn.hw.lib.parts import RESET_CYCLES
from segsnn.hw.limits import CORES, DEFAULT_CORE, MAX_ENGINES, MAX_TASKS, Limits
from segsnn.sim.verilator import Simulation, to_verilog
from segsnn.sim.waveform import TracedSimulation, check_waveform

QUIET_LIMIT = 2_000_000  # cycles with no word moved; a whole frame takes fewer
_SLICE = 20_000  # cycles between Python's chances to handle Ctrl-C


def split_replies(payloads: ArrayLike, expected: int) -> list[bytes]:
    """Cut `Reply` payloads into the bytes of exactly `expected` replies."""
    values = np.asarray(payloads, np.uint64)
    *replies, rest = np.split(values.astype("<u4"), np.flatnonzero(values >> 32) + 1)
    if len(replies) != expected or rest.size:
        raise RuntimeError(f"the accelerator sent more than the {expected} replies that were due")
    return [reply.tobytes() for reply in replies]


def accelerator_verilog(limits: Limits) -> str:
    def convert(folder: Path) -> None:
        from segsnn.hw.accelerator import Accelerator

        (folder / "top.v").write_text(to_verilog(Accelerator(limits)))

    return (cached("verilog", [limits, gateware_key("segsnn.hw")], convert) / "top.v").read_text()


def clock_of(limits: Limits) -> int:
    """The clock of the named size that has as many engines."""
    alike = (name for name, core in CORES.items() if core.engines == limits.engines)
    return CORE_CLOCK_HZ[next(alike)]


class SimulatedPipe:
    """A pipe to `Accelerator(limits)`, or to the given Verilog with the same ports.

    With `waveform`, closing the pipe writes that FST file. With `cycle_limit`, an exchange that
    takes longer fails.
    """

    def __init__(
        self,
        limits: Limits = CORES[DEFAULT_CORE],
        *,
        cycle_limit: float = math.inf,
        verilog: str | None = None,
        waveform: str | Path | None = None,
    ) -> None:
        self.clock_hz, self._cycle_limit = clock_of(limits), cycle_limit
        path = None if waveform is None else check_waveform(waveform)
        sources = {"top.v": verilog or accelerator_verilog(limits)}
        self._simulation = (
            TracedSimulation(sources, "pipe.cpp", path, self.clock_hz)
            if path
            else Simulation(sources, "pipe.cpp")
        )
        self._simulation.call("reset", RESET_CYCLES)
        self._engines = limits.engines
        self._profile = np.zeros((MAX_ENGINES, MAX_TASKS, len(EngineState)), np.int64)
        self.tail_cycles = 0  # from the last exchange's last command word to its last reply word

    def take_profile(self) -> NDArray[np.int64]:
        """Cycles by engine, task and `EngineState`, of the regions since the last call."""
        profile, self._profile = self._profile, np.zeros_like(self._profile)
        return profile[: self._engines]

    def exchange(self, commands: bytes, replies: int) -> list[bytes]:
        try:
            return self._exchange(np.frombuffer(commands, "<u4"), replies)
        except BaseException:
            self.close()  # or the rest of a command that was cut short would swallow the next
            raise

    def _exchange(self, words: NDArray[np.uint32], replies: int) -> list[bytes]:
        progress = np.array([0, replies, 0, 0], np.int64)
        payloads = []
        while True:
            buffer = np.empty(_SLICE, np.uint64)
            count = self._simulation.call(
                "advance", words, words.size, buffer, _SLICE, progress, self._profile
            )
            payloads.append(buffer[:count].copy())
            sent, replies_left, quiet_cycles, self.tail_cycles = progress.tolist()
            if sent == words.size and replies_left <= 0:
                return split_replies(np.concatenate(payloads), replies)
            if quiet_cycles > QUIET_LIMIT or len(payloads) * _SLICE > self._cycle_limit:
                raise RuntimeError(
                    f"the simulated accelerator is stuck: in {len(payloads) * _SLICE:,} cycles "
                    f"it took {sent} of {words.size} words, "
                    f"and {replies_left} replies are missing"
                )

    def close(self) -> None:
        self._simulation.close()
