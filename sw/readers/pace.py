"""A stream's own clock, and whether the stream keeps pace with ours."""

from collections import deque
from fractions import Fraction

from segsnn.sw.readers.video import LONGEST_FRAME

STEP = 0.25  # seconds between the arrivals that are compared
STEPS = 4  # so many must agree, since a file that pauses once may match the clock by chance
TOLERANCE = 1.5  # the factor by which a live stream's speed may seem to be off


class Timeline:
    """Seconds since the first frame, from stamps that may be missing or start again."""

    def __init__(self, rate: Fraction) -> None:
        self._interval = float(1 / rate)
        self._now = -self._interval
        self._stamp: float | None = None

    def __call__(self, stamp: float | None) -> float:
        step = 0 if stamp is None or self._stamp is None else stamp - self._stamp
        self._now += step if 0 < step <= LONGEST_FRAME else self._interval
        self._stamp = stamp
        return self._now


class Pace:
    """A file comes as fast as it is read, or as its maker can. A live stream comes as it plays."""

    def __init__(self) -> None:
        self._marks: deque[tuple[float, float]] = deque(maxlen=STEPS + 1)

    def is_live(self, arrival: float, played: float) -> bool:
        """Note that the frame which plays at `played` seconds came at `arrival`."""
        if self._marks and arrival - self._marks[-1][0] < STEP:
            return False
        self._marks.append((arrival, played))
        first_arrival, first_played = self._marks[0]
        if len(self._marks) <= STEPS:
            return False
        return 1 / TOLERANCE < (played - first_played) / (arrival - first_arrival) < TOLERANCE

    def forget(self) -> None:
        """The reader has held the stream up, so the pace was its own."""
        self._marks.clear()
