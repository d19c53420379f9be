"""A cluster, with its fetchers and engines, computes one layer from a memory modelled here."""

import cocotb
import numpy as np
from cocotb.triggers import RisingEdge

from segsnn.golden.integer import IntegerNetwork
from segsnn.hw.convolution.cluster import Cluster
from segsnn.hw.convolution.spike_memory import read_latency
from segsnn.hw.core.messages import job_layout, lines_layout
from segsnn.hw.limits import CORES, KERNEL
from segsnn.sim.bench import StreamSource, run_cocotb, start
from segsnn.sw.compiler import Program
from tests.hw.jobs import row_words, task_of, written
from tests.hw.ports import bench, flicker, join, load, pack, unpack, until, watch
from tests.networks import STEM, conv, random_model, scene

LIMITS = CORES["full"]
BANKS, LATENCY = LIMITS.banks, read_latency(LIMITS)
PITCH = 16
LAYERS = {
    "plain": conv("tested", "a", 32),
    "sum": conv("tested", "a b", 20),
    "strided": conv("tested", "a b", 32, stride=2),
    "dilated": conv("tested", "b", 32, dilation=2),
    "pointwise": conv("tested", "a b", 32, 1, stride=2),
}


def test_cluster():
    run_cocotb(Cluster(LIMITS, 0), __name__)


async def serve_reads(dut, engine, memory):
    due = {}
    for cycle in range(10**9):
        dut[f"reads_{engine}_turn"].value = cycle % BANKS == 0
        words = [due.pop((cycle, row), 0) for row in range(KERNEL)]
        dut[f"reads_{engine}_words"].value = join(words, 32)
        await RisingEdge(dut.clk)
        if cycle % BANKS == 1:
            for row, line in enumerate(
                unpack(lines_layout(LIMITS), dut[f"reads_{engine}_lines"].value)
            ):
                for bank in range(BANKS):
                    due[cycle + bank + row + LATENCY, row] = memory[line * BANKS + bank]


@bench
@cocotb.parametrize(
    (
        ("layer", "steps", "stalls"),
        [(name, 1 + i % 3, i % 2 * 0.6) for i, name in enumerate(LAYERS)],
    )
)
async def spikes_as_the_golden_layer(dut, layer, steps, stalls):
    rng = np.random.default_rng(list(LAYERS).index(layer))
    shape = [STEM, conv("a", "stem", 40), conv("b", "a", 40), LAYERS[layer]]
    reads_b = "b" in LAYERS[layer][1]
    shape = [each for each in shape if reads_b or each[0] != "b"] + [conv("scores", "tested", 2)]
    model = random_model(shape, rng, steps, rate=0.1)
    tested, golden, image = model.layers[-2], IntegerNetwork(model), scene(rng, 17, 16)
    trains = golden.spike_trains(image)
    assert 0.02 < trains["tested"].mean() < 0.6

    program = Program(model, LIMITS)
    number = len(program.tasks) - 2
    task = task_of(LIMITS, program.region_commands(17, 16), number)
    memory = rng.integers(0, 2**32, 2048 * BANKS + BANKS)
    for row in range(task.in_rows):
        words = np.concatenate([row_words(trains[name], row) for name in tested.sources], axis=2)
        memory[row * PITCH * BANKS :][: words.size] = words.ravel()

    sources = [StreamSource(dut, f"jobs_{engine}") for engine in range(2)]
    await start(dut)
    dut.running.value = 0
    await load(dut, program.weight_commands())
    dut.running.value = 1
    cocotb.start_soon(flicker(dut, dut.room, rng, stalls))
    records = watch(dut, "records")

    def job(row):
        reach = tested.dilation * (tested.kernel // 2)
        rows = [row * tested.stride + k * reach for k in (-1, 0, 1)]
        return pack(
            job_layout(LIMITS),
            ticket={"task": number, "progress": row},
            geometry=task.geometry,
            lines=[r % task.in_rows * PITCH for r in rows],
            slot_masks=[task.slot_masks[k] * (0 <= r < task.in_rows) for k, r in enumerate(rows)],
            out_line=row * PITCH,
        )

    rows = task.last_row + 1
    for engine, source in enumerate(sources):
        cocotb.start_soon(serve_reads(dut, engine, memory))
        cocotb.start_soon(source.send(map(job, range(engine, rows, 2))))
    await until(dut, lambda: len(records) == trains["tested"][:, 0].size + rows)

    words, tickets = written(LIMITS, records)
    assert words == {
        BANKS * PITCH * row + index: word
        for row in range(rows)
        for index, word in enumerate(row_words(trains["tested"], row).ravel())
    }
    assert sum(tickets.values()) * tested.channels == golden(image).synaptic_ops["tested"]
