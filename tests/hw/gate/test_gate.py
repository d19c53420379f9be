import cocotb
import numpy as np

from segsnn.golden.gate import GateSettings, Hints
from segsnn.hw.gate.gate import Gate
from segsnn.sim.bench import StreamSink, StreamSource, run_cocotb, start
from segsnn.sw.device.gate_words import event_records, flag_records, gate_commands, read_verdicts
from segsnn.sw.device.reference import GoldenGates
from tests.hw.ports import bench, load, pulse, with_gaps_and_stalls


def test_gate():
    run_cocotb(Gate(), __name__)


class Bench:
    def __init__(self, dut, gaps=0.0, stalls=0.0):
        self.dut = dut
        self.source = StreamSource(dut, "records", gaps=gaps)
        self.sink = StreamSink(dut, "replies", stalls=stalls)

    async def begin(self, **fields):
        self.settings = GateSettings(**fields)
        self.golden = GoldenGates()
        self.golden.start_gate(self.settings)
        await load(self.dut, gate_commands(self.settings))

    async def frame(self, x, y, counts, spent=0, flagged=()):
        x, y, counts = (np.asarray(values, np.int64) for values in (x, y, counts))
        corners = np.array(self.settings.boxes)[list(flagged)]
        records = event_records(x[:3], y[:3], counts[:3])
        records += flag_records(corners[:, 2] - 1, corners[:, 1])
        records += event_records(x[3:], y[3:], counts[3:])
        await self.source.send(np.frombuffer(records, "<u4"))
        await pulse(self.dut, "decide", spent)
        replies = np.array(await self.sink.receive(len(self.settings.boxes)))
        assert np.flatnonzero(replies >> 32).tolist() == [len(replies) - 1]
        decisions = read_verdicts(replies.astype("<u4").tobytes())
        hints = Hints(flagged=flagged, spent=spent)
        assert decisions == self.golden.decide(x.repeat(counts), y.repeat(counts), hints)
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
@with_gaps_and_stalls
async def follows_flags_and_the_backlog_as_the_golden_gate(dut, gaps, stalls):
    rng = np.random.default_rng([int(10 * gaps), int(10 * stalls)])
    gate = Bench(dut, gaps, stalls)
    await start(dut)
    outcomes = set()
    for rows, columns in ((1, 8), (3, 5)):  # a second run keeps nothing of the first
        layout = {"width": 97, "height": 131, "rows": rows, "columns": columns}
        await gate.begin(**layout, threshold=0, refresh=19, most_backlog=50 * columns)
        for spent in [*rng.choice([0, 0, 0, 63, 64, 65, 190], 30).tolist(), 9999]:
            x, y = rng.integers(0, 97, 6), rng.integers(0, 131, 6)
            x[:4], y[:4] = x[0], y[0]  # one after another in the same region
            flagged = rng.choice(rows * columns, rng.integers(3)).tolist()
            outcomes.add(tuple(await gate.frame(x, y, rng.integers(0, 99, 6), spent, flagged)))
    assert len(outcomes) > 20


@bench
async def events_wait_out_a_debt_and_a_flag_does_not(dut):
    gate = Bench(dut)
    await start(dut)
    await gate.begin(width=32, height=16, rows=1, columns=2, threshold=0, refresh=100)
    both = [0, 16], [0, 0], [1, 1]
    assert await gate.frame(*both) == [True, True]
    assert await gate.frame(*both, 127) == [True, True]
    assert await gate.frame(*both, 65) == [False, False]
    assert await gate.frame([], [], [], 64, flagged=[1]) == [False, True]
    assert await gate.frame([], [], [], 63) == [True, False]
    for spent in (2**16 - 1, 66):  # the backlog saturates, where it would wrap to 0
        assert await gate.frame(*both, spent) == [False, False]
    await gate.begin(
        width=32, height=16, rows=1, columns=2, threshold=0, refresh=9, most_backlog=127
    )
    for spent, due in ((0, True), (5000, False), (0, True)):  # the rest of a debt is forgiven
        assert await gate.frame(*both, spent) == [due, due]
