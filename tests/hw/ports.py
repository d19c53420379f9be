"""Between Python values and the packed ports of a block under test."""

import cocotb
import numpy as np
from amaranth.lib import data
from cocotb.triggers import ClockCycles, RisingEdge

from segsnn.hw.lib.loader import Load
from segsnn.hw.protocol import Header

# Every stream is tested with input gaps, output stalls, both and neither.
with_gaps_and_stalls = cocotb.parametrize(gaps=[0.0, 0.4], stalls=[0.0, 0.7])
bench = cocotb.test(timeout_time=2, timeout_unit="ms")


def pack(layout, **fields):
    return layout.const(fields).as_bits()


def unpack(layout, value):
    return data.Layout.cast(layout).from_bits(int(value))


def join(values, bits):
    return sum((int(value) % 2**bits) << bits * i for i, value in enumerate(values))


def tables(commands):
    """The target and the words of each LOAD command."""
    words = np.frombuffer(commands, "<u4").tolist()
    while words:
        header = unpack(Header, words[0])
        yield header.target, words[1 : 1 + header.count]
        words = words[1 + header.count :]


def table(commands, target):
    """The bits of one table, as a number."""
    return join(dict(tables(commands))[target], 32)


async def load(dut, commands):
    for target, words in tables(commands):
        for index, word in enumerate(words):
            dut.load.value = pack(Load, word=word, target=target, first=index == 0, valid=1)
            await RisingEdge(dut.clk)
        dut.load.value = 0
        await ClockCycles(dut.clk, 16)


async def pulse(dut, name, payload):
    """Offer one payload, for one cycle, to a stream that is ready for it."""
    dut[f"{name}_payload"].value = payload
    dut[f"{name}_valid"].value = 1
    await RisingEdge(dut.clk)
    dut[f"{name}_valid"].value = 0


def watch(dut, name):
    """A list that grows by the payloads of a stream that cannot be stalled."""
    seen = []

    async def collect():
        while True:
            await RisingEdge(dut.clk)
            if dut[f"{name}_valid"].value:
                seen.append(int(dut[f"{name}_payload"].value))

    cocotb.start_soon(collect())
    return seen


async def until(dut, condition):
    while not condition():
        await RisingEdge(dut.clk)


async def flicker(dut, port, rng, stalls):
    """Lower a `room` input at random."""
    while True:
        port.value = bool(rng.random() >= stalls)
        await ClockCycles(dut.clk, int(rng.integers(1, 8)))
