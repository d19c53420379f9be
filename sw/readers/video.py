"""Video files, through FFmpeg."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from segsnn.sw.frames import Pixels
from segsnn.sw.readers.files import reading
from segsnn.sw.readers.images import Footage, check_pixel_count

VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".flv", ".ogv", ".3gp", ".gif"),
    *(".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".mxf", ".y4m", ".h264", ".h265", ".hevc", ".mjpeg"),
}
DURATION_SLACK = 0.5  # seconds by which a whole file's packets may end before its header says


def video_footage(path: Path) -> Footage:
    """Times count from the first frame. One pass over the packets refuses a cut file at once."""
    with reading(path, "a video"), _open(path) as container:
        if not container.streams.video:
            raise ValueError("it has no video stream")
        stream = container.streams.video[0]
        check_pixel_count(path, stream.width, stream.height)
        times: list[int] = []
        end = 0.0
        for packet in container.demux():
            if packet.is_corrupt:
                raise ValueError(f"it is cut short or damaged after {len(times)} frames")
            stamp = packet.dts if packet.pts is None else packet.pts
            seconds = float((stamp or 0) * packet.time_base)
            end = max(end, seconds + float((packet.duration or 0) * packet.time_base))
            if packet.stream is stream and packet.size and not packet.is_discard:
                times.append(round(seconds * 1e6))
        duration = (container.duration or 0) / av.time_base
        if end < duration - DURATION_SLACK:
            raise ValueError(f"it is cut short, at {end:.1f} s of {duration:.1f} s")
    times.sort()
    names = [f"{index:06d}" for index in range(len(times))]
    timed = len(set(times)) == len(times)  # a bare H.264 stream is not
    return Footage(names, partial(_loaders, path), [t - times[0] for t in times] if timed else None)


def _open(path: Path) -> InputContainer:
    # A playlist must not make FFmpeg reach for the network.
    return av.open(str(path.absolute()), options={"protocol_whitelist": "file"})


def _loaders(path: Path, indices: range) -> Iterator[Callable[[], Pixels]]:
    with reading(path, "a video"), _open(path) as container:
        frames = islice(container.decode(video=0), indices.start, indices.stop, indices.step)
        for index in indices:
            frame = next(frames, None)
            if frame is None or frame.is_corrupt:
                raise ValueError(f"frame {index} is damaged")
            yield partial(_upright, frame)


def _upright(frame: av.VideoFrame) -> Pixels:
    pixels = frame.to_ndarray(format="rgb24")
    return np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)), np.uint8)
