"""A whole board at its Ethernet pins, in simulated time."""

from collections import deque
from collections.abc import Callable
from contextlib import closing
from typing import Any

from segsnn.sw.bench.report import Row, Table
from segsnn.sw.bench.setup import Setup
from segsnn.sw.gating.options import PIXEL_FORMATS
from segsnn.sw.link import LinkError, Session
from segsnn.sw.link.codec import FRAMING_BYTES, split_burst
from segsnn.sw.pipeline import Segmenter

HOST = ("127.0.0.1", 40000)  # only written into the simulated frames
_LONGEST_PAUSE = 0.01  # simulated seconds, which take about half a minute


class Cable:
    """A transport straight to an `EmulatedBoard`'s pins. Time passes only as the host waits."""

    url = advice = "cable"

    def __init__(self, board: Any, udp_payload: Callable[[bytes], Any]) -> None:
        self._board, self._udp_payload = board, udp_payload
        self._queue: deque[bytes] = deque()
        self.last_words_at = self.clock()  # when the last packet with a payload had gone in

    def clock(self) -> float:
        return float(self._board.seconds)

    def send(self, burst: bytes | memoryview) -> None:
        self._queue += split_burst(burst)

    def receive(self, timeout: float) -> list[bytes]:
        board = self._board
        if self._queue:
            packet = self._queue.popleft()
            frames = board.play(board.wire.encode(board.datagram(HOST, packet)))
            if len(packet) > FRAMING_BYTES:
                self.last_words_at = self.clock()
        else:
            frames = board.play(idle=1)
        if self.clock() - self.last_words_at > _LONGEST_PAUSE:
            raise LinkError("the emulated board is stuck")
        return [self._udp_payload(frame)[2] for frame in frames]

    def close(self) -> None:
        self.last_words_at = self.clock()
        while self._queue:
            self.receive(0)
        self._board.play(idle=24)


def ethernet(setup: Setup) -> list[Table]:
    cable, frames = Cable(setup.board(), setup.udp_payload), setup.samples[: -(-setup.count // 5)]
    rows: list[Row] = []
    with closing(Session(cable, clock=cable.clock)) as pipe:
        for pixels in PIXEL_FORMATS:
            segmenter = Segmenter(pipe, model=setup.model, pixels=pixels, verify=True)
            began, tails = cable.clock(), []
            for frame in frames:
                segmenter.push(frame)
                tails.append(cable.clock() - cable.last_words_at)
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
