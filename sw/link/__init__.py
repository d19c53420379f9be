"""The host's end of the link to a board, real or emulated."""

from segsnn.sw.link.session import LinkError, Session
from segsnn.sw.link.transports import open_transport

__all__ = ["LinkError", "Session", "connect"]


def connect(url: str) -> Session:
    """A pipe to the board at `udp://HOST:PORT` or `serial://PATH`, whose core has been reset."""
    return Session(open_transport(url))
