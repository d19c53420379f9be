"""Pictures as an H.264 video, each at its own time."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from fractions import Fraction
from itertools import count
from pathlib import Path
from typing import Protocol

import av
import cv2
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import Colorspace
from PIL import Image, ImageOps

from segsnn.sw.frames import Pixels, Size, size_of

TICK = Fraction(1, 90_000)  # seconds, as in MPEG
# A quarter of the time of the preset `veryfast`, for a file 1.6 times as large.
X264_OPTIONS = {"preset": "ultrafast", "crf": "20", "x264-params": "cabac=1:deblock=0,0"}


class Clock(Protocol):
    """When pictures are shown: at their own `times` in microseconds, or else evenly at `rate`.

    A time is not asked for before its picture has come, so a stream may be the clock.
    """

    @property
    def rate(self) -> Fraction: ...

    @property
    def times(self) -> Iterable[int] | None: ...


class Movie:
    """Takes the size of its first picture, and fits any other into that.

    `destination` yields the path to write to. It ends well only in `finish`.
    """

    def __init__(self, destination: AbstractContextManager[Path], clock: Clock) -> None:
        self._encoder = _encode(destination, clock)
        next(self._encoder)

    def add(self, picture: Pixels) -> None:
        self._encoder.send(picture)

    def finish(self) -> None:
        with suppress(StopIteration):
            self._encoder.send(None)

    def abandon(self) -> None:
        with suppress(OSError, RuntimeError):
            self._encoder.close()


def _encode(
    destination: AbstractContextManager[Path], clock: Clock
) -> Generator[None, Pixels | None, None]:
    """Encode the pictures that are sent, up to None."""
    try:
        with destination as path, av.open(str(path.absolute()), "w", "mp4") as file:
            picture = yield
            assert picture is not None
            size, ticks = size_of(picture), _ticks(clock)
            stream = _add_stream(file, size, clock.rate)
            while picture is not None:
                if size_of(picture) != size:
                    picture = np.asarray(ImageOps.pad(Image.fromarray(picture), size))
                frame = _video_frame(picture, stream)
                frame.pts, frame.time_base = next(ticks), TICK
                file.mux(stream.encode(frame))
                picture = yield
            file.mux(stream.encode(None))
    except av.FFmpegError as error:
        raise RuntimeError(f"the video cannot be encoded: {error.strerror}") from error


def _add_stream(file: OutputContainer, size: Size, rate: Fraction) -> av.VideoStream:
    stream = file.add_stream("libx264", rate, dict(X264_OPTIONS))
    codec = stream.codec_context
    codec.width, codec.height = size
    # Every player takes 4:2:0, but it has no odd sides.
    codec.pix_fmt = "yuv444p" if size[0] % 2 or size[1] % 2 else "yuv420p"
    codec.time_base = TICK
    codec.colorspace = Colorspace.ITU601  # else players take large video for BT.709
    return stream


def _video_frame(picture: Pixels, stream: av.VideoStream) -> av.VideoFrame:
    if stream.codec_context.pix_fmt != "yuv420p":
        return av.VideoFrame.from_ndarray(picture, "rgb24")
    planes = cv2.cvtColor(picture, cv2.COLOR_RGB2YUV_I420)  # in a tenth of FFmpeg's time
    return av.VideoFrame.from_ndarray(np.asarray(planes, np.uint8), "yuv420p")


def _ticks(clock: Clock) -> Iterator[int]:
    """From 0, and always rising, as the encoder demands."""
    if (times := clock.times) is None:
        seconds = (index / clock.rate for index in count())
    else:
        seconds = (Fraction(time, 10**6) for time in times)
    first, tick = next(seconds), 0
    yield tick
    for each in seconds:
        yield (tick := max(tick + 1, round((each - first) / TICK)))
