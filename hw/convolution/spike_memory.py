"""The memory that holds every layer's ring of spikes."""

from typing import Any

from amaranth import Array, Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw.core.messages import Lines, PoolAddress
from segsnn.hw.lib.parts import Ram, count_round, delayed, flow
from segsnn.hw.limits import ENGINES, KERNEL, LANES, POOL_BANKS

READ_LATENCY = 6

# After a `turn`, hold `lines` for 12 cycles. Word j of line k is in `words[k]`
# j + k + READ_LATENCY cycles after the first of them.
ReadPort = wiring.Signature(
    {"turn": In(1), "lines": Out(Lines), "words": In(data.ArrayLayout(LANES, KERNEL))}
)


class PoolWrite(data.Struct):
    word: LANES
    address: PoolAddress


class Pool(wiring.Component):
    """Twelve banks that give each of twelve scanners a word every cycle, with no arbiter.

    A line is one word from each bank. The scanners start their lines in turn, and an address
    moves on one bank a cycle, so no two scanners ever want the same bank.
    """

    reads: In(ReadPort).array(ENGINES)
    write: In(flow(PoolWrite))

    def __init__(self, *, lines: int) -> None:
        self._lines = lines
        super().__init__()

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        turn = Signal(range(POOL_BANKS))
        count_round(m, turn, POOL_BANKS - 1)

        offered = []
        for engine, port in enumerate(self.reads):
            early = delayed(m, turn == (engine * KERNEL - 2) % POOL_BANKS)
            m.d.sync += port.turn.eq(early)
            line: Any = 0
            selected = port.turn
            for row in range(KERNEL):
                selected = delayed(m, selected)
                line |= Mux(selected, port.lines[row], 0)
            offered.append(delayed(m, line))
        address = offered[0] | offered[1] | offered[2] | offered[3]

        write, writing = delayed(m, self.write.payload), delayed(m, self.write.valid)
        words = []
        for bank in range(POOL_BANKS):
            address = delayed(m, address)
            ram = Ram(m, LANES, self._lines, block=f"bank_{bank}")
            enable = delayed(m, writing & (write.address.bank == bank))
            ram.write(delayed(m, write.address.line), delayed(m, write.word), enable)
            words.append(ram.read(address))

        # Scanner p's word is in bank (turn - 5 - p) % 12: rotate by that in two stages.
        def digit(lag: int, place: int, base: int) -> Signal:
            values = [(t - lag) % POOL_BANKS // place % base for t in range(POOL_BANKS)]
            return delayed(m, Array(values)[turn], shape=2)

        fine, coarse = digit(4, 1, KERNEL), digit(5, KERNEL, ENGINES)
        partly = [
            delayed(m, Array(words[(by - i) % POOL_BANKS] for by in (0, 1, 2, 2))[fine])
            for i in range(POOL_BANKS)
        ]
        rotated = [
            delayed(m, Array(partly[(p - KERNEL * by) % POOL_BANKS] for by in range(4))[coarse])
            for p in range(POOL_BANKS)
        ]
        for engine, port in enumerate(self.reads):
            m.d.comb += port.words.eq(Cat(rotated[engine * KERNEL : (engine + 1) * KERNEL]))
        return m


def advance(m: Module, address: Any, words: Any) -> None:
    """Move a `PoolAddress` register on by up to a line."""
    bank = address.bank + words
    wraps = bank >= POOL_BANKS
    m.d.sync += address.bank.eq(Mux(wraps, bank - POOL_BANKS, bank))
    with m.If(wraps):
        m.d.sync += address.line.eq(address.line + 1)
