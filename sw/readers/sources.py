"""Where a stream comes from: standard input, a named pipe, a URL or a camera."""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from io import FileIO
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import av
from av.container import InputContainer

from segsnn.golden.errors import InputError

LIVE_SCHEMES = ("rtsp", "rtsps", "rtp", "udp")
SCHEMES = ("http", "https", "tcp", "rtmp", "rtmps", *LIVE_SCHEMES)

_URL = re.compile(r"(?P<scheme>[a-z][a-z0-9+]+)://(?:[^/]*@)?(?P<place>[^?#]*).*", re.IGNORECASE)
_NETWORK = ",".join([*SCHEMES, "tls", "crypto", "httpproxy"])
_STDIN = 0
_CHUNK = 2**16  # bytes
_MP4_PREAMBLE = (b"ftyp", b"free", b"skip", b"wide", b"uuid")  # boxes before the data or its index
_LONGEST_PREAMBLE = 2**20
_UNKNOWN_AVI_LENGTH = 2**30  # frames, which FFmpeg states where it cannot go back to count them


class Source(NamedTuple):
    name: str  # with no password or query, since it is printed and saved
    open: Callable[[], AbstractContextManager[InputContainer]]  # which may block for ever
    always_live: bool = False


def find_source(text: str) -> Source | None:
    """None if `text` names a file, a folder or nothing."""
    if text == "-":
        if os.isatty(_STDIN):
            raise InputError("standard input is a terminal: pipe a video into it")
        return Source("standard input", partial(_open_pipe, _STDIN))
    if url := _URL.fullmatch(text):
        scheme = url["scheme"].lower()
        name = f"{scheme}://{url['place']}"
        if scheme not in SCHEMES:
            raise InputError(f"{name}: a URL must begin with one of {', '.join(SCHEMES)}")
        return Source(
            name, partial(_open_url, scheme + text[len(scheme) :]), scheme in LIVE_SCHEMES
        )
    if Path(text).is_fifo():
        return Source(text, partial(_open_pipe, text))
    if Path(text).is_char_device():
        return Source(text, partial(_open, text, "none", "v4l2"), always_live=True)
    return None


def is_whole_file(container: InputContainer, stream: av.VideoStream) -> bool:
    """Whether the stream states its length, which a live one cannot know."""
    kind = container.format.name
    if kind in ("hls", "dash"):  # whose size is the playlist's
        return bool(container.duration)
    if (container.size or 0) > 0:
        return True
    if kind == "avi" or _is_mp4(container):  # whose duration may be a guess
        return 0 < stream.frames < _UNKNOWN_AVI_LENGTH
    return bool(container.duration)


def _is_mp4(container: InputContainer) -> bool:
    return "mp4" in container.format.name.split(",")


def _open(file: Any, protocols: str, kind: str | None = None, **options: str) -> InputContainer:
    """A playlist within may use only `protocols`. No frames are held back to measure the rate."""
    options |= {"protocol_whitelist": protocols, "fpsprobesize": "0"}
    container: InputContainer = av.open(file, "r", kind, container_options=options)
    return container


@contextmanager
def _open_url(url: str) -> Iterator[InputContainer]:
    # A full buffer is to lose packets, not the stream. PyAV warns of an option that goes unused.
    options = {"overrun_nonfatal": "1"} if url.startswith("udp:") else {}
    with _open(url, _NETWORK, None, **options) as container:
        indexed = _is_mp4(container) and any(stream.frames for stream in container.streams)
        if not (indexed and url.startswith("http")):
            yield container
            return
    # Its index may follow its frames, and not every server can go back to those.
    with _open(url, _NETWORK, "data", raw_packet_size=str(_CHUNK)) as download:
        with _open_chunks(map(bytes, download.demux())) as container:
            yield container


@contextmanager
def _open_pipe(pipe: int | str) -> Iterator[InputContainer]:
    """Standard input is no pipe if the shell gave it a file."""
    with FileIO(pipe, closefd=isinstance(pipe, str)) as file:
        chunks = iter(partial(file.read, _CHUNK), b"")
        with _open(file, "none") if file.seekable() else _open_chunks(chunks) as container:
            yield container


@contextmanager
def _open_chunks(chunks: Iterator[bytes]) -> Iterator[InputContainer]:
    data = _Unseekable(chunks)
    if not _index_comes_last(data):
        with _open(data, "none") as container:
            yield container
        return
    with TemporaryFile() as copy:
        shutil.copyfileobj(data, copy)
        copy.seek(0)
        with _open(copy, "none") as container:
            yield container


class _Unseekable:
    """Chunks as a file, whose coming bytes can be looked at before they are read."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._coming = chunks, b""

    def peek(self, start: int, stop: int) -> bytes:
        while len(self._coming) < stop and (chunk := next(self._chunks, b"")):
            self._coming += chunk
        return self._coming[start:stop]

    def read(self, size: int = _CHUNK, /) -> bytes:
        """Waits for one byte at most."""
        coming = self._coming or next(self._chunks, b"")
        self._coming = coming[size:]
        return coming[:size]


def _index_comes_last(data: _Unseekable) -> bool:
    """As in most MP4 and MOV files, none of whose frames can be read before the end has come."""
    place = 0
    while (box := data.peek(place, place + 8))[4:] in _MP4_PREAMBLE:
        size = int.from_bytes(box[:4])
        if not 8 <= size <= _LONGEST_PREAMBLE - place:
            return False
        place += size
    return box[4:] == b"mdat"
