from itertools import groupby

import cocotb
import numpy as np

from segsnn.hw.protocol import Reply, Run
from segsnn.hw.readout.run_length import SPAN, RunCoder, Span
from segsnn.sim.bench import StreamSink, StreamSource, run_cocotb, start
from tests.hw.ports import bench, pack, unpack, with_gaps_and_stalls


def test_run_coder():
    run_cocotb(RunCoder(), __name__)


@bench
@with_gaps_and_stalls
async def runs_are_the_longest_possible(dut, gaps, stalls):
    rng = np.random.default_rng(3)
    source, sink = StreamSource(dut, "spans", gaps=gaps), StreamSink(dut, "runs", stalls=stalls)
    await start(dut)
    for count in (1, 200, 3):
        spans, mask = [], []
        for index in range(count):
            classes = rng.choice([0, 0, 0, 31], SPAN).tolist()
            pixels, uniform = int(rng.integers(1, SPAN + 1)), bool(rng.random() < 0.5)
            mask += classes[:1] * pixels if uniform else classes[:pixels]
            fields = {"pixels": pixels, "uniform": uniform, "ends_region": index == count - 1}
            spans.append(pack(Span, classes=classes, **fields))
        cocotb.start_soon(source.send(spans))
        expected = [(class_id, len(list(run))) for class_id, run in groupby(mask)]
        replies = [unpack(Reply, reply) for reply in await sink.receive(len(expected))]
        runs = [unpack(Run, reply.word) for reply in replies]
        assert [(run.class_id, run.length) for run in runs] == expected
        assert [reply.last for reply in replies] == [0] * (len(expected) - 1) + [1]
