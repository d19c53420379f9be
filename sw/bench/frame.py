"""The whole time of a frame, from the host's memory to its mask there, on each device."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import cycle

import numpy as np

from segsnn.golden.model import Model
from segsnn.hw.link.packets import BAUD
from segsnn.sw.bench.cable import Cable
from segsnn.sw.bench.core import GATED_LENGTH
from segsnn.sw.bench.report import Row, Table
from segsnn.sw.bench.setup import Setup
from segsnn.sw.bench.timing import Timing, time_frames
from segsnn.sw.device.driver import identify
from segsnn.sw.device.pipe import Pipe
from segsnn.sw.frames import Frame
from segsnn.sw.gating.options import GATE_OFF, Gating
from segsnn.sw.link import Session, connect
from segsnn.sw.pipeline import Segmenter

_REPLAYS = 5
_SERIAL_BYTES_A_SECOND = BAUD / 10


class _Recorder:
    """A pipe that remembers the replies of another, and can then give them again at once."""

    def __init__(self, pipe: Pipe) -> None:
        self._pipe, self.clock_hz, self.close = pipe, pipe.clock_hz, pipe.close
        self._replies: list[list[bytes]] = []
        self._replay: Iterator[list[bytes]] | None = None
        self.sent_bytes = 0

    def exchange(self, commands: bytes, replies: int) -> list[bytes]:
        if self._replay:
            return next(self._replay) if replies else []
        self.sent_bytes += len(commands)
        answers = self._pipe.exchange(commands, replies)
        self._replies += [answers] if replies else []
        return answers

    def record(self) -> None:
        self._replies, self._replay, self.sent_bytes = [], None, 0

    def replay(self) -> None:
        self._replay = cycle(self._replies)


def _runs(setup: Setup) -> list[tuple[Gating, list[Frame]]]:
    frames = setup.clip(GATED_LENGTH * setup.count)
    return [(GATE_OFF, frames[: setup.count]), (Gating(), frames)]


def _calls(gating: Gating) -> dict[str, bool]:
    """Whether each overlaps frames. `segsnn run` does."""
    return {"submit": True, "push": False} if gating == GATE_OFF else {"submit": True}


def _on_host(setup: Setup) -> Iterator[Row]:
    for gating, frames in _runs(setup):
        segmenter = Segmenter(model=setup.model, gating=gating)
        time_frames(segmenter, frames[:2])
        labels: Row = {"device": "golden", "core": None, "model": setup.model_name}
        yield labels | {"gate": gating.policy} | time_frames(segmenter, frames).figures_with_cpu()


def _on_real_board(setup: Setup, url: str) -> Iterator[Row]:
    with closing(connect(url)) as pipe:
        name, model = setup.model_for(identify(pipe))
        for gating, frames in _runs(setup):
            segmenter = Segmenter(pipe, model=model, gating=gating, pixels="compact")
            time_frames(segmenter, frames[:2])
            for calls, overlap in _calls(gating).items():
                timing = time_frames(segmenter, frames, overlap=overlap)
                labels: Row = {"device": url, "core": None, "model": name, "gate": gating.policy}
                yield labels | timing.figures_with_cpu() | {"calls": calls}


def _in_simulator(
    setup: Setup, core: str, model: Model, gating: Gating, frames: Sequence[Frame]
) -> tuple[Timing, list[float], int]:
    """Also the host's CPU seconds for each frame, with warm caches, and the bytes sent."""
    with closing(_Recorder(setup.simulator(core))) as pipe:
        segmenter = Segmenter(pipe, model=model, gating=gating, pixels="compact")
        pipe.record()
        timing = time_frames(segmenter, frames)
        pipe.replay()
        replays = [time_frames(segmenter, frames, clock=time.process_time) for _ in range(_REPLAYS)]
    host_seconds = np.median([each.latencies for each in replays], axis=0).tolist()
    return timing, host_seconds, pipe.sent_bytes


def _charge(cable: Cable, seconds: Sequence[float], busy: Sequence[bool], index: int) -> None:
    cable.work(seconds[index], board_is_idle=not busy[index])


def _on_core(setup: Setup, core: str, simulated: list[Row], timed: list[Row]) -> None:
    (name, model), (board, cable) = setup.model_for(setup.cores[core]), setup.cable(core)
    with closing(Session(cable, clock=cable.clock)) as pipe:
        for gating, frames in _runs(setup):
            labels: Row = {"core": core, "model": name, "gate": gating.policy}
            reference, host, sent_bytes = _in_simulator(setup, core, model, gating, frames)
            timed.append({"device": "sim", **labels, **reference.figures_with_cpu()})
            host_ms: Row = {"host_CPU_ms": 1e3 * sum(host) / len(host)}

            segmenter = Segmenter(pipe, model=model, gating=gating, pixels="compact")
            if gating == GATE_OFF:  # so that the link knows the core's pace
                time_frames(segmenter, frames[:1])
            for calls, overlap in _calls(gating).items():
                some = frames if overlap else frames[:2]
                busy = [False, *(overlap and last for last in reference.segmented)]
                work = partial(_charge, cable, host, busy)
                timing = time_frames(segmenter, some, overlap=overlap, clock=cable.clock, work=work)
                if timing.checksums != reference.checksums[: len(some)]:
                    raise RuntimeError(f"the masks of {board} are not the simulator's")
                simulated.append(
                    {"device": board, **labels, "calls": calls, **timing.figures(), **host_ms}
                )
            if core == "full":
                seconds = sum(host) + sent_bytes / _SERIAL_BYTES_A_SECOND
                serial = reference._replace(seconds=seconds, latencies=[seconds / len(frames)])
                device: Row = {"device": "serial, calculated"}
                simulated.append(device | labels | {"calls": "push"} | serial.figures() | host_ms)


def frame(setup: Setup) -> list[Table]:
    simulated: list[Row] = []
    timed = list(_on_host(setup))
    if setup.device:
        timed += _on_real_board(setup, setup.device)
    else:
        for core in setup.cores:
            if setup.models_that_fit(setup.cores[core]):
                _on_core(setup, core, simulated, timed)
    what = "From a frame in the host's memory to its mask there."
    at_pins = (
        f"{what} Pixels are compact, and each board is simulated at its Ethernet pins. The host "
        f"reacts in {1e6 * setup.reaction:g} µs, and is away for the CPU time that the gate, the "
        "encoder and the decoder take on this machine."
    )
    tables = [Table("frame", "simulated", at_pins, simulated), Table("frame", "timed", what, timed)]
    return [table for table in tables if table.rows]
