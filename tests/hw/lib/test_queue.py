"""A queue that overflows stops the simulation, under the pipe's harness and under cocotb."""

import cocotb
import pytest
from amaranth import Module
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from cocotb.triggers import ClockCycles

from segsnn.hw.core.messages import Activity
from segsnn.hw.lib.parts import Queue
from segsnn.hw.protocol import Reply
from segsnn.sim.bench import StreamSource, run_cocotb, start
from segsnn.sim.pipe import SimulatedPipe
from segsnn.sim.verilator import to_verilog

DEPTH = 4
HOLDS = DEPTH + 1  # with its head


class Careless(wiring.Component):
    """Has the accelerator's ports, and queues every word without asking for room."""

    commands: In(stream.Signature(32))
    replies: Out(stream.Signature(Reply))
    activity: Out(Activity)

    def elaborate(self, platform):
        m = Module()
        queue = Queue(m, 32, DEPTH)
        queue.push(self.commands.payload, self.commands.valid)
        m.d.comb += [self.commands.ready.eq(1), self.replies.payload.eq(queue.head)]
        return m


def test_under_the_pipe():
    verilog = to_verilog(Careless())
    SimulatedPipe(verilog=verilog).exchange(bytes(4 * HOLDS), 0)
    with pytest.raises(RuntimeError, match="failed a check"):
        SimulatedPipe(verilog=verilog).exchange(bytes(4 * (HOLDS + 2)), 0)


def test_under_cocotb():
    run_cocotb(Careless(), __name__, testcase="fills")
    with pytest.raises(AssertionError, match="failed"):
        run_cocotb(Careless(), __name__, testcase="overflows")


async def push(dut, words):
    source = StreamSource(dut, "commands")
    await start(dut)
    await source.send(range(words))
    await ClockCycles(dut.clk, 4)


@cocotb.test
async def fills(dut):
    await push(dut, HOLDS)


@cocotb.test
async def overflows(dut):
    await push(dut, HOLDS + 1)
