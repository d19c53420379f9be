import cocotb
import numpy as np
from cocotb.triggers import ClockCycles

from segsnn.golden.integer import IntegerNetwork
from segsnn.hw.core.messages import job_layout
from segsnn.hw.first_layer.stem import Stem
from segsnn.hw.limits import CORES
from segsnn.hw.protocol import Target
from segsnn.sim.bench import StreamSource, run_cocotb, start
from segsnn.sw.compiler import Program
from segsnn.sw.device.driver import pixel_words
from tests.hw.jobs import row_words, task_of, written
from tests.hw.ports import bench, flicker, load, pack, table, until, watch, with_gaps_and_stalls
from tests.networks import conv, random_model, scene

LIMITS = CORES["medium"]  # which makes eight channels a pass
PITCH = 8


def test_stem():
    run_cocotb(Stem(LIMITS), __name__)


@bench
@with_gaps_and_stalls
async def spikes_as_the_golden_first_layer(dut, gaps, stalls):
    rng = np.random.default_rng([int(10 * gaps), int(10 * stalls)])
    pixels, jobs = StreamSource(dut, "pixels", gaps=gaps), StreamSource(dut, "job", gaps=gaps)
    await start(dut)
    cocotb.start_soon(flicker(dut, dut.room, rng, stalls))
    records = watch(dut, "records")
    for channels, steps, width, height in (
        (16, 1, 16, 16),
        (8, 1, 23, 19),
        (9, 3, 18, 17),
        (7, 4, 17, 18),
    ):
        shape = [conv("stem", "", channels, stride=2), conv("scores", "stem", 2, 1)]
        model = random_model(shape, rng, steps)
        program = Program(model, LIMITS)
        commands = program.region_commands(width, height)
        dut.running.value = 0
        dut.region.value = table(commands, Target.REGION)
        await load(dut, program.weight_commands())
        dut.running.value = 1
        records.clear()

        image = scene(rng, width, height)
        image[:5, :5], image[-5:, 6:11] = 255, 0
        train = IntegerNetwork(model).spike_trains(image)["stem"]
        assert 0.05 < train.mean() < 0.6
        rows, geometry = train.shape[2], task_of(LIMITS, commands, 0).geometry
        cocotb.start_soon(pixels.send(pixel_words(image)))
        job = job_layout(LIMITS)
        await jobs.send(
            pack(job, geometry=geometry, row=row, out_line=PITCH * row, ticket={"progress": row})
            for row in range(rows)
        )
        await until(dut, lambda: len(records) >= train[:, 0].size + rows)  # noqa: B023
        await ClockCycles(dut.clk, 30)
        words, tickets = written(LIMITS, records)
        assert list(tickets) == [(0, row) for row in range(rows)]
        assert words == {
            LIMITS.banks * PITCH * row + index: word
            for row in range(rows)
            for index, word in enumerate(row_words(train, row).ravel())
        }
