"""Foresees how far the core has got, so that a host need not wait to be told.

The device's buffer covers less time than most hosts take to react. But an answer tells where the
core was when its question arrived, and a packet sent now takes just as long to arrive as that
question did. So the host needs only its own clock: it carries that position forward by the time
between the two departures. A wrong guess costs time, and never a word.
"""

import math
import statistics
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from segsnn.hw.link.packets import COMMAND_WORDS, REQUEST_PAYLOAD, TAGS

TICK_SECONDS = 30e-6  # between questions, while sending by the clock
_WORD_SECONDS = 8e-9 * 1538 / REQUEST_PAYLOAD  # in full frames of gigabit Ethernet
_POLL_SECONDS = 8e-9 * 86  # a request with no payload
_QUICK_SECONDS = 60e-6  # a round trip that the credit alone covers
_HORIZON_SECONDS = 1.5e-3  # nothing is foreseen from older news, or for a slower device
_SPARE_WORDS = 1200  # of the buffer, for a core that is slower than foreseen
_QUEUED_WORDS = 64  # the most that the core's queues take in while it is busy with a reply
_MEMORY_WORDS = 16_000  # over which the rate is averaged
_MEMORY_PAUSES = 24


class _Sighting(NamedTuple):
    """Where the core was, for a packet that left at `time`."""

    time: float
    consumed: int
    received: int


@dataclass
class _Pause:
    """After a command with a reply, the core takes no words until it has finished."""

    position: int
    command_words: int
    seconds: float
    begins: float  # once the core is seen there


class Pacer:
    """The core's pace is a rate, and a pause after each command. Both are learnt from answers."""

    def __init__(self, now: float) -> None:
        self._departures = [-math.inf] * TAGS
        self._wire_free = now  # when the last packet will have left
        self._round_trip = _HORIZON_SECONDS / 2
        self._seen = _Sighting(now, 0, 0)
        self._fed = self._seen  # the latest packet that the core will have had to wait for
        self._words = self._seconds = 0.0  # consumed lately, and the time that they took
        self._pauses: deque[_Pause] = deque()
        self._past_pauses: deque[_Pause] = deque(maxlen=_MEMORY_PAUSES)

    def next_tick(self, now: float) -> float:
        """When to send again though no answer has come."""
        return min(now, self._wire_free) + TICK_SECONDS if self._foresees(now) else math.inf

    def limit(self, now: float, sent: int) -> int:
        """The position up to which the buffer is likely to have room. May be below the credit."""
        if not (self._foresees(now) and self._words):
            return 0
        return min(self._consumed_at(now), sent) + COMMAND_WORDS - _SPARE_WORDS

    def expect_pause(self, position: int, command_words: int) -> None:
        """Only a command of the same length is taken to pause as long."""
        alike = [past.seconds for past in self._past_pauses if past.command_words == command_words]
        seconds = statistics.median_high(alike[-3:]) if alike else math.inf
        self._pauses.append(_Pause(position, command_words, seconds, self._seen.time))

    def note_reply(self, position: int) -> None:
        """The reply to the command that ends at `position` is whole, so that pause is over."""
        if self._pauses and self._pauses[0].position == position:
            self._end_pause(self._seen.time)

    def note_loss(self) -> None:
        """Perhaps the buffer overflowed, so what is seen next counts for more."""
        self._words, self._seconds = self._words / 4, self._seconds / 4

    def note_burst(self, now: float, first: int, questions: list[tuple[int, int]]) -> None:
        """`questions` are the tag and the end of each packet that asks, the last among them."""
        start = max(now, self._wire_free) + _POLL_SECONDS
        for tag, end in questions:
            self._departures[tag] = self._wire_free = start + (end - first) * _WORD_SECONDS
        if words := questions[-1][1] - first:
            arrival = start + min(words, REQUEST_PAYLOAD) * _WORD_SECONDS
            if first < self._fed.consumed or self._consumed_at(arrival) >= first:
                self._fed = _Sighting(arrival, first, first)

    def note_answer(self, now: float, tag: int, consumed: int, received: int) -> None:
        before, seen = self._seen, _Sighting(self._departures[tag], consumed, received)
        if seen.time <= before.time or consumed < before.consumed:
            return  # a repeat, or one that was overtaken
        round_trip = now - seen.time
        self._round_trip += (min(round_trip, 2 * _HORIZON_SECONDS) - self._round_trip) / 8
        if round_trip < 0:  # a loopback, which is faster than any wire
            self._wire_free, seen = now, seen._replace(time=now)
        self._seen = seen
        paused = self._pauses and consumed >= self._pauses[0].position
        if not paused and round_trip < _HORIZON_SECONDS:
            self._learn_rate(before, seen)
        self._learn_pauses(before, seen)

    def _learn_rate(self, before: _Sighting, seen: _Sighting) -> None:
        """Time in which the core was short of words says little, unless it is brief."""
        words, seconds = seen.consumed - before.consumed, seen.time - before.time
        supplied = seen.consumed < before.received or seconds < 3 * TICK_SECONDS
        if supplied and seen.consumed < seen.received and seconds < _HORIZON_SECONDS:
            kept = math.exp(-words / _MEMORY_WORDS)
            self._words, self._seconds = self._words * kept + words, self._seconds * kept + seconds

    def _learn_pauses(self, before: _Sighting, seen: _Sighting) -> None:
        while self._pauses and seen.consumed >= (pause := self._pauses[0]).position:
            if before.consumed < pause.position:
                pause.begins = min(seen.time, before.time + self._time_for(before, pause.position))
            if seen.consumed <= pause.position + _QUEUED_WORDS:
                return
            self._end_pause(seen.time + self._time_for(seen, pause.position))

    def _end_pause(self, time: float) -> None:
        pause = self._pauses.popleft()
        pause.seconds = max(time - pause.begins, 0.0)
        self._past_pauses.append(pause)

    def _time_for(self, start: _Sighting, position: int) -> float:
        return (position - start.consumed) * self._seconds / self._words if self._words else 0.0

    def _foresees(self, now: float) -> bool:
        fresh = now - max(self._seen.time, self._fed.time) < _HORIZON_SECONDS
        return fresh and _QUICK_SECONDS < self._round_trip < _HORIZON_SECONDS

    def _consumed_at(self, time: float) -> int:
        """Were the core never again short of words."""
        if not self._words:
            return self._seen.consumed
        rate, foreseen = self._words / self._seconds, []
        for start, position, _ in self._starts():
            for pause in self._pauses:
                if self._seen.consumed >= pause.position:
                    begins = pause.begins
                elif position < pause.position:
                    begins = start + (pause.position - position) / rate
                else:
                    continue
                if begins >= time:
                    break
                start, position = max(start, begins + pause.seconds), max(position, pause.position)
            foreseen.append(position + int(rate * max(time - start, 0)))
        return min(foreseen)

    def _starts(self) -> tuple[_Sighting, ...]:
        """The core is no further on than either of these allows."""
        return (self._seen, self._fed) if self._fed.time > self._seen.time else (self._seen,)
