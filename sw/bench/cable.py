"""A host's network card, straight at an emulated board's pins and in its simulated time."""

from collections import deque
from collections.abc import Callable
from typing import Any

from segsnn.sw.link import LinkError
from segsnn.sw.link.codec import FRAMING_BYTES, split_burst

HOST = ("127.0.0.1", 40000)  # only written into the simulated frames
_LONGEST_PAUSE = 0.01  # simulated seconds, which take about half a minute


class Cable:
    """A transport to an `EmulatedBoard`. Time passes only as the host waits, or is said to work.

    The host sees each answer `reaction` seconds after it has left the board.
    """

    url = advice = "cable"

    def __init__(
        self, board: Any, udp_payload: Callable[[bytes], Any], reaction: float = 0.0
    ) -> None:
        self._board, self._udp_payload, self._reaction = board, udp_payload, reaction
        self._requests: deque[bytes] = deque()
        self._answers: deque[tuple[float, bytes]] = deque()  # with the time when each is seen
        self._last_words_at = self.clock()
        self.sent_bytes = 0  # of UDP payload, with every question and repeat

    def clock(self) -> float:
        return float(self._board.seconds)

    def send(self, burst: bytes | memoryview) -> None:
        self._requests += split_burst(burst)
        self.sent_bytes += len(burst)

    def receive(self, timeout: float) -> list[bytes]:
        self._step()
        if self.clock() - self._last_words_at > _LONGEST_PAUSE:
            raise LinkError("the emulated board is stuck")
        answers = []
        while self._answers and self._answers[0][0] <= self.clock():
            answers.append(self._answers.popleft()[1])
        return answers

    def work(self, seconds: float, *, board_is_idle: bool = False) -> None:
        """The host is busy elsewhere. An idle board has no timers, and need not be simulated."""
        until = self.clock() + seconds
        while self._requests or (self.clock() < until and not board_is_idle):
            self._step()
        self._last_words_at = self._board.seconds = max(self.clock(), until)

    def close(self) -> None:
        self.work(50e-6)

    def _step(self) -> None:
        board = self._board
        if self._requests:
            packet = self._requests.popleft()
            frames = board.play(board.wire.encode(board.datagram(HOST, packet)))
            if len(packet) > FRAMING_BYTES:
                self._last_words_at = self.clock()
        else:
            frames = board.play(idle=1)
        seen = self.clock() + self._reaction
        self._answers += [(seen, self._udp_payload(frame)[2]) for frame in frames]
