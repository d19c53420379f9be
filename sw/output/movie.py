"""A run as a video: each frame, its events, and its mask with the gate's decisions."""

from collections.abc import Generator
from contextlib import AbstractContextManager, suppress
from fractions import Fraction
from pathlib import Path

import av
from PIL import Image, ImageOps


class Movie:
    """Takes the size of its first picture.

    `destination` yields the path to write to. It ends well only in `finish`.
    """

    def __init__(self, destination: AbstractContextManager[Path], rate: Fraction) -> None:
        self._encoder = _encode(destination, rate)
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
    destination: AbstractContextManager[Path], rate: Fraction
) -> Generator[None, Image.Image | None, None]:
    """Encode the pictures that are sent, up to None."""
    try:
        with destination as path, av.open(str(path.absolute()), "w", "mp4") as file:
            stream = file.add_stream("libx264", rate, {"preset": "veryfast", "crf": "20"})
            size = None
            while picture := (yield):
                if size is None:
                    size = picture.width + picture.width % 2, picture.height + picture.height % 2
                    stream.width, stream.height = size
                frame = av.VideoFrame.from_image(ImageOps.pad(picture, size))  # type: ignore[no-untyped-call]
                file.mux(stream.encode(frame))
            file.mux(stream.encode(None))
    except av.FFmpegError as error:
        raise RuntimeError(f"the video cannot be encoded: {error.strerror}") from error
