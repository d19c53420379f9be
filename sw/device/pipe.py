"""The driver's only view of the hardware."""

from typing import Protocol


class Pipe(Protocol):
    """Carries the words of `segsnn.hw.protocol` whole and in order, or raises.

    An exchange that fails or is interrupted leaves the device in mid-command, and the pipe shut.
    """

    @property
    def clock_hz(self) -> int:
        """The core clock of the gateware at the far end."""

    def exchange(self, commands: bytes, replies: int) -> list[bytes]:
        """Send whole commands, and return the `replies` replies that they cause."""

    def close(self) -> None: ...
