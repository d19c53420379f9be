"""The host alone: from DSEC's files to masks on disk, with a device that answers at once."""

import multiprocessing
import resource
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.model import Model
from segsnn.sw.bench.footage import dsec_source, write_dsec
from segsnn.sw.bench.report import Row, Table
from segsnn.sw.bench.setup import Setup
from segsnn.sw.device.interface import Image, RegionResult
from segsnn.sw.device.reference import GoldenDevice
from segsnn.sw.gating.options import GATE_OFF, Gating
from segsnn.sw.output.run_folder import RunFolder
from segsnn.sw.pipeline import Segmenter
from segsnn.sw.readers.recording import open_recordings

EVENTS = 700_000  # a frame
LONGER = 10  # times the frames, with as many times fewer events so that the file is no larger


class _InstantDevice(GoldenDevice):
    """The golden gate with no network behind it: every region gets a part of one mask."""

    def __init__(self, mask: NDArray[np.uint8], model: Model) -> None:
        self._mask = mask
        self._counters = {layer.name: 1 for layer in model.layers}

    def segment(self, regions: Sequence[Image], *, scores: bool = False) -> list[RegionResult]:
        masks = (self._mask[tuple(map(slice, np.shape(region)[:2]))] for region in regions)
        return [RegionResult(mask, self._counters, self._counters, None) for mask in masks]


def _run(sequence: Path, model_file: Path, mask: NDArray[np.uint8], gating: Gating) -> Row:
    segmenter = Segmenter(partial(_InstantDevice, mask), model=model_file)
    wall, cpu = time.perf_counter(), time.process_time()
    (recording,) = open_recordings(sequence, events="own" if gating.needs_events else None)
    folder = RunFolder(sequence.with_name("out"), recording.names)
    for frame, result in segmenter.run(recording, gating):
        folder.add(frame, result, segmenter.model, {})
    folder.finish({})
    return {
        "frames_per_s": folder.frames / (time.perf_counter() - wall),
        "CPU_ms": 1e3 * (time.process_time() - cpu) / folder.frames,
        "peak_MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 // 10**6,
    }


def host(setup: Setup) -> list[Table]:
    source, short = dsec_source(setup), setup.host_frames
    mask = Segmenter(model=setup.model).push(source.read_frame(source.frames[0])).mask
    rows: list[Row] = []
    for gating, frames, events in (
        (GATE_OFF, short, 0),
        (Gating(), short, EVENTS),
        (Gating(), short, EVENTS // LONGER),
        (Gating(), short * LONGER, EVENTS // LONGER),
    ):
        # A child of the small fork server inherits no peak memory from this process.
        fresh = ProcessPoolExecutor(1, multiprocessing.get_context("forkserver"))
        with TemporaryDirectory(dir=setup.scratch) as scratch, fresh:
            write_dsec(sequence := Path(scratch, "long"), source, frames, events)
            figures = fresh.submit(_run, sequence, setup.model_file, mask, gating).result()
        rows.append(
            {"source": source.name, "gate": gating.policy, "frames": frames}
            | {"events_a_frame": events, **figures}
        )
    caption = (
        "From PNG frames that need warping, and random events in DSEC's format, to masks on disk. "
        "The device gates as the golden model does, and segments at once. With the gate off no "
        "events are read. CPU time is a frame's, over all threads."
    )
    return [Table("host", "timed", caption, rows)]
