"""Turns words of spikes into weight addresses, one a cycle, skipping silence."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw.lib.parts import Queue, delayed, flow, lookup, state
from segsnn.hw.limits import LANES, POOL_BANKS
from segsnn.hw.program import BLOCK_BITS

CHANNEL_BITS = (LANES - 1).bit_length()
LINE_AND_CONTROL = POOL_BANKS + 3  # a job ends and the next begins in three steps


class Word(data.Struct):
    spikes: LANES
    block: BLOCK_BITS
    wanted: 1  # else `spikes` is to be read as silence
    ends_step: 1


class Pending(data.Struct):
    spikes: LANES
    block: BLOCK_BITS
    any_spike: 1
    several: 1
    ends_step: 1


class Token(data.Struct):
    """One spike. A silent step has one token that is not a `spike`."""

    address: CHANNEL_BITS + BLOCK_BITS
    spike: 1
    ends_step: 1


def count_to_three(word: Value) -> Value:
    """How many bits are set, saturating at 3, in one LUT for each halving."""
    counts = [
        lookup([min(n.bit_count(), 3) for n in range(16)], word.word_select(i, 4))
        for i in range(len(word) // 4)
    ]
    sums = [min(n // 4 + n % 4, 3) for n in range(16)]
    while len(counts) > 1:
        counts = [lookup(sums, Cat(counts[i : i + 2])) for i in range(0, len(counts), 2)]
    return counts[0]


class Scanner(wiring.Component):
    """A step of n spikes takes max(n, 1) cycles, however many words it has.

    `room` and `room_for_two` are as `Fetcher` takes them.
    """

    words: In(flow(Word))
    room: Out(1)
    room_for_two: Out(1)
    tokens: Out(stream.Signature(Token))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        words, tokens = Queue(m, Pending, 32), Queue(m, Token, 16)
        tokens.drain_to(self.tokens)
        m.d.comb += [
            self.room.eq(words.has_room(LINE_AND_CONTROL + 4)),
            self.room_for_two.eq(words.has_room(LINE_AND_CONTROL + POOL_BANKS + 1)),
        ]
        self._drop_silence(m, words)

        running = tokens.has_room(4)
        current, active = state(Pending), Signal()
        several = Signal()
        below = current.spikes - 1
        m.d.comb += words.pop.eq(running & ~several)
        with m.If(running & several):
            m.d.sync += current.spikes.eq(current.spikes & below)
            m.d.sync += several.eq(count_to_three(current.spikes).all())
        with m.Elif(running):
            m.d.sync += [current.eq(words.head), active.eq(words.valid)]
            m.d.sync += several.eq(words.valid & words.head.several)

        lowest = delayed(m, current.spikes & ~below, shape=LANES)
        channel = Cat(
            (lowest & sum(1 << i for i in range(LANES) if i >> bit & 1)).any()
            for bit in range(CHANNEL_BITS)
        )
        rest = delayed(m, Cat(current.block, current.any_spike, current.ends_step & ~several))
        tokens.push(Cat(channel, rest), delayed(m, running & active))
        return m

    def _drop_silence(self, m: Module, words: Queue) -> None:
        """Hold each word back until the next spike, so that a step's last one can be marked."""
        word, arrives = delayed(m, self.words.payload), delayed(m, self.words.valid)
        incoming = self.words.payload
        count = delayed(
            m, Mux(self.words.valid & incoming.wanted, count_to_three(incoming.spikes), 0)
        )
        held, holding = state(Pending), Signal()
        leaves = holding & (held.ends_step | count.any())
        words.push(held, leaves)

        with m.If(leaves | ~holding):
            m.d.sync += [
                held.spikes.eq(word.spikes),
                held.block.eq(word.block),
                held.any_spike.eq(count.any()),
                held.several.eq(count[1]),
                holding.eq(arrives & (count.any() | word.ends_step)),
            ]
        m.d.sync += held.ends_step.eq(arrives & word.ends_step)
