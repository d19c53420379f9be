"""A whole board at its Ethernet pins, in simulated time."""

from contextlib import closing

from segsnn.sw.bench.report import Row, Table
from segsnn.sw.bench.setup import Setup
from segsnn.sw.bench.timing import time_frames
from segsnn.sw.device import PixelFormat
from segsnn.sw.link import Session
from segsnn.sw.pipeline import Segmenter

# Each form gets this part of `count` frames, so that all take about as long to simulate.
_PARTS: dict[PixelFormat, int] = {"compact": 1, "ycbcr420": 3, "rgb": 4}


def ethernet(setup: Setup) -> list[Table]:
    name, cable = setup.cable(setup.core)
    rows: list[Row] = []
    with closing(Session(cable, clock=cable.clock)) as pipe:
        for pixels, part in _PARTS.items():
            segmenter = Segmenter(pipe, model=setup.model, pixels=pixels, verify=True)
            frames = setup.clip(max(-(-setup.count // part), 2))
            alone = time_frames(segmenter, frames[-1:], clock=cable.clock)
            before = cable.sent_bytes
            timing = time_frames(segmenter, frames, overlap=True, clock=cable.clock)
            rows.append(
                {"pixels": pixels, **timing.figures(), "first_frame_alone_ms": 1e3 * alone.seconds}
                | {"bytes_sent_a_frame": (cable.sent_bytes - before) // len(frames)}
            )
    caption = (
        f"The top level of {name} at its RGMII pins, with the gate off, and each mask verified. "
        f"The host reacts in {1e6 * setup.reaction:g} µs, and its own work takes no time. After "
        "one frame alone, it submits each before it collects the last. Bytes are UDP payload."
    )
    return [Table("ethernet", "simulated", caption, rows)]
