"""Receives a stream on one thread and decodes it on another.

Both may block for ever, so nothing waits for them. A file is held up until there is room for its
frames. A live stream cannot be, and loses those that have waited too long.
"""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from fractions import Fraction
from functools import partial
from itertools import groupby
from threading import Thread
from typing import NamedTuple

import av
from av.container import InputContainer
from av.format import Flags

from segsnn.sw.readers import video
from segsnn.sw.readers.channel import Channel
from segsnn.sw.readers.display import Display, display_matrix, pixel_shape
from segsnn.sw.readers.footage import Loader, check_pixel_count
from segsnn.sw.readers.pace import Pace, Timeline
from segsnn.sw.readers.sources import Source, is_whole_file

# Packets are read well ahead, so that they come at the source's pace and not at the device's.
MOST_PACKETS, MOST_BYTES, MOST_PICTURES = 512, 2**26, 8
PICTURE_PATIENCE = 0.25  # seconds after its arrival, from which a live frame yields to a newer one
PACKET_PATIENCE = 2  # and from which a decoder that cannot keep up skips to the next key frame
USUAL_RATE, HIGHEST_RATE = Fraction(25), 500  # a higher one is the unit of the stamps


class Picture(NamedTuple):
    number: int  # in the stream, dropped frames counted
    time: int  # microseconds
    load: Loader
    arrival: float


class _Packet(NamedTuple):
    data: av.Packet
    clip: int
    skipped: int  # packets that were never decoded, so far
    arrival: float


class Receiver:
    """`live` is None to have that found out. Only the pictures in `numbers` are handed on."""

    def __init__(
        self, source: Source, numbers: range, live: bool | None, bit_depth: int | None
    ) -> None:
        self._source, self._numbers, self._bit_depth = source, numbers, bit_depth
        self._live_is_given = live is not None
        self.live = source.always_live if live is None else live
        self.rate = USUAL_RATE  # the stream's own from the first picture on
        self._packets = Channel[_Packet](lambda p: max(1 / MOST_PACKETS, p.data.size / MOST_BYTES))
        self._pictures = Channel[Picture](lambda _: 1 / MOST_PICTURES)

    @property
    def has_picture(self) -> bool:
        return bool(self._pictures)

    def __iter__(self) -> Iterator[Picture]:
        Thread(target=self._decode_all, daemon=True).start()
        try:
            while picture := self._pictures.get():
                yield picture
                self._drop_stale_pictures()
        finally:
            self._pictures.leave()

    def _decode_all(self) -> None:
        with ExitStack() as opened, self._pictures.writing():  # which ends first, and at once
            container = opened.enter_context(self._source.open())
            stream = container.streams.video[video.main_stream(container, scan=False)]
            check_pixel_count(self._source.name, *video.stored_size(stream))
            self.rate = _frame_rate(stream)
            reader = Thread(target=self._read_all, args=(container, stream), daemon=True)
            reader.start()
            opened.callback(reader.join)
            opened.callback(self._packets.leave)
            for picture in self._chosen_pictures(stream, Flags(container.format.flags)):
                self._drop_stale_pictures()
                while not self._pictures.put(picture, PICTURE_PATIENCE / 4):
                    self._drop_stale_pictures()

    def _read_all(self, container: InputContainer, stream: av.VideoStream) -> None:
        with self._packets.writing():
            whole = is_whole_file(container, stream)
            in_doubt = not (self._live_is_given or whole)
            self.live |= in_doubt and container.format.name == "mpjpeg"  # a camera's web page
            pace, timeline, skipped = Pace(), Timeline(self.rate), 0
            for clip, packets in enumerate(video.clips(container, stream, check_length=whole)):
                for data in packets:
                    arrival = time.monotonic()
                    played = timeline(
                        None if data.dts is None else float(data.dts * data.time_base)
                    )
                    self.live |= in_doubt and pace.is_live(arrival, played)
                    if self.live and data.is_keyframe:
                        skipped += self._packets.discard(_all_if_overdue)
                    packet = _Packet(data, clip, skipped, arrival)
                    if not self._packets.put(packet, timeout=0):
                        self._packets.put(packet)
                        pace.forget()

    def _chosen_pictures(self, stream: av.VideoStream, flags: Flags) -> Iterator[Picture]:
        timeline = Timeline(self.rate)
        display: Display | None = None
        for count, (frame, packet) in enumerate(self._frames(stream)):
            number = count + packet.skipped
            if frame is None or frame.is_corrupt:
                if not self.live:
                    raise ValueError(f"frame {number} is damaged")
            else:
                by_arrival = self.live and Flags.no_timestamps in flags
                seconds = timeline(packet.arrival if by_arrival else frame.time)
                if display is None:
                    shape, matrix = pixel_shape(stream), display_matrix(frame)
                    display = Display(self._source.name, shape, matrix, self._bit_depth)
                if number in self._numbers:
                    load = partial(display.show, frame)
                    yield Picture(number, round(1e6 * seconds), load, packet.arrival)
            if number >= self._numbers[-1]:
                return

    def _frames(self, stream: av.VideoStream) -> Iterator[tuple[av.VideoFrame | None, _Packet]]:
        """Each with the packet that released it. None stands for one that cannot be decoded."""
        packets = iter(self._packets.get, None)
        for _, unbroken in groupby(packets, lambda packet: (packet.clip, packet.skipped)):
            for packet in unbroken:
                try:
                    frames = stream.decode(packet.data)
                except av.InvalidDataError:
                    yield None, packet
                else:
                    yield from ((frame, packet) for frame in frames)
            yield from ((frame, packet) for frame in video.drain(stream))

    def _drop_stale_pictures(self) -> None:
        if self.live:
            self._pictures.discard(_stale_but_the_newest)


def _frame_rate(stream: av.VideoStream) -> Fraction:
    """Where the container gives no mean rate, FFmpeg's guess is that of the fields."""
    rate = stream.guessed_rate if stream.average_rate else stream.codec_context.framerate
    believable = rate and rate <= HIGHEST_RATE
    return Fraction(rate.numerator, rate.denominator) if believable else USUAL_RATE


def _stale_but_the_newest(pictures: deque[Picture]) -> int:
    limit = time.monotonic() - PICTURE_PATIENCE
    return sum(picture.arrival < limit for picture in list(pictures)[:-1])


def _all_if_overdue(packets: deque[_Packet]) -> int:
    overdue = packets and packets[0].arrival < time.monotonic() - PACKET_PATIENCE
    return len(packets) if overdue else 0
