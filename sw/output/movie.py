"""A run as a video: each frame, its events, and its mask with the gate's decisions."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from fractions import Fraction
from itertools import count
from pathlib import Path
from typing import NamedTuple

import av
from PIL import Image, ImageOps

TICK = Fraction(1, 90_000)  # seconds, as in MPEG


class Clock(NamedTuple):
    """When pictures are shown: at their own `times` in microseconds, or else evenly at `rate`."""

    rate: Fraction
    times: Sequence[int] | None = None

    def ticks(self) -> Iterator[int]:
        """From 0, and always rising, as the encoder demands."""
        if self.times:
            seconds = (Fraction(time - self.times[0], 10**6) for time in self.times)
        else:
            seconds = (index / self.rate for index in count())
        tick = -1
        for each in seconds:
            yield (tick := max(tick + 1, round(each / TICK)))


class Movie:
    """Takes the size of its first picture.

    `destination` yields the path to write to. It ends well only in `finish`.
    """

    def __init__(self, destination: AbstractContextManager[Path], clock: Clock) -> None:
        self._encoder = _encode(destination, clock)
        next(self._encoder)

    def add(self, picture: Image.Image) -> None:
        self._encoder.send(picture)

    def finish(self) -> None:
        with suppress(StopIteration):
            self._encoder.send(None)

    def abandon(self) -> None:
        with suppress(OSError, RuntimeError):
            self._encoder.close()


def _encode(
    destination: AbstractContextManager[Path], clock: Clock
) -> Generator[None, Image.Image | None, None]:
    """Encode the pictures that are sent, up to None."""
    try:
        with destination as path, av.open(str(path.absolute()), "w", "mp4") as file:
            stream = file.add_stream("libx264", clock.rate, {"preset": "veryfast", "crf": "20"})
            stream.codec_context.time_base = TICK
            size, ticks = None, clock.ticks()
            while picture := (yield):
                if size is None:
                    size = picture.width + picture.width % 2, picture.height + picture.height % 2
                    stream.width, stream.height = size
                frame = av.VideoFrame.from_image(ImageOps.pad(picture, size))  # type: ignore[no-untyped-call]
                frame.pts, frame.time_base = next(ticks), TICK
                file.mux(stream.encode(frame))
            file.mux(stream.encode(None))
    except av.FFmpegError as error:
        raise RuntimeError(f"the video cannot be encoded: {error.strerror}") from error
