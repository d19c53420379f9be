from itertools import product

import cocotb
import numpy as np
from cocotb.triggers import RisingEdge

from segsnn.hw.convolution.spike_memory import SpikeMemory, page_depths, read_latency, write_layout
from segsnn.hw.limits import CORES, KERNEL
from segsnn.sim.bench import run_cocotb, start
from tests.hw.ports import bench, join, pack, pulse, until

LIMITS = CORES["medium"]
BANKS, LATENCY = LIMITS.banks, read_latency(LIMITS)
LINES = np.array([0, 1, 511, 512, 1023, 1024, 1025, 1535])  # round the ends of its two pages


def test_a_bank_is_cut_into_powers_of_two():
    assert [page_depths(limits) for limits in CORES.values()] == [[4096, 1024], [1024, 512], [2048]]


def test_spike_memory():
    run_cocotb(SpikeMemory(LIMITS), __name__)


@bench
async def every_scanner_reads_a_word_every_cycle(dut):
    rng = np.random.default_rng(2)
    contents = rng.integers(0, 2**32, (LIMITS.ring_lines, BANKS))
    await start(dut)
    for line, bank in product(LINES.tolist(), range(BANKS)):
        fields = {"word": int(contents[line, bank]), "address": {"line": line, "bank": bank}}
        await pulse(dut, "write", pack(write_layout(LIMITS), **fields))

    async def read(engine):
        lines, seen = rng.choice(LINES, (20, KERNEL)), []
        await until(dut, lambda: dut[f"reads_{engine}_turn"].value)
        for cycle in range(len(lines) * BANKS + LATENCY + KERNEL):
            dut[f"reads_{engine}_lines"].value = join(lines[cycle // BANKS % 20], LIMITS.line_bits)
            await RisingEdge(dut.clk)
            seen.append(int(dut[f"reads_{engine}_words"].value))
        for row in range(KERNEL):
            expected = contents[lines[:, row]].ravel().tolist()
            words = [value >> 32 * row & 0xFFFFFFFF for value in seen[LATENCY + row :]]
            assert words[: len(expected)] == expected

    for reader in [cocotb.start_soon(read(engine)) for engine in range(LIMITS.engines)]:
        await reader
