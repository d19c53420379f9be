"""The accelerator's Verilog under Verilator, behind a link that never stalls."""

import itertools
import math
from collections import deque
from collections.abc import Callable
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


def split_replies(payloads: ArrayLike) -> tuple[list[bytes], NDArray[np.uint64]]:
    """Cut `Reply` payloads into the bytes of whole replies, and the payloads that are left."""
    values = np.asarray(payloads, np.uint64)
    *replies, rest = np.split(values, np.flatnonzero(values >> 32) + 1)
    return [reply.astype("<u4").tobytes() for reply in replies], rest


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

    With `waveform`, closing the pipe writes that FST file. With `cycle_limit`, a call that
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
        self._owed: deque[list[bytes]] = deque()  # where each reply that is due will go
        self._partial = np.empty(0, np.uint64)
        self.tail_cycles = 0  # since the last command word was taken

    def take_profile(self) -> NDArray[np.int64]:
        """Cycles by engine, task and `EngineState`, of the regions since the last call."""
        profile, self._profile = self._profile, np.zeros_like(self._profile)
        return profile[: self._engines]

    def exchange(self, commands: bytes, replies: int) -> list[bytes]:
        return self.submit(commands, replies)()

    def submit(self, commands: bytes, replies: int) -> Callable[[], list[bytes]]:
        """Simulate until the last word is taken. The function goes on until the replies are whole.

        No time passes between calls, as with a host that takes none.
        """
        due: list[bytes] = []
        self._owed += [due] * replies
        self._advance(np.frombuffer(commands, "<u4"), 0)

        def collect() -> list[bytes]:
            if len(due) < replies:
                last = max(place for place, each in enumerate(self._owed) if each is due)
                self._advance(np.empty(0, np.uint32), last + 1)
            return due

        return collect

    def _advance(self, words: NDArray[np.uint32], replies: int) -> None:
        """Until all the words are taken and that many more replies have ended."""
        progress = np.array([0, replies, 0, self.tail_cycles], np.int64)
        try:
            for cycles in itertools.count(_SLICE, _SLICE):
                buffer = np.empty(_SLICE, np.uint64)
                count = self._simulation.call(
                    "advance", words, words.size, buffer, _SLICE, progress, self._profile
                )
                self._deliver(buffer[:count])
                sent, replies_left, quiet_cycles, self.tail_cycles = progress.tolist()
                if sent == words.size and replies_left <= 0:
                    return
                if quiet_cycles > QUIET_LIMIT or cycles > self._cycle_limit:
                    raise RuntimeError(
                        f"the simulated accelerator is stuck: in {cycles:,} cycles it took "
                        f"{sent} of {words.size} words, and {len(self._owed)} replies are missing"
                    )
        except BaseException:
            self.close()  # or the rest of a command that was cut short would swallow the next
            raise

    def _deliver(self, payloads: NDArray[np.uint64]) -> None:
        replies, self._partial = split_replies(np.concatenate([self._partial, payloads]))
        if len(replies) + bool(self._partial.size) > len(self._owed):
            raise RuntimeError("the accelerator sent more replies than were due")
        for reply in replies:
            self._owed.popleft().append(reply)

    def close(self) -> None:
        self._simulation.close()
