"""A run as a video: each frame, its events, and its mask with the gate's decisions."""

import os
from fractions import Fraction
from pathlib import Path

import av
from PIL import Image, ImageOps


class Movie:
    """Takes the size of its first picture. It lies under a hidden name until `finish`."""

    def __init__(self, path: Path, rate: Fraction) -> None:
        self._path, self._partial = path, path.with_name(f".{os.getpid()}.video")
        self._file = av.open(str(self._partial), "w", "mp4")
        self._stream = self._file.add_stream("libx264", rate, {"preset": "veryfast", "crf": "20"})
        self._size: tuple[int, int] | None = None

    def add(self, picture: Image.Image) -> None:
        if self._size is None:
            self._size = picture.width + picture.width % 2, picture.height + picture.height % 2
            self._stream.width, self._stream.height = self._size
        frame = av.VideoFrame.from_image(ImageOps.pad(picture, self._size))  # type: ignore[no-untyped-call]
        self._file.mux(self._stream.encode(frame))

    def finish(self) -> None:
        self._file.mux(self._stream.encode(None))
        self._file.close()
        self._partial.rename(self._path)

    def abandon(self) -> None:
        self._partial.unlink(missing_ok=True)
