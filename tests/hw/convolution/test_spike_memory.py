import cocotb
import numpy as np
from cocotb.triggers import RisingEdge

from segsnn.hw.convolution.spike_memory import READ_LATENCY, Pool, PoolWrite
from segsnn.hw.limits import ENGINES, KERNEL, POOL_BANKS
from segsnn.hw.program import LINE_BITS
from segsnn.sim.bench import run_cocotb, start
from tests.hw.ports import bench, join, pack, pulse, until

LINES = 16


def test_pool():
    run_cocotb(Pool(lines=LINES), __name__)


@bench
async def every_scanner_reads_a_word_every_cycle(dut):
    rng = np.random.default_rng(2)
    contents = rng.integers(0, 2**32, (LINES, POOL_BANKS))
    await start(dut)
    for (line, bank), word in np.ndenumerate(contents):
        await pulse(
            dut, "write", pack(PoolWrite, word=int(word), address={"line": line, "bank": bank})
        )

    async def read(engine):
        lines, seen = rng.integers(0, LINES, (20, KERNEL)), []
        await until(dut, lambda: dut[f"reads_{engine}_turn"].value)
        for cycle in range((len(lines) + 1) * POOL_BANKS):
            dut[f"reads_{engine}_lines"].value = join(lines[cycle // POOL_BANKS % 20], LINE_BITS)
            await RisingEdge(dut.clk)
            seen.append(int(dut[f"reads_{engine}_words"].value))
        for row in range(KERNEL):
            expected = contents[lines[:, row]].ravel().tolist()
            words = [value >> 32 * row & 0xFFFFFFFF for value in seen[READ_LATENCY + row :]]
            assert words[: len(expected)] == expected

    for reader in [cocotb.start_soon(read(engine)) for engine in range(ENGINES)]:
        await reader
