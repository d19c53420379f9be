"""Turns words of spikes into weight addresses, one a cycle, skipping silence."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from segsnn.hw.convolution.fetcher import Margins, word_layout
from segsnn.hw.lib.block import Block
from segsnn.hw.lib.parts import Queue, always_ready, delayed, lookup, register
from segsnn.hw.limits import Limits

QUEUE_LATENCY = 2  # from a word to its place in the queue, unless it is held back


def token_layout(limits: Limits) -> data.StructLayout:
    """One spike. A silent step has one token that is not a `spike`."""
    return data.StructLayout({"address": range(limits.weight_words), "spike": 1, "ends_step": 1})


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


class Scanner(Block):
    """A step of n spikes takes max(n, 1) cycles, however many words it has.

    words   from the fetcher
    room    whether the fetcher may start a line, by its `Margins`
    tokens  the spikes, each word's from its lowest channel up; the first leaves eight cycles
            after its word at the soonest
    """

    def __init__(self, limits: Limits) -> None:
        super().__init__(
            limits,
            words=In(always_ready(word_layout(limits))),
            room=Out(Margins.ROOM),
            tokens=Out(stream.Signature(token_layout(limits))),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        lanes = self.limits.lanes
        pending = data.StructLayout(
            {
                "spikes": lanes,
                "block": range(self.limits.weight_blocks),
                "any_spike": 1,
                "several": 1,
                "ends_step": 1,
            }
        )
        words, tokens = Queue(m, pending, 32), Queue(m, token_layout(self.limits), 16)
        tokens.drain_to(self.tokens)
        m.d.comb += self.room.eq(Margins.for_words(self.limits, QUEUE_LATENCY).room_in(words))
        self._drop_silence(m, words)

        # Each cycle takes the lowest spike out of `current`, or replaces it if that is its last.
        running = tokens.admits(latency=1)
        current, active, several = register(pending), Signal(), Signal()
        below = current.spikes - 1
        m.d.comb += words.pop.eq(running & ~several)
        with m.If(running & several):
            m.d.sync += current.spikes.eq(current.spikes & below)
            m.d.sync += several.eq(count_to_three(current.spikes).all())
        with m.Elif(running):
            m.d.sync += [current.eq(words.head), active.eq(words.valid)]
            m.d.sync += several.eq(words.valid & words.head.several)

        lowest = delayed(m, current.spikes & ~below, shape=lanes)
        channel = Cat(
            (lowest & sum(1 << lane for lane in range(lanes) if lane >> bit & 1)).any()
            for bit in range(exact_log2(lanes))
        )
        token = Signal(token_layout(self.limits))
        m.d.comb += [
            token.address.eq(Cat(channel, delayed(m, current.block))),
            token.spike.eq(delayed(m, current.any_spike)),
            token.ends_step.eq(delayed(m, current.ends_step & ~several)),
        ]
        tokens.push(token, delayed(m, running & active))
        return m

    def _drop_silence(self, m: Module, words: Queue) -> None:
        """Hold each word back until the next spike, so that a step's last one can be marked."""
        incoming = self.words.payload
        count = delayed(
            m, Mux(self.words.valid & incoming.wanted, count_to_three(incoming.spikes), 0)
        )
        counted, arrives = delayed(m, incoming), delayed(m, self.words.valid)
        held, holding = register(words.head.shape()), Signal()
        leaves = holding & (held.ends_step | count.any())
        words.push(held, leaves)

        with m.If(leaves | ~holding):
            m.d.sync += [
                held.spikes.eq(counted.spikes),
                held.block.eq(counted.block),
                held.any_spike.eq(count.any()),
                held.several.eq(count[1]),
                holding.eq(arrives & (count.any() | counted.ends_step)),
            ]
        m.d.sync += held.ends_step.eq(arrives & counted.ends_step)
