"""The bus that carries `LOAD` commands to the tables, and their end of it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.hdl import ShapeLike
from amaranth.lib import data

from segsnn.hw.lib.parts import count_round, delayed, register
from segsnn.hw.protocol import Target


class Load(data.Struct):
    word: 32
    target: Target
    first: 1
    valid: 1


class Entry(NamedTuple):
    """An entry on its way into a table, with a write enable for each target."""

    value: Any
    index: Signal
    write: list[Value]


def words_in(shape: ShapeLike) -> int:
    return -(-len(Value.cast(Signal(shape))) // 32)


def gather(m: Module, bus: Any, shape: Any, depth: int, targets: Sequence[Target]) -> Entry:
    """Collect the words for `targets` into entries. The last one stays in `value`."""
    words = words_in(shape)
    word, first = delayed(m, bus.word), delayed(m, bus.first)
    selected = delayed(m, Cat(bus.valid & (bus.target == target) for target in targets))
    arriving = delayed(m, bus.valid & bus.target.as_value().matches(*(t.value for t in targets)))

    collected = register(32 * words)
    position, index = register(range(words)), register(range(depth))
    with m.If(arriving):
        m.d.sync += collected.eq(Cat(collected[32:], word))
        count_round(m, position, words - 1)
        with m.If(first):
            m.d.sync += position.eq(1 % words)
    complete = Mux(first, words == 1, position == words - 1)
    write = [delayed(m, enable & complete) for enable in selected]
    with m.If(arriving & first):
        m.d.sync += index.eq(0)
    with m.Elif(Cat(write).any()):
        m.d.sync += index.eq(index + 1)

    value = Signal(shape)
    m.d.comb += value.eq(collected)
    return Entry(value, index, write)
