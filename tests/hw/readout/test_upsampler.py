from itertools import pairwise

import cocotb
import numpy as np
from cocotb.triggers import ClockCycles

from segsnn.golden.arithmetic import classify
from segsnn.hw.core.messages import job_layout, ticket_layout
from segsnn.hw.limits import SCORE_BITS, Limits
from segsnn.hw.program import Region
from segsnn.hw.protocol import Target
from segsnn.hw.readout.run_length import Span
from segsnn.hw.readout.upsampler import Upsampler
from segsnn.sim.bench import StreamSink, run_cocotb, start
from segsnn.sw.compiler import Program
from tests.hw.ports import bench, join, pack, pulse, table, unpack
from tests.networks import STEM, conv, random_model

LIMITS = Limits(score_words=128)
MOST = 2 ** (SCORE_BITS - 1)


def test_upsampler():
    run_cocotb(Upsampler(LIMITS), __name__)


@bench
@cocotb.parametrize(
    (
        ("scale", "classes", "width", "height", "spread", "stalls"),
        [
            (2, 2, 17, 16, 2, 0.0),  # many ties
            (4, 11, 30, 19, MOST, 0.7),
            (8, 32, 49, 41, MOST, 0.0),  # room for only two rows of scores
            (8, 3, 64, 48, 3, 0.7),
            (16, 5, 16, 16, 50, 0.0),
            (16, 5, 75, 50, MOST, 0.7),
        ],
    )
)
async def classes_as_the_golden_upsampler(dut, scale, classes, width, height, spread, stalls):
    rng = np.random.default_rng([scale, classes])
    names = ["stem", *(f"down{i}" for i in range(scale.bit_length() - 2))]
    shape = [STEM, *(conv(b, a, 8, stride=2) for a, b in pairwise(names))]
    model = random_model([*shape, conv("scores", names[-1], classes, 1)], rng)
    commands = Program(model, LIMITS).region_commands(width, height)
    dut.region.value = region = table(commands, Target.REGION)
    kept = 4 if unpack(Region, region).four_score_rows else 2

    rows, columns = -(-height // scale), -(-width // scale)
    scores = rng.integers(-spread, spread, (classes, rows, columns))
    scores[-1, : rows // 2, : 2 * columns // 3] = MOST - 1  # cells with one winner
    spans, tickets = (
        StreamSink(dut, "spans", stalls=stalls),
        StreamSink(dut, "tickets", stalls=stalls),
    )
    dut.running.value = 0
    await start(dut)
    dut.running.value = 1
    finished = []
    for row in range(rows + 1):
        if kept <= row < rows:
            finished += await tickets.receive(1)
        for column in range(columns if row < rows else 0):
            await pulse(dut, "scores", join(scores[:, row, column], LIMITS.voltage_bits))
            await ClockCycles(dut.clk, classes - 1)
        await ClockCycles(dut.clk, 8)
        if row:
            await pulse(dut, "job", pack(job_layout(LIMITS), ticket={"progress": row}))
    finished += await tickets.receive(rows - len(finished))
    assert [unpack(ticket_layout(LIMITS), ticket).progress for ticket in finished] == list(
        range(1, rows + 1)
    )

    mask, ended = [], False
    while not ended:
        span = unpack(Span, *await spans.receive(1))
        mask += [span.classes[0 if span.uniform else i] for i in range(span.pixels)]
        ended = span.ends_region
    assert mask == classify(scores, scale, height, width).ravel().tolist()
