"""cocotb tests of the exported Verilog, through the pipe that docs/integration.md shows."""

import itertools
import logging
from dataclasses import replace

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.task import bridge
from cocotb.triggers import ClockCycles, RisingEdge, Timer

from segsnn.golden.gate import Gate, GateSettings
from segsnn.hw.lib.parts import RESET_CYCLES
from segsnn.hw.limits import CORES
from segsnn.sim.bench import PERIOD_NS
from segsnn.sw.device.driver import Driver, identify
from tests.hw.ports import bench, with_gaps_and_stalls
from tests.networks import assert_fires, conv, random_model, scene
from tests.pages import example, section

LIMITS = replace(CORES["small"], weight_words=160, ring_lines=200, score_words=64)
SHAPE = [conv("stem", "", 8, stride=2), conv("a", "stem", 24, stride=2), conv("scores", "a", 5)]
PAGE = {}
exec(example(section("integration.md", "Driving it from Python")), PAGE)
segment = bridge(PAGE["segment"])


async def connect(dut, gaps=0.0, stalls=0.0):
    logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.ERROR)  # or every packet is printed
    dut.aresetn.value = 0
    await Timer(1, "ns")
    pipe, rng = PAGE["AxiPipe"](dut), np.random.default_rng(0)
    for driver, chance in ((pipe.source, gaps), (pipe.sink, stalls)):
        if chance:
            driver.set_pause_generator(itertools.cycle((rng.random(997) < chance).tolist()))
    Clock(dut.aclk, PERIOD_NS, "ns", impl="gpi").start(start_high=False)
    await RisingEdge(dut.aclk)
    dut.aresetn.value = 1
    return pipe


async def hold_to_axi(dut):
    """A stalled word stays as it is."""
    held = None
    while True:
        await RisingEdge(dut.aclk)
        word = (dut.m_axis_tdata.value, dut.m_axis_tlast.value) if dut.m_axis_tvalid.value else None
        assert held in (None, word)
        held = None if dut.m_axis_tready.value else word


@bench
@with_gaps_and_stalls
async def equals_the_golden_model(dut, gaps, stalls):
    rng = np.random.default_rng([int(10 * gaps), int(10 * stalls)])
    pipe = await connect(dut, gaps, stalls)
    cocotb.start_soon(hold_to_axi(dut))
    assert await bridge(identify)(pipe) == LIMITS
    model = random_model(SHAPE, rng)
    assert_fires(model, [await segment(pipe, model, scene(rng, 25, 18))])


@bench
async def gates_as_the_golden_model(dut):
    rng = np.random.default_rng(1)
    pipe = await connect(dut, 0.4, 0.7)
    settings = GateSettings(width=97, height=50, rows=2, columns=3, threshold=1.5, refresh=4)
    device, golden = await bridge(Driver)(pipe, random_model(SHAPE, rng)), Gate(settings)
    await bridge(device.start_gate)(settings)
    for count in (0, 100, 7000):
        x, y = rng.integers(0, 97, count), rng.integers(0, 40, count)
        decisions = await bridge(device.decide)(x, y)
        assert decisions == golden.decide(x, y)
    assert {decision.segmented for decision in decisions} == {False, True}


@bench
async def a_reset_shorter_than_a_cycle_is_enough(dut):
    rng = np.random.default_rng(2)
    pipe, model, frame = await connect(dut), random_model(SHAPE, rng), scene(rng, 24, 40)
    commands = []
    exchange = pipe.exchange
    pipe.exchange = lambda words, replies: commands.append(words) or exchange(words, replies)
    await segment(pipe, model, frame)
    pipe.sink.pause = True
    await pipe.source.send(commands[-1])
    await RisingEdge(dut.m_axis_tvalid)
    await Timer(1, "ns")
    assert dut.busy.value

    dut.aresetn.value = 0
    await Timer(1, "ns")
    assert not dut.m_axis_tvalid.value and not dut.s_axis_tready.value
    dut.aresetn.value, pipe.sink.pause = 1, False
    for _ in range(RESET_CYCLES):
        await RisingEdge(dut.aclk)
        assert not dut.m_axis_tvalid.value and not dut.s_axis_tready.value
    await ClockCycles(dut.aclk, 100)
    assert pipe.sink.empty() and pipe.sink.idle() and not dut.busy.value
    assert_fires(model, [await segment(pipe, model, frame[:17, :21])])
