"""A bounded queue between two threads, which either of them may end."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Condition
from typing import Generic, TypeVar

_Item = TypeVar("_Item")


class _UnwantedError(Exception):
    """The reader has left."""


class Channel(Generic[_Item]):
    """Full once the weights of its items add up to 1."""

    def __init__(self, weight: Callable[[_Item], float]) -> None:
        self._weight, self._load = weight, 0.0
        self._items: deque[_Item] = deque()
        self._changed = Condition()
        self._ended = self._unwanted = False
        self._error: Exception | None = None

    def __len__(self) -> int:
        return len(self._items)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """The end of the block is the end of the items. An error is raised to the reader."""
        try:
            yield
        except Exception as error:
            self._error = error
        finally:
            with self._changed:
                self._ended = True
                self._changed.notify_all()

    def put(self, item: _Item, timeout: float | None = None) -> bool:
        """False if no room came in time. Once the reader has left, this leaves `writing`."""
        with self._changed:
            if not self._changed.wait_for(lambda: self._load < 1 or self._unwanted, timeout):
                return False
            if self._unwanted:
                raise _UnwantedError
            self._items.append(item)
            self._load += self._weight(item)
            self._changed.notify_all()
            return True

    def discard(self, count: Callable[[deque[_Item]], int]) -> int:
        """Remove as many of the oldest items as `count` says, given them all."""
        with self._changed:
            return len([self._pop() for _ in range(count(self._items))])

    def get(self) -> _Item | None:
        """None at the end."""
        with self._changed:
            self._changed.wait_for(lambda: self._items or self._ended)
            if self._items:
                return self._pop()
            if self._error:
                raise self._error
            return None

    def leave(self) -> None:
        """The reader wants no more."""
        with self._changed:
            self._unwanted = True
            self._changed.notify_all()

    def _pop(self) -> _Item:
        item = self._items.popleft()
        self._load -= self._weight(item)
        self._changed.notify_all()
        return item
