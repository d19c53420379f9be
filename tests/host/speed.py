"""Time the host alone: `python -m tests.host.speed SEQUENCE FRAMES EVENTS`.

It repeats the frames of a DSEC sequence, adds EVENTS random events a frame, and runs from those
files to masks on disk, with a device that answers at once and segments every region.
"""

import resource
import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import hdf5plugin
import numpy as np

from segsnn.golden.gate import Decision
from segsnn.sw.api import Gating, Segmenter, open_recordings
from segsnn.sw.device import RegionResult
from segsnn.sw.outputs import RunFolder
from segsnn.sw.readers import dsec


class InstantDevice:
    clock_hz = 1

    def __init__(self, model):
        self.counters = {layer.name: 1 for layer in model.layers}
        blocks = np.random.default_rng(0).integers(0, len(model.classes), (55, 80), np.uint8)
        self.mask = blocks.repeat(8, 0).repeat(8, 1)

    def widest_region(self):
        return 640

    def start_gate(self, settings):
        self.regions = len(settings.boxes)

    def decide(self, x, y):
        return [Decision(len(x), True)] * self.regions

    def segment(self, regions):
        masks = (self.mask[:, : region.shape[1]] for region in regions)
        return [RegionResult(mask, self.counters, self.counters, 1) for mask in masks]


def write_long_sequence(source, folder, frames, events):
    for place in (dsec.CALIBRATION, dsec.RECTIFY_MAP):
        copy = folder / place[0].format("long")
        copy.parent.mkdir(parents=True)
        shutil.copy(source.require(place), copy)
    (images := folder / "long/images/left/rectified").mkdir(parents=True)
    for index in range(frames):
        (images / f"{index:06d}.png").symlink_to(source.frames[index % len(source.frames)])
    np.savetxt(folder / "long/images/timestamps.txt", np.arange(frames) * 50_000, "%d")
    random = np.random.default_rng(0)
    storage = {"chunks": (2**15,), **hdf5plugin.Blosc("zstd", 1)}
    with h5py.File(folder / "long/events/left/events.h5", "w") as file:
        x, y, t = (
            file.create_dataset(f"events/{name}", (frames * events,), kind, **storage)
            for name, kind in (("x", "u2"), ("y", "u2"), ("t", "u4"))
        )
        for index in range(frames):
            part = slice(index * events, (index + 1) * events)
            x[part], y[part] = (random.integers(0, side, events, "u2") for side in (640, 480))
            t[part] = np.sort(random.integers(0, 50_000, events, "u4")) + index * 50_000


if __name__ == "__main__":
    sequence, frames, events = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    with TemporaryDirectory() as scratch:
        write_long_sequence(dsec.find_sequences(sequence)[0], Path(scratch), frames, events)
        segmenter = Segmenter(InstantDevice, gating=Gating())
        wall, cpu = time.perf_counter(), time.process_time()
        (recording,) = open_recordings(scratch)
        folder = RunFolder(Path(scratch, "out"), recording.names)
        for frame, result in segmenter.run(recording):
            folder.add(frame, result, segmenter.model, {})
        folder.finish({})
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"{frames / wall:.1f} frames/s, {1e3 * cpu / frames:.1f} ms of CPU a frame, {peak:.0f} MB"
    )
