import cocotb
import numpy as np
from cocotb.triggers import ClockCycles

from segsnn.hw.convolution.spike_memory import write_layout
from segsnn.hw.convolution.writer import Writer
from segsnn.hw.core.messages import completion_layout, record_layout
from segsnn.hw.limits import CORES
from segsnn.sim.bench import run_cocotb, start
from tests.hw.ports import bench, pack, pulse, unpack, until, watch

LIMITS = CORES["full"]
RECORD, STEM = record_layout(LIMITS), LIMITS.clusters


def test_writer():
    run_cocotb(Writer(LIMITS), __name__)


@bench
async def loses_nothing_when_every_source_sends_at_once(dut):
    rng = np.random.default_rng(4)
    await start(dut)
    writes, completions = watch(dut, "write"), watch(dut, "completions")
    sent, jobs = [], {}

    async def send(source):
        engines = 1 if source == STEM else 2
        for row in range(8):
            # A source sends on for a pipeline's length after its room has gone.
            await until(dut, lambda: dut[f"room_{source}"].value)
            words = rng.integers(0, 2**32, 13).tolist()
            for line, word in enumerate(words):
                address = {"line": line, "bank": source}
                sent.append(pack(write_layout(LIMITS), word=word, address=address))
                record = pack(
                    RECORD, word=word, destination={"address": address}, engine=line % engines
                )
                await pulse(dut, f"records_{source}", record)
            for engine in range(engines):
                ticket = {"ticket": {"task": 2 * source + engine, "progress": row}}
                record = pack(RECORD, word=row, destination=ticket, done=1, engine=engine)
                await pulse(dut, f"records_{source}", record)
                jobs[2 * source + engine, row] = (
                    row,
                    sum(map(int.bit_count, words[engine::engines])),
                )

    for sender in [cocotb.start_soon(send(source)) for source in range(STEM + 1)]:
        await sender
    await ClockCycles(dut.clk, 120)
    assert sorted(writes) == sorted(sent)
    done = [unpack(completion_layout(LIMITS), completion) for completion in completions]
    assert {(c.ticket.task, c.ticket.progress): (c.operations, c.spikes) for c in done} == jobs
