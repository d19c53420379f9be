"""Video files, through FFmpeg: which frames a player shows, and when."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, dropwhile, groupby, islice
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition
from numpy.typing import NDArray

from segsnn.sw.readers.display import Display, display_matrix, pixel_shape
from segsnn.sw.readers.files import reading
from segsnn.sw.readers.footage import Footage, Loader, check_pixel_count, numbered

VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".flv", ".ogv", ".3gp", ".gif"),
    *(".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".mxf", ".y4m", ".h264", ".h265", ".hevc", ".mjpeg"),
}
DURATION_SLACK = 0.5  # seconds by which a whole file's packets may end before its header says
LONGEST_FRAME = 10  # seconds; FFmpeg too takes a longer step in a stream for a new clip
STEADY_PACKETS = 16  # once so many in a row have given a frame each, the rest are trusted to


class _Clip(NamedTuple):
    """Frames on one clock. A transport stream may be several, joined end to end."""

    times: list[int]  # microseconds
    matrix: NDArray[np.float64]


def video_footage(path: Path, bit_depth: int | None) -> Footage:
    """Times count from the first frame. One pass over the packets refuses a cut file at once."""
    with _open(path) as container:
        main = main_stream(container)
    with _open(path) as container:
        stream = container.streams.video[main]
        check_pixel_count(path, *stored_size(stream))
        surveyed = (_survey(stream, packets) for packets in clips(container, stream))
        if not (playable := [clip for clip in surveyed if clip.times]):
            raise ValueError("it has no key frame to start from")
        shape = pixel_shape(stream)
    times = _joined([clip.times for clip in playable])
    loaders = partial(_loaders, path, Display(path, shape, playable[0].matrix, bit_depth), main)
    timed = len(set(times)) == len(times)  # a bare H.264 stream is not
    return Footage(numbered(len(times)), loaders, times if timed else None)


@contextmanager
def _open(path: Path) -> Iterator[InputContainer]:
    # A playlist must not make FFmpeg reach for the network.
    local = {"protocol_whitelist": "file"}
    with reading(path, "a video"), av.open(str(path.absolute()), options=local) as container:
        yield container


def main_stream(container: InputContainer, *, scan: bool = True) -> int:
    """Which of its video streams: one that moves, unlike a cover; the default; the largest.

    To `scan` uses the container up, but finds a cover that is not marked as one.
    """
    streams = container.streams.video
    if not streams:
        raise ValueError("it has no video stream")
    if len(streams) == 1:
        return 0
    packets = container.demux(*streams) if scan else iter(())
    lengths = Counter(packet.stream_index for packet in packets if packet.size)
    ranks = [
        (
            Disposition.attached_pic not in stream.disposition,
            lengths[stream.index] > 1,
            Disposition.default in stream.disposition,
            math.prod(stored_size(stream)),
        )
        for stream in streams
    ]
    return ranks.index(max(ranks))


def stored_size(stream: av.VideoStream) -> tuple[int, int]:
    return stream.codec_context.width, stream.codec_context.height


def clips(
    container: InputContainer, stream: av.VideoStream, *, check_length: bool = True
) -> Iterator[Iterator[av.Packet]]:
    """The stream's packets, parted where its clock restarts, each part from its first key frame."""
    joinable = Flags.ts_discont in Flags(container.format.flags)
    clip, last = 0, None

    def clip_of(packet: av.Packet) -> int:
        nonlocal clip, last
        if joinable and packet.dts is not None:
            now = packet.dts * packet.time_base
            clip += last is not None and not 0 <= now - last <= LONGEST_FRAME
            last = now
        return clip

    # A joinable format states no length and calls a join corrupt: its damage shows in decoding.
    packets = _whole(container) if check_length and not joinable else container.demux(stream)
    ours = (packet for packet in packets if packet.stream is stream and packet.size)
    for _, group in groupby(ours, clip_of):
        yield dropwhile(lambda packet: not packet.is_keyframe, group)


def _whole(container: InputContainer) -> Iterator[av.Packet]:
    """Every stream's packets, or an error if they fall short of the header's length."""
    end = 0.0
    for packet in container.demux():
        if packet.is_corrupt:
            raise ValueError(f"it is cut short or damaged at {end:.1f} s")
        end = max(end, _seconds(packet) + float((packet.duration or 0) * packet.time_base))
        yield packet
    duration = (container.duration or 0) / av.time_base
    if end < duration - DURATION_SLACK:
        raise ValueError(f"it is cut short, at {end:.1f} s of {duration:.1f} s")


def _seconds(packet: av.Packet) -> float:
    stamp = packet.dts if packet.pts is None else packet.pts
    return float((stamp or 0) * packet.time_base)


def _survey(stream: av.VideoStream, packets: Iterator[av.Packet]) -> _Clip:
    """Decodes no more than it takes to learn which packets give no frame.

    Those refer to a picture from before the start, or are the second fields of interlaced frames.
    """
    stamps: list[float] = []

    def opening() -> Iterator[av.VideoFrame]:
        steady = 0
        while steady < STEADY_PACKETS and (packet := next(packets, None)) is not None:
            stamps.append(_seconds(packet))
            packet.pts = len(stamps) - 1  # which the decoder hands on to the packet's frame
            frames = stream.decode(packet)
            steady = steady + 1 if len(frames) == 1 else 0
            yield from frames
        yield from drain(stream)

    shown: list[float] = []
    matrix = np.eye(2)
    for frame in opening():
        if not shown:
            matrix = display_matrix(frame)
        shown.append(stamps[frame.pts or 0])
    shown += [_seconds(packet) for packet in packets if not packet.is_discard]
    return _Clip(sorted(round(1e6 * seconds) for seconds in shown), matrix)


def drain(stream: av.VideoStream) -> list[av.VideoFrame]:
    """The frames that the decoder holds back. It is then ready for another clip."""
    frames = stream.decode(None)
    stream.codec_context.flush_buffers()
    return frames


def _joined(clip_times: Iterable[list[int]]) -> list[int]:
    """Each clip starts one frame after the end of the one before."""
    times: list[int] = []
    for clip in clip_times:
        last_two = times[-2:] if len(times) > 1 else clip[:2]
        start = times[-1] + last_two[-1] - last_two[0] if times else 0
        times += [time - clip[0] + start for time in clip]
    return times


def _loaders(path: Path, display: Display, main: int, indices: range) -> Iterator[Loader]:
    with _open(path) as container:
        stream = container.streams.video[main]
        decoded = chain.from_iterable(_decode(stream, clip) for clip in clips(container, stream))
        frames = islice(decoded, indices.start, indices.stop, indices.step)
        for index in indices:
            frame = next(frames, None)
            if frame is None or frame.is_corrupt:
                raise ValueError(f"frame {index} is damaged")
            yield partial(display.show, frame)


def _decode(stream: av.VideoStream, packets: Iterable[av.Packet]) -> Iterator[av.VideoFrame]:
    for packet in packets:
        yield from stream.decode(packet)
    yield from drain(stream)
