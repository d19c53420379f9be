"""The accelerator's Verilog under Verilator, behind a link that never stalls."""

import ctypes
import weakref
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from segsnn.boards.cache import cached, gateware_key
from segsnn.boards.ecpix5 import CLOCK_HZ
from segsnn.hw.limits import Limits
from segsnn.sim.verilator import SHARED_LIBRARY, compile_simulator, to_verilog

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


class _Progress(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int64) for name in ("sent", "replies_left", "quiet_cycles")]


class SimulatedPipe:
    """A pipe to `Accelerator(limits)`, or to the given Verilog with the same ports."""

    clock_hz = CLOCK_HZ

    def __init__(self, limits: Limits = Limits(), *, verilog: str | None = None) -> None:  # noqa: B008
        sources = {
            "top.v": verilog or accelerator_verilog(limits),
            "pipe.cpp": Path(__file__).with_suffix(".cpp").read_text(),
        }
        library = ctypes.CDLL(str(compile_simulator(sources, SHARED_LIBRARY, "-O1")))
        pointer, count = ctypes.c_void_p, ctypes.c_int64
        library.create.restype = pointer
        self._advance = library.advance
        self._advance.argtypes = [pointer, pointer, count, pointer, count, pointer]
        self._simulation = pointer(library.create())
        self._destroy = weakref.finalize(self, library.destroy, self._simulation)

    def exchange(self, commands: bytes, replies: int) -> list[bytes]:
        if not self._destroy.alive:
            raise RuntimeError("the simulator is closed")
        words = np.frombuffer(commands, "<u4")
        progress = _Progress(replies_left=replies)
        payloads = [np.empty(0, np.uint64)]
        buffer = np.empty(_SLICE, np.uint64)
        while progress.sent < words.size or progress.replies_left > 0:
            if progress.quiet_cycles > QUIET_LIMIT:
                raise RuntimeError(
                    f"the simulated accelerator is stuck: it took {progress.sent} of "
                    f"{words.size} words, and {progress.replies_left} replies are missing"
                )
            received = self._advance(
                self._simulation,
                *(words.ctypes.data, words.size),
                *(buffer.ctypes.data, _SLICE),
                ctypes.byref(progress),
            )
            payloads.append(buffer[:received].copy())
        return split_replies(np.concatenate(payloads), replies)

    def close(self) -> None:
        self._destroy()
