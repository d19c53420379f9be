"""A tiny core with the accelerator's ports, for tests of all that surrounds it."""

import functools

import numpy as np
from amaranth import Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from segsnn.boards.catalog import BOARDS
from segsnn.hw.core.messages import Activity
from segsnn.hw.protocol import Reply
from segsnn.sim.emulator import EmulatedBoard

LAST = 1 << 31  # the word's reply ends a reply
COPIES_SHIFT = 24  # 7 bits: how many reply words the word causes
REST = 1 << 23  # the core then takes no word for as many cycles as the low 16 bits say
VALUE_MASK = REST - 1


class StandIn(wiring.Component):
    """Replies with the running sum of all words, so that a lost or repeated one shows."""

    commands: In(stream.Signature(32))
    replies: Out(stream.Signature(Reply))
    busy: Out(1)
    activity: Out(Activity)

    def elaborate(self, platform):
        m = Module()
        copies, last = Signal(7), Signal()
        rest = Signal(16)
        word, total = self.commands.payload, self.replies.payload.word
        m.d.comb += [
            self.commands.ready.eq(~self.busy & (rest == 0)),
            self.replies.valid.eq(self.busy),
            self.replies.payload.last.eq(last & (copies == 1)),
        ]
        with m.If(rest != 0):
            m.d.sync += rest.eq(rest - 1)
        with m.If(self.commands.valid & self.commands.ready):
            m.d.sync += rest.eq(Mux(word & REST, word, 0))
            m.d.sync += [total.eq(total + word), last.eq(word[31])]
            m.d.sync += [copies.eq(word[COPIES_SHIFT:31]), self.busy.eq(word[COPIES_SHIFT:31] != 0)]
        with m.If(self.replies.valid & self.replies.ready):
            m.d.sync += [copies.eq(copies - 1), self.busy.eq(copies != 1)]
        return m


@functools.cache
def emulated(name):
    return EmulatedBoard(BOARDS[name], StandIn())


class Conversation:
    """Seeded commands for one stand-in since its reset, and the replies that they must cause."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.total = 0

    def check(self, pipe, words, *, replies=1, copies=1):
        commands, expected = self.draw(words, replies, copies)
        assert pipe.exchange(commands, replies) == expected

    def draw(self, words, replies, copies):
        """`replies` commands of `words` words, each word causing 0 to `copies` reply words."""
        values = self.random.integers(VALUE_MASK, size=(replies, words))
        counts = self.random.integers(copies + 1, size=values.shape)
        counts[:, -1] = 1
        values |= counts << COPIES_SHIFT
        values[:, -1] |= LAST
        totals = (self.total + values.cumsum().reshape(values.shape)).astype("<u4")
        self.total = int(totals[-1, -1])
        expected = [row.repeat(n).tobytes() for row, n in zip(totals, counts, strict=True)]
        return values.astype("<u4").tobytes(), expected
