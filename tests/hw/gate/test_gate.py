from itertools import compress

import cocotb
import numpy as np

from segsnn.golden.gate import GateSettings
from segsnn.hw.gate.gate import Gate
from segsnn.sim.bench import StreamSink, StreamSource, run_cocotb, start
from segsnn.sw.device.gate_words import event_records, gate_commands, read_verdicts
from segsnn.sw.device.reference import GoldenGates
from segsnn.sw.gating.layout import Layout
from segsnn.sw.gating.options import Gating
from tests.hw.ports import bench, load, pulse, with_gaps_and_stalls


def test_gate():
    run_cocotb(Gate(), __name__)


class Bench:
    def __init__(self, dut, gaps=0.0, stalls=0.0):
        self.dut = dut
        self.source = StreamSource(dut, "records", gaps=gaps)
        self.sink = StreamSink(dut, "replies", stalls=stalls)

    async def begin(self, settings=None, **fields):
        self.settings = settings or GateSettings(**fields)
        self.golden = GoldenGates()
        self.golden.start_gate(self.settings)
        await load(self.dut, gate_commands(self.settings))

    async def frame(self, x, y, counts, spent=0):
        x, y, counts = (np.asarray(values, np.int64) for values in (x, y, counts))
        await self.source.send(np.frombuffer(event_records(x, y, counts), "<u4"))
        await pulse(self.dut, "decide", spent)
        replies = np.array(await self.sink.receive(len(self.settings.boxes)))
        assert np.flatnonzero(replies >> 32).tolist() == [len(replies) - 1]
        decisions = read_verdicts(replies.astype("<u4").tobytes())
        assert decisions == self.golden.decide(x.repeat(counts), y.repeat(counts), spent)
        return [decision.segmented for decision in decisions]


@bench
@with_gaps_and_stalls
async def decides_as_the_golden_gate(dut, gaps, stalls):
    rng = np.random.default_rng([int(10 * gaps), int(10 * stalls)])
    gate = Bench(dut, gaps, stalls)
    await start(dut)
    outcomes = []
    for rows, columns, refresh in ((1, 3, 5), (8, 8, 3), (3, 1, 1), (2, 7, 100)):
        width, height = int(rng.integers(64, 641)), int(rng.integers(64, 441))
        layout = {"width": width, "height": height, "rows": rows, "columns": columns}
        await gate.begin(**layout, threshold=7e5 / (width * height), refresh=refresh)
        for _ in range(7):
            x, y = rng.integers(0, width, 40), rng.integers(0, height, 40)
            outcomes += await gate.frame(x, y, rng.integers(0, 20_000, 40))
    assert 0.2 < np.mean(outcomes) < 0.8


@bench
@cocotb.parametrize(
    (
        ("width", "height", "rows", "columns"),
        [(640, 440, 1, 3), (640, 440, 1, 64), (639, 437, 64, 1), (637, 433, 7, 9), (16, 16, 4, 4)],
    )
)
async def counts_both_sides_of_every_boundary(dut, width, height, rows, columns):
    gate = Bench(dut)
    await start(dut)
    await gate.begin(width=width, height=height, rows=rows, columns=columns, threshold=9, refresh=1)
    corners = [
        (x, y)
        for box in gate.settings.boxes
        for x in (box.x0, box.x1 - 1)
        for y in (box.y0, box.y1 - 1)
    ]
    await gate.frame(*zip(*corners, strict=True), 1 + np.arange(len(corners)))


@bench
async def a_count_must_exceed_the_threshold(dut):
    gate = Bench(dut)
    await start(dut)
    await gate.begin(width=32, height=16, rows=1, columns=2, threshold=0.5, refresh=100)
    assert await gate.frame([], [], []) == [True, True]
    assert await gate.frame([0, 16], [0, 0], [128, 129]) == [False, True]
    assert await gate.frame([0, 16], [0, 0], [1, 1]) == [True, False]


@bench
@cocotb.parametrize(
    (
        ("width", "height", "regions", "budget", "refresh", "stalls"),
        [
            (640, 440, None, 0.15, None, 0.0),
            (97, 131, (3, 5), 0.5, 4, 0.5),
            (333, 70, (2, 16), 0.01, None, 0.0),
            (16, 16, None, 1, 1, 0.0),
        ],
    )
)
async def adapts_as_the_golden_gate(dut, width, height, regions, budget, refresh, stalls):
    rng = np.random.default_rng(width)
    layout = Layout(Gating(regions=regions, budget=budget, refresh=refresh), width, height, 640, 8)
    gate = Bench(dut, stalls, stalls)
    await start(dut)
    outcomes = set()
    for _ in range(2):  # a second run keeps nothing of the first
        await gate.begin(layout.settings)
        spent = 0
        for most in rng.choice([1, 4, 40, 150, 1500, 9000], 15).repeat(3):
            x, y = rng.integers(0, width, 12), rng.integers(0, height, 12)
            x[:3], y[:3] = x[0], y[0]  # one after another in the same tile
            due = await gate.frame(x, y, rng.integers(0, most, 12), spent)
            spent = layout.ticks(layout.pieces(list(compress(layout.boxes, due))))
            outcomes.add(tuple(due))
    assert len(outcomes) > 8 or refresh == 1


@bench
async def a_cluster_must_exceed_its_bar_and_waits_out_a_debt(dut):
    layout = Layout(Gating(regions=(1, 2)), 640, 440, 640, 8)
    gate = Bench(dut)
    await start(dut)
    await gate.begin(layout.settings)
    await gate.frame([], [], [])
    # The bar is 64, four times the tile's peak, and a 32nd of the frame's 137 events.
    assert await gate.frame([319, 320], [439, 0], [68, 69], 64) == [False, True]
    assert await gate.frame([320], [0], [350], 64) == [False, False]
    debt = layout.settings.pace.most_cluster_backlog - layout.settings.pace.first_backlog
    assert await gate.frame([0], [0], [100], 64 + debt + 1) == [False, False]
    assert await gate.frame([0], [0], [100], 63) == [True, False]
    for _ in range(2):  # the backlog saturates
        assert await gate.frame([9], [99], [8000], 2**16 - 1) == [False, False]
