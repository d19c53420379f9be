import cocotb
import numpy as np
from cocotb.triggers import ClockCycles

from segsnn.hw.core.messages import job_layout
from segsnn.hw.first_layer.feeder import Feeder
from segsnn.hw.limits import CORES
from segsnn.sim.bench import StreamSource, run_cocotb, start
from tests.hw.jobs import written
from tests.hw.ports import bench, flicker, pack, until, watch, with_gaps_and_stalls

LIMITS = CORES["full"]
ROWS, PITCH = 3, 20


def test_feeder():
    run_cocotb(Feeder(LIMITS), __name__)


@bench
@with_gaps_and_stalls
async def copies_each_row_to_its_lines_and_drops_spare_words(dut, gaps, stalls):
    rng = np.random.default_rng([int(10 * gaps), int(10 * stalls)])
    words, jobs = StreamSource(dut, "words", gaps=gaps), StreamSource(dut, "job", gaps=gaps)
    await start(dut)
    cocotb.start_soon(flicker(dut, dut.room, rng, stalls))
    records = watch(dut, "records")
    for steps, columns, slots, spare in (1, 1, 1, 40), (32, 2, 1, 0), (3, 5, 12, 7):
        dut.running.value = 0
        await ClockCycles(dut.clk, 4)
        dut.running.value = 1
        records.clear()
        rows = rng.integers(0, 2**32, (ROWS, steps * (columns + 1) * slots))
        sending = cocotb.start_soon(words.send([*rows.ravel(), *[1] * spare]))
        await jobs.send(
            pack(
                job_layout(LIMITS),
                geometry={"columns": columns, "last_slot": slots - 1, "step_banks": 1},
                options={"sweeps": 1, "last_sweep": steps - 1},
                out_line=PITCH * row,
                ticket={"progress": row, "last_row": row == ROWS - 1},
            )
            for row in range(ROWS)
        )
        await sending
        await until(dut, lambda: len(records) >= rows.size + ROWS)  # noqa: B023
        await ClockCycles(dut.clk, 8)
        assert written(LIMITS, records) == (
            {LIMITS.banks * PITCH * row + i: word for (row, i), word in np.ndenumerate(rows)},
            {(0, row): 0 for row in range(ROWS)},
        )
