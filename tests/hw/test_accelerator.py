"""The whole accelerator, through the driver that users run, against the golden model."""

import cocotb
import numpy as np
from cocotb.task import bridge
from cocotb.triggers import ClockCycles

from segsnn.golden.gate import Gate, GateSettings
from segsnn.hw.lib.parts import RESET_CYCLES
from segsnn.hw.limits import Limits
from segsnn.hw.protocol import Opcode
from segsnn.sim.bench import CocotbPipe, StreamSource, run_cocotb, start
from segsnn.sim.pipe import accelerator_verilog
from segsnn.sw.compiler import Program
from segsnn.sw.device.commands import command
from segsnn.sw.device.driver import Driver
from segsnn.sw.device.reference import VerifiedDevice
from tests.hw.ports import with_gaps_and_stalls
from tests.networks import (
    SHAPES,
    STEM,
    assert_fires,
    assert_matches_golden,
    conv,
    random_model,
    random_shape,
    scene,
    with_thresholds,
)

CYCLE_LIMIT = 200_000


def test_accelerator():
    run_cocotb(accelerator_verilog(Limits()), __name__)


@bridge
def check(pipe, model, images):
    return assert_matches_golden(Driver(pipe, model), model, images)


@cocotb.test
@with_gaps_and_stalls
async def random_networks_one_after_another(dut, gaps, stalls):
    rng = np.random.default_rng([int(10 * gaps), int(10 * stalls)])
    pipe = CocotbPipe(dut, cycle_limit=CYCLE_LIMIT, gaps=gaps, stalls=stalls)
    await start(dut)
    for steps in (1, int(rng.integers(2, 5))):
        model = random_model(random_shape(rng), rng, steps)
        images = [scene(rng, *rng.integers(16, 28, 2)) for _ in range(2)]
        assert_fires(model, await check(pipe, model, images))


class BackToBack:
    """Holds commands back until a reply is wanted, so that they reach the core with no pause."""

    def __init__(self, pipe):
        self.pipe, self.exchange, self.clock_hz = pipe, pipe.exchange, pipe.clock_hz
        self.commands, self.due, self.replies = b"", 0, []

    def submit(self, commands, replies):
        self.commands += commands
        self.due += replies

        def collect():
            if not self.replies:
                self.replies = self.pipe.exchange(self.commands, self.due)
                self.commands, self.due = b"", 0
            return [self.replies.pop(0)]

        return collect


@cocotb.test
@cocotb.parametrize(stalls=[0.5, 0.95])
async def regions_overlap_while_their_replies_stall(dut, stalls):
    rng = np.random.default_rng(4)
    pipe = BackToBack(CocotbPipe(dut, cycle_limit=CYCLE_LIMIT, stalls=stalls))
    await start(dut)
    model = random_model([STEM, conv("a", "stem", 8, stride=2), conv("scores", "a", 5)], rng)

    def drive():
        device = VerifiedDevice(Driver(pipe, model), model)
        device.segment([scene(rng, 19, 16) for _ in range(4)], scores=True)

    await bridge(drive)()


@cocotb.test
async def the_shape_of_segsnnnet(dut):
    rng = np.random.default_rng(5)
    pipe = CocotbPipe(dut, cycle_limit=CYCLE_LIMIT)
    await start(dut)
    model = random_model(SHAPES["segsnnnet"], rng)
    assert_fires(model, await check(pipe, model, [scene(rng, 43, 37)]))


@cocotb.test
async def silent_and_saturated(dut):
    rng = np.random.default_rng(6)
    pipe = CocotbPipe(dut, cycle_limit=CYCLE_LIMIT, stalls=0.5)
    await start(dut)
    model = random_model(SHAPES["dilated"], rng, 2)
    images = [np.full((16, 17, 3), value, np.uint8) for value in (0, 255)]
    silent, _ = await check(pipe, with_thresholds(model, 2047), images)
    saturated, _ = await check(pipe, with_thresholds(model, -2048), images)
    assert silent.spikes["c"] == 0
    assert saturated.spikes["c"] == 2 * 33 * 4 * 5


@cocotb.test
async def the_gate_between_regions(dut):
    rng = np.random.default_rng(7)
    pipe = CocotbPipe(dut, cycle_limit=CYCLE_LIMIT, gaps=0.3, stalls=0.3)
    await start(dut)

    def drive():
        model = random_model(SHAPES["shortest"], rng)
        settings = GateSettings(width=97, height=50, rows=2, columns=3, threshold=9.5, refresh=4)
        device, golden, outcomes = Driver(pipe, model), Gate(settings), set()
        device.start_gate(settings)
        for count in (0, 30_000, 30_000, 90_000, 0, 10):
            x, y = rng.integers(0, 97, count), rng.integers(0, 40, count)
            decisions = device.decide(x, y)
            assert decisions == golden.decide(x, y)
            outcomes |= {tuple(decision.segmented for decision in decisions)}
            assert_matches_golden(device, model, [scene(rng, 16, 16)])
        assert len(outcomes) > 2

    await bridge(drive)()


@cocotb.test
@cocotb.parametrize(cycles=[700, 1500, 2300])
async def a_reset_in_mid_region_leaves_no_trace(dut, cycles):
    rng = np.random.default_rng(cycles)
    model, image = random_model(SHAPES["dilated"], rng, 2), scene(rng, 40, 24)
    program, source = Program(model, Limits()), StreamSource(dut, "commands")
    dut.replies_ready.value = 0
    await start(dut)
    await source.send(np.frombuffer(program.weight_commands(), "<u4"))
    region = program.region_commands(40, 24) + command(Opcode.SEGMENT, image.tobytes())
    sending = cocotb.start_soon(source.send(np.frombuffer(region, "<u4")))
    await ClockCycles(dut.clk, cycles)
    assert dut.busy.value
    sending.cancel()
    dut.commands_valid.value, dut.rst.value = 0, 1
    await ClockCycles(dut.clk, RESET_CYCLES)
    dut.rst.value = 0
    await check(CocotbPipe(dut, cycle_limit=CYCLE_LIMIT), model, [image[:19, :21]])
