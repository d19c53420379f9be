"""The driver alone: from arrays, over loopback UDP, to a board that answers at once."""

import multiprocessing
import os
import socket
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

import numpy as np

from segsnn.hw.limits import Limits
from segsnn.sw.bench.instant_board import region_reply, serve
from segsnn.sw.bench.report import Row, Table, usable_cores
from segsnn.sw.bench.setup import Setup
from segsnn.sw.compiler import Program
from segsnn.sw.device import PIXEL_FORMATS
from segsnn.sw.link import connect
from segsnn.sw.pipeline import Segmenter

LENGTH = 100  # times `count`


@contextmanager
def instant_board(reply: bytes, host_core: int, board_core: int) -> Iterator[str]:
    """Its URL. Meanwhile this thread stays on `host_core`."""
    cores = os.sched_getaffinity(0)
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        job = (server, reply, board_core, board_core != host_core)
        board = multiprocessing.get_context("forkserver").Process(target=serve, args=job)
        board.start()
        try:
            os.sched_setaffinity(0, {host_core})
            yield "udp://{}:{}".format(*server.getsockname())
        finally:
            os.sched_setaffinity(0, cores)
            board.kill()
            board.join()


def driver(setup: Setup) -> list[Table]:
    reply = region_reply(setup.mask, Program(setup.model, Limits()).counter_words)
    cores, frames, samples = usable_cores(), LENGTH * setup.count, setup.samples
    rows: list[Row] = []
    for board_core in cores[:2]:
        with instant_board(reply, cores[0], board_core) as url, closing(connect(url)) as pipe:
            for pixels in PIXEL_FORMATS:
                segmenter = Segmenter(pipe, model=setup.model, pixels=pixels)
                if not np.array_equal(segmenter.push(samples[0]).mask, setup.mask):
                    raise RuntimeError("the mask changed on its way over loopback")
                wall, cpu = time.perf_counter(), time.process_time()
                for index in range(frames):
                    segmenter.push(samples[index % len(samples)])
                rows.append(
                    {
                        "cores": "one for both" if board_core == cores[0] else "one each",
                        "pixels": pixels,
                        "frames": frames,
                        "frames_per_s": frames / (time.perf_counter() - wall),
                        "host_CPU_ms": 1e3 * (time.process_time() - cpu) / frames,
                    }
                )
    caption = (
        "`Segmenter(connect(url)).push`, over loopback UDP to a process that speaks the link's "
        f"protocol and gives every frame one real mask, in a reply of {len(reply) // 4:,} words."
    )
    return [Table("driver", "timed", caption, rows)]
