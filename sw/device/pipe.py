"""The driver's only view of the hardware."""

from collections.abc import Callable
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


PendingReplies = Callable[[], list[bytes]]  # waits for the replies to commands that were sent


def submit_commands(pipe: Pipe, commands: bytes, replies: int) -> PendingReplies:
    """`pipe.exchange` in two halves. A pipe with no `submit` method exchanges at once."""
    if hasattr(pipe, "submit"):
        pending: PendingReplies = pipe.submit(commands, replies)
        return pending
    answers = pipe.exchange(commands, replies)
    return lambda: answers
