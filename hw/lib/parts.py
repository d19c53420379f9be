"""Registers, memories and trees that the blocks are built from.

Pipeline registers have no reset, which spares the chip a net to most of its flip-flops. They
flush instead, so a reset must last `RESET_CYCLES`.
"""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Const, Elaboratable, Module, Mux, Signal, Value
from amaranth.hdl import Assert, ShapeLike
from amaranth.lib import stream
from amaranth.lib.memory import Memory
from amaranth.utils import ceil_log2

RESET_CYCLES = 32
BLOCK_RAM_LATENCY = 2  # its output is slow and far from the fabric, so a register follows it
ROOM_LATENCY = 2  # from a push into a queue to its effect on `has_room`


def register(shape: ShapeLike) -> Any:
    """A register that is always written before it is read, and so needs no reset."""
    return Signal(shape, reset_less=True, src_loc_at=1)


def delayed(m: Module, value: Any, cycles: int = 1, *, shape: ShapeLike | None = None) -> Any:
    """`value`, `cycles` later, and cut to `shape` if one is given. Call it outside any `If`."""
    for _ in range(cycles):
        later = Signal(shape or value.shape(), reset_less=True, src_loc_at=1)
        m.d.sync += later.eq(value)
        value = later
    return value


def own_net(m: Module, value: Value) -> Signal:
    """`value` on a net of its own. Synthesis would else trade its few levels of logic for area."""
    net = Signal(value.shape(), attrs={"keep": 1}, src_loc_at=1)
    m.d.comb += net.eq(value)
    return net


def count_round(m: Module, counter: Any, last: Any) -> None:
    """Step `counter`, from `last` back to zero."""
    m.d.sync += counter.eq(Mux(counter == last, 0, counter + 1))


def lookup(table: Sequence[int], index: Value) -> Value:
    """`table[index]` as plain logic, where arithmetic would become a carry chain."""
    bits = max(*table, 1).bit_length()
    return Cat(
        Const(sum((entry >> bit & 1) << i for i, entry in enumerate(table))).bit_select(index, 1)
        for bit in range(bits)
    )


def tree_latency(terms: int) -> int:
    return int(ceil_log2(terms))


def adder_tree(m: Module, terms: Sequence[Value]) -> Value:
    """The sum of `terms`, `tree_latency(len(terms))` cycles later."""
    while len(terms) > 1:
        pairs = [terms[i : i + 2] for i in range(0, len(terms), 2)]
        terms = [delayed(m, sum(pair[1:], pair[0])) for pair in pairs]
    return terms[0]


class Ram:
    """A memory with one write port. Reading the address being written is undefined in a block.

    It is made of LUTs unless `block` names it. The boards' floorplan places blocks by that name.
    """

    def __init__(
        self, m: Module, shape: ShapeLike, depth: int, *, block: str | None = None
    ) -> None:
        self._m = m
        style = "block" if block else "distributed"
        self._memory = Memory(
            shape=shape, depth=depth, init=[], attrs={"ram_style": style, "no_rw_check": 1}
        )
        self._latency = BLOCK_RAM_LATENCY if block else 0
        if block:
            m.submodules[block] = self._memory
        else:
            m.submodules += self._memory

    def write(self, address: Any, value: Any, enable: Any) -> None:
        port = self._memory.write_port()
        self._m.d.comb += [port.addr.eq(address), port.data.eq(value), port.en.eq(enable)]

    def read(self, address: Any) -> Any:
        """The word at `address`: at once from LUTs, BLOCK_RAM_LATENCY cycles later from a block."""
        port = self._memory.read_port(domain="comb")
        self._m.d.comb += port.addr.eq(address)
        return delayed(self._m, port.data, self._latency)


class ContextStore:
    """A value for each of a few `contexts`, read at once: in LUTs, or in a register if only one."""

    def __init__(self, m: Module, shape: ShapeLike, contexts: int) -> None:
        self._m = m
        self._store = Ram(m, shape, contexts) if contexts > 1 else register(shape)

    def write(self, context: Any, value: Any, enable: Any) -> None:
        if isinstance(self._store, Ram):
            self._store.write(context, value, enable)
        else:
            with self._m.If(enable):
                self._m.d.sync += self._store.eq(value)

    def read(self, context: Any) -> Any:
        return self._store.read(context) if isinstance(self._store, Ram) else self._store


class Simulated:
    """The platform for which the gateware checks itself. No chip pays for those checks."""


class _Check(Elaboratable):
    def __init__(self, condition: Value, message: str) -> None:
        self._condition, self._message = condition, message

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        if isinstance(platform, Simulated):
            m.d.sync += Assert(self._condition, self._message)
        return m


class Queue:
    """A FIFO behind a pipeline that cannot stall: its writer asks for room beforehand.

    `head` is the oldest entry while `valid`, from two cycles after its push until `pop`.
    Amaranth's FIFOs count their level, which puts two more LUTs behind `pop`. That is the core's
    slowest path, so here it only enables registers. `depth` is a power of two. An overflow
    stops a simulation.
    """

    def __init__(self, m: Module, shape: ShapeLike, depth: int) -> None:
        self._m, self._depth = m, depth
        self._ram = Ram(m, shape, depth)
        self._written, self._read = Signal(range(2 * depth)), Signal(range(2 * depth))
        self._level = (self._written - self._read)[: len(self._read)]
        m.submodules += _Check(self._level <= depth, "a queue overflowed")
        self.head, self.valid, self.pop = register(shape), Signal(), Signal()
        oldest, stored = self._ram.read(self._read[:-1]), self._written != self._read
        with m.If(self.pop | ~self.valid):
            m.d.sync += [self.head.eq(oldest), self.valid.eq(stored)]
            m.d.sync += self._read.eq(self._read + stored)

    def push(self, value: Any, enable: Any) -> None:
        self._ram.write(self._written[:-1], value, enable)
        with self._m.If(enable):
            self._m.d.sync += self._written.eq(self._written + 1)

    def has_room(self, entries: int) -> Any:
        """Whether `entries` more fit, counting from the pushes of ROOM_LATENCY cycles ago."""
        if not 0 < entries <= self._depth:
            raise ValueError(f"a queue of {self._depth} never has room for {entries}")
        return delayed(self._m, self._level <= self._depth - entries)

    def admits(self, *, latency: int, extra: int = 0) -> Any:
        """Whether a pipeline may start an entry now that it will push `latency` cycles later.

        It starts one a cycle at most, and may push `extra` more without asking.
        """
        return self.has_room(ROOM_LATENCY + latency + extra)

    def fill_from(self, source: stream.Interface) -> None:
        self._m.d.comb += source.ready.eq(self.admits(latency=0))
        self.push(source.payload, source.valid & source.ready)

    def drain_to(self, sink: stream.Interface) -> None:
        self._m.d.comb += [
            sink.payload.eq(self.head),
            sink.valid.eq(self.valid),
            self.pop.eq(sink.ready),
        ]


def always_ready(shape: ShapeLike) -> stream.Signature:
    """A stream that cannot be stalled."""
    return stream.Signature(shape, always_ready=True)
