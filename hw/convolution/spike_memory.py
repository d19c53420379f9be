"""The memory that holds every layer's ring of spikes."""

from functools import reduce
from operator import or_
from typing import Any

from amaranth import Array, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from segsnn.hw.core.messages import address_layout, lines_layout
from segsnn.hw.lib.block import Block
from segsnn.hw.lib.parts import BLOCK_RAM_LATENCY, Ram, always_ready, count_round, delayed
from segsnn.hw.limits import KERNEL, Limits

SHALLOWEST_BLOCK_RAM = 512
ADDRESS_LATENCY = 2  # from a scanner's line to the first bank
ROTATION_LATENCY = 2


def page_depths(limits: Limits) -> list[int]:
    """A bank as powers of two, each of which block RAMs hold with no multiplexer behind them."""
    if limits.ring_lines <= SHALLOWEST_BLOCK_RAM:
        return [limits.ring_lines]
    shallow = -(-limits.ring_lines // SHALLOWEST_BLOCK_RAM)
    bits = reversed(range(shallow.bit_length()))
    return [SHALLOWEST_BLOCK_RAM << bit for bit in bits if shallow >> bit & 1]


def bank_latency(limits: Limits) -> int:
    """Choosing among pages takes a cycle of its own."""
    return BLOCK_RAM_LATENCY + (len(page_depths(limits)) > 1)


def read_latency(limits: Limits) -> int:
    return ADDRESS_LATENCY + bank_latency(limits) + ROTATION_LATENCY


def read_port(limits: Limits) -> wiring.Signature:
    """An engine's port. After a `turn`, it holds `lines` until the next.

    Word j of line k is in `words[k]` j + k + `read_latency` cycles after the first such cycle.
    """
    words = data.ArrayLayout(limits.lanes, KERNEL)
    return wiring.Signature({"turn": In(1), "lines": Out(lines_layout(limits)), "words": In(words)})


def write_layout(limits: Limits) -> data.StructLayout:
    return data.StructLayout({"word": limits.lanes, "address": address_layout(limits)})


def advance(m: Module, limits: Limits, address: Any, geometry: Any) -> None:
    """Move a register of `address_layout` on to a task's next output."""
    bank, lines = address.bank + geometry.step_banks, geometry.step_lines
    wraps = bank >= limits.banks
    m.d.sync += [
        address.bank.eq(Mux(wraps, bank - limits.banks, bank)),
        address.line.eq(Mux(wraps, address.line + (lines + 1), address.line + lines)),
    ]


class SpikeMemory(Block):
    """As many banks as scanners, which give each scanner a word every cycle with no arbiter.

    A line is one word from each bank. The scanners start their lines in turn, and a line's number
    moves on one bank a cycle, so no two scanners ever want the same bank.

    reads  a `read_port` for each engine
    write  one word a cycle, which is in its bank three cycles later
    """

    def __init__(self, limits: Limits) -> None:
        super().__init__(
            limits,
            reads=In(read_port(limits)).array(limits.engines),
            write=In(always_ready(write_layout(limits))),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        banks = self.limits.banks
        turn = Signal(range(banks))  # the scanner whose line is taken
        count_round(m, turn, banks - 1)

        offers = []
        for engine, port in enumerate(self.reads):
            # `port.turn` is a cycle before its first scanner's, and two registers lead to it.
            m.d.sync += port.turn.eq(delayed(m, turn == (engine * KERNEL - 3) % banks))
            taken = [delayed(m, port.turn, 1 + scanner) for scanner in range(KERNEL)]
            lines = (Mux(now, line, 0) for now, line in zip(taken, port.lines, strict=True))
            offers.append(delayed(m, reduce(or_, lines)))

        line_at_bank = [delayed(m, reduce(or_, offers))]
        for _ in range(banks - 1):
            line_at_bank.append(delayed(m, line_at_bank[-1]))
        write, writes = delayed(m, self.write.payload), delayed(m, self.write.valid)
        by_bank = [
            self._bank(m, bank, line, write, writes & (write.address.bank == bank))
            for bank, line in enumerate(line_at_bank)
        ]
        by_scanner = self._rotate(m, by_bank, turn)
        for engine, port in enumerate(self.reads):
            m.d.comb += port.words.eq(Cat(by_scanner[engine * KERNEL : (engine + 1) * KERNEL]))
        return m

    def _bank(self, m: Module, bank: int, line: Value, write: Any, writes: Value) -> Value:
        """The bank's word of `line`, `bank_latency` cycles later."""
        depths = page_depths(self.limits)
        written_line, written_word = delayed(m, write.address.line), delayed(m, write.word)
        pages = []
        for page, depth in enumerate(depths):
            low_bits = ceil_log2(depth)
            number = sum(depths[:page]) >> low_bits
            ram = Ram(m, self.limits.lanes, depth, block=f"bank_{bank}_page_{page}")
            mine = write.address.line >> low_bits == number
            ram.write(written_line, written_word, delayed(m, writes & mine))
            wanted = delayed(m, line >> low_bits == number, BLOCK_RAM_LATENCY)
            pages.append((wanted, ram.read(line)))
        if len(pages) == 1:
            return pages[0][1]
        return delayed(m, reduce(or_, (Mux(wanted, word, 0) for wanted, word in pages)))

    def _rotate(self, m: Module, by_bank: list[Value], turn: Value) -> list[Value]:
        """Scanner s has its word in bank `(shift - s) % banks`, where `shift` follows `turn`.

        A first stage rotates by `shift % KERNEL`, and a second by whole engines.
        """
        banks = self.limits.banks

        def shifts(stage: int) -> list[int]:
            """For each turn, the shift that `stage` needs in the next cycle."""
            lag = ADDRESS_LATENCY + bank_latency(self.limits) + stage - 1
            return [(now - lag) % banks for now in range(banks)]

        fine = delayed(m, Array(shift % KERNEL for shift in shifts(0))[turn], shape=2)
        coarse = delayed(m, Array(shift // KERNEL for shift in shifts(1))[turn], shape=2)

        def choose(words: list[Value], index: Value) -> Any:
            # Repeating the last word spares the logic that would give zero for an unused index.
            return delayed(m, Array(words + words[-1:] * (4 - len(words)))[index])

        partly = [
            choose([by_bank[(by - place) % banks] for by in range(KERNEL)], fine)
            for place in range(banks)
        ]
        return [
            choose([partly[(scanner - by) % banks] for by in range(0, banks, KERNEL)], coarse)
            for scanner in range(banks)
        ]
