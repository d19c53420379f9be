"""A whole board at its Ethernet pins, in simulated time."""

from contextlib import closing

from segsnn.sw.bench.cable import Cable
from segsnn.sw.bench.report import Row, Table
from segsnn.sw.bench.setup import Setup
from segsnn.sw.device import PIXEL_FORMATS
from segsnn.sw.link import Session
from segsnn.sw.pipeline import Segmenter


def ethernet(setup: Setup) -> list[Table]:
    cable, frames = Cable(setup.board(), setup.udp_payload), setup.samples[: -(-setup.count // 5)]
    rows: list[Row] = []
    with closing(Session(cable, clock=cable.clock)) as pipe:
        for pixels in PIXEL_FORMATS:
            segmenter = Segmenter(pipe, model=setup.model, pixels=pixels, verify=True)
            began, tails = cable.clock(), []
            for frame in frames:
                segmenter.push(frame)
                tails.append(cable.clock() - cable._last_words_at)
            rate = len(frames) / (cable.clock() - began)
            rows.append(
                {"pixels": pixels, "frames": len(frames), "frames_per_s": rate}
                | {"tail_ms": 1e3 * max(tails)}
            )
    caption = (
        "The ECPIX-5's top level at its RGMII pins, with the gate off. The host takes no time, and "
        "sends a frame once it has the last one's mask. The tail is the longest from last pixel in "
        "to last word out."
    )
    return [Table("ethernet", "simulated", caption, rows)]
