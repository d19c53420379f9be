"""The core under Verilator, behind a link that never stalls."""

import time
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from segsnn.hw.core.messages import EngineState
from segsnn.hw.limits import KERNEL
from segsnn.sw.bench.report import Row, Table
from segsnn.sw.bench.setup import Setup
from segsnn.sw.compiler import Program
from segsnn.sw.frames import NO_EVENTS, Frame
from segsnn.sw.gating.options import GATE_OFF, Gating
from segsnn.sw.models import model_path
from segsnn.sw.output.markdown import text
from segsnn.sw.pipeline import Segmenter

GATED_LENGTH = 3  # times `count`, as most gated frames cost little and the first costs most
_WORKING = (EngineState.SPIKES, EngineState.SILENT, EngineState.STALLED)


@dataclass
class _Pass:
    """Lists have an entry for each frame."""

    clock_hz: int
    peak: int  # synaptic operations a cycle
    cycles: list[int]
    spikes: list[int]
    tail: int  # cycles after the last frame's last pixel
    synaptic_ops: int
    seconds: float
    profile: NDArray[np.int64]  # [engine, task, state]


def _simulate(
    setup: Setup, frames: Iterable[Frame], gating: Gating = GATE_OFF, *, alone: bool = False
) -> _Pass:
    """Frames overlap in the core as those of `segsnn run` do, unless each is to run `alone`."""
    limits, frames = setup.cores[setup.core], list(frames)
    peak = limits.engines * KERNEL * KERNEL * limits.lanes
    with closing(setup.simulator(setup.core)) as pipe:
        segmenter = Segmenter(pipe, model=setup.model, gating=gating)
        began = time.perf_counter()
        results = (
            [segmenter.push_frame(frame) for frame in frames]
            if alone
            else [result for _, result in segmenter.run(frames)]
        )
        return _Pass(
            clock_hz=pipe.clock_hz,
            peak=peak,
            cycles=[result.cycles or 0 for result in results],
            spikes=[sum(result.spikes.values()) for result in results],
            tail=int(pipe.tail_cycles),
            synaptic_ops=sum(sum(result.synaptic_ops.values()) for result in results),
            seconds=time.perf_counter() - began,
            profile=pipe.take_profile(),
        )


@lru_cache(1)
def _ungated(setup: Setup) -> list[_Pass]:
    return [_simulate(setup, setup.spread(recording)) for recording in setup.inputs]


def _speed(found: _Pass) -> Row:
    frames, cycles = len(found.cycles), sum(found.cycles)
    return {
        "frames": frames,
        "cycles_a_frame": round(cycles / frames),
        "frames_per_s": found.clock_hz * frames / cycles,
        "slowest_frames_per_s": found.clock_hz / max(found.cycles),
        "G_synaptic_ops_per_s": found.synaptic_ops * found.clock_hz / cycles / 1e9,
        "peak_percent": 100 * found.synaptic_ops / (found.peak * cycles),
    }


def core(setup: Setup) -> list[Table]:
    passes = _ungated(setup)
    rows = [
        {"input": each.name, **_speed(found), "tail_ms": 1e3 * found.tail / found.clock_hz}
        for each, found in zip(setup.inputs, passes, strict=True)
    ]
    caption = (
        f"The `{setup.core}` core at {passes[0].clock_hz / 1e6:g} MHz, with the gate off. The peak "
        f"is {passes[0].peak:,} synaptic operations a cycle. The tail is the last frame's, from "
        "last pixel in to last word out."
    )
    return [Table("core", "simulated", caption, rows)]


def sizes(setup: Setup) -> list[Table]:
    frames = setup.spread(setup.input_with(setup.count))
    rows: list[Row] = []
    for name, limits in setup.cores.items():
        for model in setup.models_that_fit(limits):
            one = replace(setup, core=name, models=[model])
            found, alone = _simulate(one, frames), _simulate(one, islice(frames, 1))
            size: Row = {"core": name, "MHz": found.clock_hz / 1e6}
            size |= {"model": model_path(model).stem}
            rows.append(size | _speed(found) | {"first_frame_alone_cycles": alone.cycles[0]})
    caption = f"Each core with each model that fits it, on frames of {text(frames.name)}, gate off."
    return [Table("sizes", "simulated", caption, rows)]


def gates(setup: Setup) -> list[Table]:
    rows: list[Row] = []
    for recording in setup.inputs:
        start = replace(recording, indices=recording.indices[: GATED_LENGTH * setup.count])
        for gating in (Gating(policy="paper"), Gating()):
            speed = _speed(_simulate(setup, start, gating))
            rows.append(
                {"input": start.name, "gate": gating.policy, "events": start.events} | speed
            )
    caption = "Each input's first frames, with each gate's defaults. The first is segmented whole."
    return [Table("gates", "simulated", caption, rows)]


def engines(setup: Setup) -> list[Table]:
    passes = _ungated(setup)
    profile = np.sum([each.profile for each in passes], 0) / sum(len(p.cycles) for p in passes)
    tasks = Program(setup.model, setup.cores[setup.core]).tasks
    layers: list[Row] = []
    for layer in setup.model.layers[1:]:
        cycles = profile[:, [task.number for task in tasks if task.layer is layer]].sum(1)
        layers.append(
            {"layer": layer.name}
            | {state.name.lower(): round(cycles[:, state].sum()) for state in _WORKING}
            | {f"on_engine_{number}": round(total) for number, total in enumerate(cycles.sum(1))}
        )
    by_engine: list[Row] = [
        {"engine": number}
        | {state.name.lower(): round(cycles[state]) for state in (*_WORKING, EngineState.IDLE)}
        for number, cycles in enumerate(profile.sum(1))
    ]
    caption = "Mean cycles a frame, over the frames of `core`. Busy is spikes plus silent."
    return [
        Table("engines", "simulated", caption, by_engine),
        Table("layers", "simulated", "The same, by layer. Idle cycles belong to none.", layers),
    ]


def spikes(setup: Setup) -> list[Table]:
    (street,) = (frame.pixels for frame in replace(setup.drive, indices=range(1)))
    noise = np.random.default_rng(0).integers(256, size=street.shape)
    steps = np.linspace(0, 1, -(-setup.count // 2) + 1).tolist()
    blends = [("black to street", share, share * street) for share in steps]
    blends += [("street to noise", s, (1 - s) * street + s * noise) for s in steps]
    frames = (Frame("", pixels.round().astype(np.uint8), NO_EVENTS) for *_, pixels in blends)
    found = _simulate(setup, frames, alone=True)
    rows: list[Row] = [
        {"blend": blend, "share": share, "spikes": fired, "cycles": cycles}
        | {"frames_per_s": found.clock_hz / cycles}
        for (blend, share, _), fired, cycles in zip(blends, found.spikes, found.cycles, strict=True)
    ]
    caption = "Blends of a black frame, the demo's street and uniform noise, whatever the inputs."
    return [Table("spikes", "simulated", caption, rows)]


def sim(setup: Setup) -> list[Table]:
    cycles = [cycles for found in _ungated(setup) for cycles in found.cycles]
    seconds = sum(found.seconds for found in _ungated(setup))
    row: Row = {
        "frames": len(cycles),
        "seconds_a_frame": seconds / len(cycles),
        "cycles_per_s": round(sum(cycles) / seconds),
    }
    return [Table("sim", "timed", "`--device sim`, on the frames of `core`.", [row])]
