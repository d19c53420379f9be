"""SIGTERM ends a command: tidily if it can, and else all the same."""

import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

GRACE_SECONDS = 3


@contextmanager
def ended_by_sigterm() -> Iterator[None]:
    """SIGTERM acts as Ctrl-C does. If the block has not ended soon after, the process exits.

    Python runs a handler only once a library's call returns, and cleaning up may wait for a thread
    that is stuck. So another thread hears of the signal directly, through a socket.
    """
    heard, told = socket.socketpair()
    told.setblocking(False)
    ended = threading.Event()
    threading.Thread(target=_exit_if_stuck, args=(heard, ended), daemon=True).start()
    earlier_socket = signal.set_wakeup_fd(told.fileno())
    earlier_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier_handler)
        signal.set_wakeup_fd(earlier_socket)
        ended.set()
        told.close()


def _exit_if_stuck(heard: socket.socket, ended: threading.Event) -> None:
    with heard:
        while signals := heard.recv(64):
            if signal.SIGTERM in signals and not ended.wait(GRACE_SECONDS):
                os._exit(1)  # with no message, since a blocked stderr may be what holds it up
