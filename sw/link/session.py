"""A session with a device: a reliable pipe over a transport that may lose or damage packets."""

import contextlib
import math
import secrets
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from zlib_ng.zlib_ng import crc32

from segsnn.hw.link.packets import COMMAND_WORDS, LINK_VERSION, REQUEST_PAYLOAD, TAGS, Ask, Status
from segsnn.sw.link.codec import Outbox, decode_answer, encode_request, take_replies
from segsnn.sw.link.pacer import Pacer
from segsnn.sw.link.transports import Transport

SILENCE_SECONDS = 5.0  # with no answer
STALL_SECONDS = 30.0  # with answers but no progress; emulation is slow
ABANDONED_SECONDS = 2.0  # after which another host takes a quiet session over
_KEEPALIVE_SECONDS = 0.2
_SHORTEST_WAIT, _LONGEST_WAIT = 0.002, 0.2
_WORDS_PER_ANSWER = 4 * REQUEST_PAYLOAD
_SHORTEST_BURST = 2 * REQUEST_PAYLOAD  # as each send costs the host about a packet's time

_ANSWER, _OPEN, _CLOSE = Ask.ANSWER.value, Ask.OPEN.value, Ask.CLOSE.value
_IS_OPEN, _YOURS, _GAP = (flag.value for flag in Status)


class LinkError(RuntimeError):
    """The device is silent, busy or faulty, or has been reset. The session is over."""


def _ahead(position: int, of: int) -> int:
    """How far a 32-bit position lies beyond an unbounded count; negative if it is behind."""
    return (position - of + 2**31) % 2**32 - 2**31


@dataclass
class _Batch:
    """The commands of one `submit`, which begin at position `start`."""

    commands: memoryview
    start: int
    end: int
    replies_due: int
    replies: list[bytes] = field(default_factory=list)
    done: bool = False

    def words(self, first: int, stop: int) -> memoryview:
        """Those that it has of these positions."""
        return self.commands[4 * max(first - self.start, 0) : 4 * max(stop - self.start, 0)]


