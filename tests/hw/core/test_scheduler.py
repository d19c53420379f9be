"""The scheduler and dispatcher run compiled rules, with units that take random times."""

import cocotb
import numpy as np
from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from cocotb.triggers import RisingEdge

from segsnn.golden.model import layer_scales
from segsnn.hw.core.dispatcher import Dispatcher
from segsnn.hw.core.messages import job_layout, ticket_layout
from segsnn.hw.core.scheduler import Scheduler
from segsnn.hw.lib.loader import Load
from segsnn.hw.lib.parts import always_ready
from segsnn.hw.limits import Limits
from segsnn.hw.program import unit_count
from segsnn.sim.bench import run_cocotb, start
from segsnn.sw.compiler import Program
from tests.hw.ports import bench, load, pulse, unpack
from tests.networks import SHAPES, random_model

LIMITS = Limits(ring_lines=190)  # so that the widest region leaves the rings no spare row
JOB, UNITS = job_layout(LIMITS), unit_count(LIMITS)


class Front(wiring.Component):
    load: In(Load)
    clears: In(always_ready(LIMITS.task_bits))
    running: In(1)
    started: In(2)
    idle: In(UNITS)
    completed: In(always_ready(ticket_layout(LIMITS)))
    job: Out(JOB)
    unit: Out(UNITS)

    def elaborate(self, platform):
        m = Module()
        m.submodules.scheduler = scheduler = Scheduler(LIMITS)
        m.submodules.dispatcher = dispatcher = Dispatcher(LIMITS)
        wiring.connect(m, scheduler.choice, dispatcher.choice)
        wiring.connect(m, wiring.flipped(self.clears), scheduler.clears)
        wiring.connect(m, wiring.flipped(self.completed), scheduler.completed)
        m.d.comb += [
            scheduler.load.eq(self.load),
            dispatcher.load.eq(self.load),
            scheduler.running.eq(self.running),
            scheduler.started.eq(self.started),
            scheduler.idle.eq(self.idle),
            scheduler.issued.payload.eq(dispatcher.job.ticket),
            scheduler.issued.valid.eq(dispatcher.unit.any()),
            self.job.eq(dispatcher.job),
            self.unit.eq(dispatcher.unit),
        ]
        return m


def test_scheduler():
    run_cocotb(Front(), __name__)


@bench
@cocotb.parametrize(
    (
        ("shape", "width", "height", "regions"),
        [
            ("segsnnnet", 16, 141, 1),
            ("segsnnnet", 640, 48, 3),
            ("strided", 640, 141, 1),
            ("dilated", 640, 72, 2),
        ],
    )
)
async def every_job_finds_its_rows_in_the_rings(dut, shape, width, height, regions):
    rng = np.random.default_rng(width)
    model = random_model(SHAPES[shape], rng)
    program = Program(model, LIMITS)
    rows = {name: -(-height // scale) for name, scale in layer_scales(model.layers).items()}
    dut.running.value = 0
    await start(dut)
    await load(dut, program.region_commands(min(program.widest_region, width), height))
    for task in range(LIMITS.tasks):
        await pulse(dut, "clears", task)
    dut.running.value, dut.started.value = 1, min(regions, 2)

    held = {}  # by task and first line: its region and row, or None while it is written

    def region_of(job):
        return job.ticket.regions - job.ticket.last_row

    def check_inputs(job):
        layer = program.tasks[job.ticket.task].layer
        for k, line in enumerate(job.lines):
            row = job.row * layer.stride + (k - 1) * layer.dilation * (layer.kernel // 2)
            for source in (task for task in program.tasks if task.layer.name in layer.sources):
                if 0 <= row < rows[source.layer.name]:
                    assert held[source.number, line] == (region_of(job), row)
                else:
                    assert job.slot_masks[k] == 0

    upsampler = len(program.tasks)
    due, busy = [(0, 0)] * (upsampler + 1), {}  # each task's next region and row
    while (finished := min(due)[0]) < regions:
        dut.started.value = min(regions, finished + 2)
        dut.idle.value = sum(1 << unit for unit in range(UNITS) if unit not in busy)
        await RisingEdge(dut.clk)
        dut.completed_valid.value = 0
        if dut.unit.value != 0:
            unit, job = int(dut.unit.value).bit_length() - 1, unpack(JOB, dut.job.value)
            assert unit not in busy
            assert (region_of(job), job.row) == due[job.ticket.task]
            busy[unit] = job, rng.choice([0.3, 0.02, 0.005])
            if job.ticket.task < upsampler:
                check_inputs(job)
                held[job.ticket.task, job.out_line] = None
        for unit, (job, chance) in busy.items():
            if rng.random() < chance:
                if job.ticket.task < upsampler:
                    check_inputs(job)
                    held[job.ticket.task, job.out_line] = region_of(job), job.row
                due[job.ticket.task] = job.ticket.regions, 0 if job.ticket.last_row else job.row + 1
                dut.completed_payload.value = job.ticket.as_bits()
                dut.completed_valid.value = 1
                del busy[unit]
                break
