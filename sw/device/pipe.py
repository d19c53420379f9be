"""The driver's only view of the hardware."""

from collections.abc import Callable
from typing import Protocol, runtime_checkable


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


@runtime_checkable
class QueueingPipe(Protocol):
    """A pipe that takes more commands while replies are still on their way."""

    def submit(self, commands: bytes, replies: int) -> PendingReplies: ...


def submit_commands(pipe: Pipe, commands: bytes, replies: int) -> PendingReplies:
    """`pipe.exchange` in two halves. A pipe that cannot queue exchanges at once."""
    if isinstance(pipe, QueueingPipe):
        return pipe.submit(commands, replies)
    answers = pipe.exchange(commands, replies)
    return lambda: answers