class Session:
    """A `Pipe` to a device. It owns the transport, and keeps other hosts out until closed.

    Packets are timed by `clock`, which a transport in simulated time replaces.
    """

    def __init__(
        self, transport: Transport, clock: Callable[[], float] = time.perf_counter
    ) -> None:
        self._transport, self._clock = transport, clock
        self._id = secrets.randbits(32)
        self._outbox, self._pacer = Outbox(self._id), Pacer(clock())
        self._epoch = self._tag = 0
        self._answered = True  # the newest question has been
        self._batches: deque[_Batch] = deque()  # that are not done
        self._submitted = self._sent = self._delivered = self._consumed = 0  # command words
        self._verified = self._digest = 0  # the words that the device's digest has covered
        self._received, self._packed = 0, bytearray()  # reply words, and those of no whole reply
        self._replies: deque[bytes] = deque()  # that no batch has taken yet
        self._wait = _SHORTEST_WAIT  # for an answer, before asking again
        self._waited = self._silence = 0.0  # since that wait began, and since the last answer
        self._lock, self._closed = threading.Lock(), False
        with self._in_use():
            self.clock_hz: int = self._open().clock_hz
        self._epoch = 1
        threading.Thread(target=_keep_alive, args=[weakref.ref(self)], daemon=True).start()

    def exchange(self, commands: bytes, replies: int) -> list[bytes]:
        return self.submit(commands, replies)()

    def submit(self, commands: bytes, replies: int) -> Callable[[], list[bytes]]:
        """Send `commands`, and return a function that waits for their replies.

        Packets move only within these two calls. This one ends as the last word leaves, so the
        caller's next work falls into the time that the core takes to finish.
        """
        if len(commands) % 4:
            raise ValueError(f"{len(commands)} bytes are not whole words")
        with self._in_use():
            self._catch_up()
            start, self._submitted = self._submitted, self._submitted + len(commands) // 4
            batch = _Batch(memoryview(bytes(commands)), start, self._submitted, replies)
            self._batches.append(batch)
            if replies:
                self._pacer.expect_pause(batch.end, batch.end - start)
            self._settle()
            self._work_until(lambda: self._sent >= batch.end)

        def collect() -> list[bytes]:
            if not batch.done:
                with self._in_use():
                    self._work_until(lambda: batch.done)
            return batch.replies

        return collect

    def close(self) -> None:
        with self._lock:
            self._end()

    @contextlib.contextmanager
    def _in_use(self) -> Iterator[None]:
        """Any failure, Ctrl-C included, leaves the core mid-command, and so ends the session."""
        with self._lock:
            if self._closed:
                raise self._error("is no longer connected")
            try:
                yield
            except BaseException as error:
                self._end()
                if isinstance(error, OSError):
                    raise self._error(f"was disconnected: {error}") from error
                raise

    def _end(self) -> None:
        if not self._closed:
            self._closed = True
            with contextlib.suppress(OSError):
                for _ in range(2):
                    self._transport.send(self._request(_CLOSE, self._sent))
            self._transport.close()

    def _error(self, what: str) -> LinkError:
        return LinkError(f"the device at {self._transport.url} {what}")

    def _new_tag(self) -> int:
        self._tag, self._answered = (self._tag + 1) % TAGS, False
        return self._tag

    def _request(self, flags: int, position: int) -> bytes:
        tag = self._new_tag() if flags & _ANSWER else self._tag
        header = (self._id, LINK_VERSION, flags, self._epoch, tag)
        return encode_request(*header, position % 2**32, self._received % 2**32)

    def _listen(self, most: float = math.inf) -> tuple[list[Any], float]:
        """This session's answers and the time taken: none after `most`, or once one is overdue."""
        began, waited, most = self._clock(), 0.0, min(most, self._wait - self._waited)
        answers: list[Any] = []
        while True:
            for packet in self._transport.receive(max(most - waited, 0.0)):
                if (answer := decode_answer(packet)) and answer.session == self._id:
                    answers.append(answer)
            # Capped, so that a suspended host does not blame the device.
            waited = min(self._clock() - began, _LONGEST_WAIT)
            if answers or waited >= most:
                break
        self._waited += waited
        if answers or self._waited >= self._wait:
            # The wait follows the device's pace, be it a board's or an emulator's.
            wait = 0.8 * self._wait + self._waited if answers else 2 * self._wait
            self._wait, self._waited = min(max(wait, _SHORTEST_WAIT), _LONGEST_WAIT), 0.0
            self._answered |= not answers
        self._silence = 0.0 if answers else self._silence + waited
        if self._silence > SILENCE_SECONDS:
            raise self._error(f"does not answer. Check that {self._transport.advice}")
        return answers, waited

    def _open(self) -> Any:
        flags, activity, elapsed = _ANSWER, 0, 0.0
        owner_seen: tuple[int, float] | None = None  # its activity, and when
        while elapsed < STALL_SECONDS:
            self._transport.send(self._request(flags, activity))
            answers, waited = self._listen()
            elapsed += waited
            for answer in answers:
                if answer.version != LINK_VERSION:
                    raise self._error(
                        f"speaks link version {answer.version}, not {LINK_VERSION}: "
                        "build and flash it again"
                    )
                if answer.flags & _YOURS:
                    return answer
                activity, flags = answer.activity, _ANSWER | _OPEN
                if answer.flags & _IS_OPEN:
                    owner_seen = owner_seen or (activity, time.monotonic())
                    if time.monotonic() - owner_seen[1] < ABANDONED_SECONDS:
                        flags = _ANSWER
                        time.sleep(_KEEPALIVE_SECONDS / 4)
                    elif activity != owner_seen[0]:
                        raise self._error("is in use by another host")
        raise self._error("answers, but does not open a session: reset it")

    def _catch_up(self) -> None:
        """Take the answers that came while the caller was away: the core may wait for the room."""
        while self._batches and (answers := self._listen(0.0)[0]):
            for answer in answers:
                self._take(answer)

    def _work_until(self, finished: Callable[[], bool]) -> None:
        stalled = 0.0
        while not finished():
            self._send()
            if finished():
                break
            now, before = self._clock(), self._consumed + self._received
            answers, waited = self._listen(self._pacer.next_tick(now) - now)
            for answer in answers:
                self._take(answer)
            stalled = stalled + waited if self._consumed + self._received == before else 0.0
            if stalled > STALL_SECONDS:
                batch = self._batches[0]
                raise self._error(
                    f"is stuck: it took {min(self._consumed, batch.end) - batch.start} of "
                    f"{batch.end - batch.start} words, and sent {len(self._replies)} of "
                    f"{batch.replies_due} replies. Does the network pass 1500 bytes?"
                )

    def _send(self) -> None:
        """Send what the buffer has room for. Only an answer's report of a gap causes a repeat."""
        now, began = self._clock(), max(self._sent, self._delivered)
        limit = max(self._consumed + COMMAND_WORDS, self._pacer.limit(now, began))
        self._sent = began
        for batch in self._batches:
            first = self._sent
            if first < batch.end <= limit:
                self._send_words(now, batch, batch.end)
            elif first < batch.end and limit - first >= _SHORTEST_BURST:
                self._send_words(now, batch, limit - (limit - first) % REQUEST_PAYLOAD)
        if self._sent == began and (self._answered or now >= self._pacer.next_tick(now)):
            self._transport.send(self._request(_ANSWER, began))
            self._pacer.note_burst(now, began, [(self._tag, began)])

    def _send_words(self, now: float, batch: _Batch, stop: int) -> None:
        first, self._sent = self._sent, stop
        # A slow device is asked more often, lest its work on a few packets pass for silence.
        stride = REQUEST_PAYLOAD if self._wait > _LONGEST_WAIT / 4 else _WORDS_PER_ANSWER
        questions = [(self._new_tag(), end) for end in (*range(first + stride, stop, stride), stop)]
        words, acknowledged = batch.words(first, batch.end), self._received % 2**32
        self._transport.send(self._outbox.burst(words, first, questions, self._epoch, acknowledged))
        self._pacer.note_burst(now, first, questions)

    def _take(self, answer: Any) -> None:
        """Learn from an answer, however old."""
        if not answer.flags & _YOURS:
            if answer.epoch == 0:  # late, from before the session opened
                return
            taken = answer.flags & _IS_OPEN
            raise self._error("was taken over by another host" if taken else "has been reset")
        self._answered |= answer.tag == self._tag
        delivered = self._delivered + _ahead(answer.received, self._delivered)
        consumed = self._consumed + _ahead(answer.consumed, self._consumed)
        self._delivered = max(self._delivered, delivered)
        self._consumed = max(self._consumed, consumed)
        self._pacer.note_answer(self._clock(), answer.tag, consumed, delivered)

        known = -_ahead(answer.position, self._received)
        if answer.epoch == self._epoch and (answer.flags & _GAP or known < 0):
            self._epoch, self._answered = self._epoch % 255 + 1, True
            if answer.flags & _GAP:
                self._sent = self._delivered
                self._pacer.note_loss()
        if known >= 0 and (words := answer.payload[4 * known :]):
            self._received += len(words) // 4
            self._packed += words
            self._replies += take_replies(self._packed, len(words))
        self._verify(consumed, answer.digest)
        self._settle()

    def _verify(self, consumed: int, digest: int) -> None:
        """Hold the device to the words that were sent, once it is through the oldest batch."""
        intact = self._delivered <= self._submitted
        if self._batches and consumed >= max(self._batches[0].end, self._verified + 1):
            for batch in self._batches:
                self._digest = crc32(batch.words(self._verified, consumed), self._digest)
            self._verified, intact = consumed, intact and digest == self._digest
        if not intact:
            raise self._error("passed its core other words than were sent: run `segsnn selftest`")

    def _settle(self) -> None:
        """Finish the batches whose words are verified, and whose replies have come."""
        while self._batches and self._batches[0].end <= self._verified:
            if len(self._replies) < self._batches[0].replies_due:
                return
            batch = self._batches.popleft()
            batch.replies = [self._replies.popleft() for _ in range(batch.replies_due)]
            batch.done = True
            self._pacer.note_reply(batch.end)
        if not self._batches and (self._replies or self._packed):
            raise self._error("sent more replies than were due")

    def _ping(self) -> bool:
        if self._lock.acquire(blocking=False):
            with contextlib.suppress(OSError):  # the next exchange reports it
                if not self._closed:
                    self._transport.send(self._request(0, self._sent))
            self._lock.release()
        return not self._closed


def _keep_alive(reference: "weakref.ref[Session]") -> None:
    """Show other hosts that the session is in use, for as long as the program holds it."""
    while (session := reference()) and session._ping():
        del session
        time.sleep(_KEEPALIVE_SECONDS)
