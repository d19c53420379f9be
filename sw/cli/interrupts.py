"""Ctrl-C and SIGTERM as the ordinary end of a stream."""

import signal
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

_Item = TypeVar("_Item")


class Interrupts:
    """While they are `caught`, they cut short the wait for an item, and nothing else."""

    def __init__(self) -> None:
        self.heard = self._waiting = False

    @contextmanager
    def caught(self) -> Iterator[None]:
        earlier = {
            each: signal.signal(each, self._hear) for each in (signal.SIGINT, signal.SIGTERM)
        }
        try:
            yield
        finally:
            for each, handler in earlier.items():
                signal.signal(each, handler)

    def until_heard(self, items: Iterable[_Item]) -> Iterator[_Item]:
        remaining = iter(items)
        with suppress(KeyboardInterrupt, StopIteration):
            while True:
                try:
                    self._waiting = True
                    if self.heard:
                        return
                    item = next(remaining)
                finally:
                    self._waiting = False
                yield item

    def _hear(self, *_: object) -> None:
        self.heard = True
        if self._waiting:
            self._waiting = False  # a second signal must not break into the cleaning up
            raise KeyboardInterrupt
