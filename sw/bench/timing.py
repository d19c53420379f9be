"""The rate and latency of a segmenter, by any clock."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from zlib_ng.zlib_ng import crc32

from segsnn.sw.bench.report import Row
from segsnn.sw.frames import Frame
from segsnn.sw.pipeline import Segmenter


class Timing(NamedTuple):
    checksums: list[int]  # of the masks, as keeping those would time the memory's growth too
    segmented: list[bool]  # whether any of each frame was
    seconds: float
    latencies: list[float]  # from the call that takes a frame to the return of its mask
    cpu_seconds: float  # of this process, over all threads

    def figures(self) -> Row:
        return {
            "frames": len(self.checksums),
            "frames_per_s": len(self.checksums) / self.seconds,
            "latency_ms": 1e3 * sum(self.latencies) / len(self.latencies),
        }

    def figures_with_cpu(self) -> Row:
        return self.figures() | {"CPU_ms": 1e3 * self.cpu_seconds / len(self.checksums)}


def time_frames(
    segmenter: Segmenter,
    frames: Sequence[Frame],
    *,
    overlap: bool = False,
    clock: Callable[[], float] = time.perf_counter,
    work: Callable[[int], None] = lambda index: None,
) -> Timing:
    """A run of `push`, or with `overlap` of `submit`, each frame before the last is collected.

    `work` lets a simulated clock charge the host for the frame of that index.
    """
    segmenter.restart()
    starts, pending, cpu = [], [], time.process_time()
    checksums: list[int] = []
    segmented, latencies = [], []
    for index, frame in enumerate(frames):
        starts.append(clock())
        work(index)
        pending.append(segmenter.submit(frame.pixels, frame.events))
        while len(pending) > (overlap and index < len(frames) - 1):
            result = pending.pop(0)()
            latencies.append(clock() - starts[len(checksums)])
            checksums.append(crc32(result.mask.data))
            segmented.append(bool(result.views))
    return Timing(checksums, segmented, clock() - starts[0], latencies, time.process_time() - cpu)
