"""A simulation that records its named signals in an FST file."""

import errno
import os
import shutil
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from segsnn.golden.atomic import atomic_write
from segsnn.sim.verilator import Simulation, own_files

MOST_CYCLES = 1_000_000  # loading a model, and three frames of the largest size
FREE_MEGABYTES = 500  # that many cycles of a drive take 320
_FLAGS = (
    *("--trace-fst", "--no-trace-top", "--timescale", "1ps/1ps", "--output-split-ctrace", "2000"),
    *("--trace-depth", "4", "--trace-max-width", "64"),  # down to the engines
)
# An FST header names its writer. Ours marks the only files that a new waveform may replace.
_WRITER_OFFSET, _WRITER = 74, b"segsnn waveform".ljust(128, b"\0")


def check_waveform(file: str | Path) -> Path:
    """The path, unless a waveform may not be written there."""
    path = Path(file)
    if path.suffix.lower() != ".fst":
        raise OSError(errno.EINVAL, "a waveform is FST, so its name must end in .fst", str(path))
    if os.path.lexists(path) and not (path.is_file() and _writer_of(path) == _WRITER):
        raise OSError(errno.EEXIST, "is not an earlier waveform: choose another name", str(path))
    return path.absolute()


def _writer_of(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(_WRITER_OFFSET)
        return file.read(len(_WRITER))


class TracedSimulation(Simulation):
    """Its harness must take two steps a cycle. An earlier waveform stays whole until `close`."""

    def __init__(self, verilog: Mapping[str, str], harness: str, path: Path, clock_hz: int) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Verilator would abort the process on a full disk.
        if shutil.disk_usage(path.parent).free < FREE_MEGABYTES * 10**6:
            raise OSError(errno.ENOSPC, f"a waveform needs {FREE_MEGABYTES} MB free", str(path))
        self._path = path
        super().__init__({**own_files("waveform.vlt"), **verilog}, harness, _FLAGS)
        self._writing = ExitStack()
        self._partial = self._writing.enter_context(atomic_write(path))
        name = np.frombuffer(os.fsencode(self._partial) + b"\0", np.uint8)
        self.call("start_waveform", name, 2 * MOST_CYCLES, round(1e12 / (2 * clock_hz)))

    def close(self) -> None:
        if not self._destroy.alive:
            return
        with self._writing:
            cut_short = self.call("end_waveform")
            super().close()
            with self._partial.open("r+b") as file:
                file.seek(_WRITER_OFFSET)
                file.write(_WRITER)
            check_waveform(self._path)
        if cut_short:
            print(f"{self._path} holds only the first {MOST_CYCLES:,} cycles", file=sys.stderr)
