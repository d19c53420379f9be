"""A video that comes once, and may never end: its frames, each with its simulated events."""

import sys
from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from typing import Literal

from segsnn.golden.errors import InputError, Option
from segsnn.sw.frames import ALL_FRAMES, Frame, Size, check_size_option, resize
from segsnn.sw.readers.events import EventSimulator
from segsnn.sw.readers.files import blaming
from segsnn.sw.readers.footage import frame_name
from segsnn.sw.readers.options import check_choice
from segsnn.sw.readers.receiver import MOST_PICTURES, Picture, Receiver
from segsnn.sw.readers.recording import start_events
from segsnn.sw.readers.sources import Source


class Stream:
    """Opens when it is iterated over, which it can be once.

    Frames are named by their place in the stream, so that dropped ones leave gaps.
    """

    def __init__(
        self,
        source: Source,
        *,
        frames: slice = ALL_FRAMES,
        size: Size | None = None,
        simulate_events: bool = False,
        live: bool | None = None,
        bit_depth: int | None = None,
    ) -> None:
        check_size_option(size)
        check_choice("bit_depth", bit_depth)
        if min(frames.start or 0, frames.stop or 0) < 0:
            raise InputError(f"{Option('frames')} cannot count from the end of a stream")
        self._numbers = range(sys.maxsize)[frames]
        if not self._numbers:
            raise InputError(f"{Option('frames')} selects no frames")
        self.name, self._size = source.name, size
        self.events: Literal["simulated"] | None = "simulated" if simulate_events else None
        self.failure: str | None = None  # why a live stream broke off
        self._receiver = Receiver(source, self._numbers, live, bit_depth)
        self._times: deque[int] = deque(maxlen=MOST_PICTURES)

    @property
    def live(self) -> bool:
        return self._receiver.live

    @property
    def rate(self) -> Fraction:
        return max(self._receiver.rate / self._numbers.step, Fraction(1))

    @property
    def times(self) -> Iterator[int]:
        """Each frame's, in microseconds, to be taken soon after the frame."""
        return iter(self._times.popleft, None)

    @property
    def next_has_come(self) -> bool:
        return self._receiver.has_picture

    def frames_until(self, frame: Frame) -> int:
        """How many the stream had offered with this one, whether they were dropped or not."""
        return self._numbers.index(int(frame.name)) + 1

    def __iter__(self) -> Iterator[Frame]:
        events_of = start_events(EventSimulator if self.events else None)
        for picture in self._pictures():
            with blaming(self.name, "a video stream"):
                pixels = resize(picture.load(), self._size) if self._size else picture.load()
            self._times.append(picture.time)
            yield Frame(frame_name(picture.number), pixels, events_of(pixels))

    def _pictures(self) -> Iterator[Picture]:
        """A live stream cannot be read again, so what came before a failure is its result."""
        picture: Picture | None = None
        try:
            with blaming(self.name, "a video stream"):
                for picture in self._receiver:
                    yield picture
        except InputError as error:
            if not (picture and self.live):
                raise
            self.failure = str(error)
        if picture is None:
            chosen = f" that {Option('frames')} selects" if self._numbers.start else ""
            raise InputError(f"{self.name} ended with no frame{chosen}")
