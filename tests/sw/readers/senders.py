"""Sources of streams: pipes, and servers on loopback."""

import os
import socket
import time
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import av

from tests.sw.helpers import noise

RATE = 25


def in_background(function, *arguments):
    def call():
        with suppress(OSError):  # the reader has left
            function(*arguments)

    Thread(target=call, daemon=True).start()


def piped(path, send):
    """A named pipe, which `send(file)` fills."""

    def feed():
        with path.open("wb", 0) as file:
            send(file)

    os.mkfifo(path)
    in_background(feed)
    return path


@contextmanager
def served(folder):
    """Its URL, on a server that cannot send a part of a file."""
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.handle_error = lambda *_: None
        in_background(server.serve_forever, 0.05)
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def free_udp_port():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def film(target, count, speed=1, stop=None):
    """Send frames as they are made, at `speed` times their rate, until `stop` is set."""
    with av.open(target, "w", "mpegts", {"flush_packets": "1"}) as file:
        options = {"g": "10", "preset": "ultrafast", "tune": "zerolatency"}
        stream = file.add_stream("libx264", RATE, options, width=48, height=32)
        began = time.monotonic()
        for index in range(count):
            if stop and stop.is_set():
                return
            time.sleep(max(0, began + index / RATE / speed - time.monotonic()))
            file.mux(stream.encode(av.VideoFrame.from_ndarray(noise(index))))
