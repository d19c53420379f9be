import numpy as np
from cocotb.simtime import get_sim_time
from cocotb.triggers import ClockCycles

from segsnn.hw.convolution.fetcher import word_layout
from segsnn.hw.convolution.scanner import Scanner, token_layout
from segsnn.hw.limits import CORES
from segsnn.sim.bench import PERIOD_NS, StreamSink, run_cocotb, start
from tests.hw.ports import bench, join, pack, pulse, unpack, until, with_gaps_and_stalls

LIMITS = CORES["full"]
WORD, TOKEN = word_layout(LIMITS), token_layout(LIMITS)


def test_scanner():
    run_cocotb(Scanner(LIMITS), __name__)


@bench
@with_gaps_and_stalls
async def gives_each_wanted_spike_once(dut, gaps, stalls):
    rng = np.random.default_rng(1)
    sink = StreamSink(dut, "tokens", stalls=stalls)
    await start(dut)
    expected = []
    for _ in range(150):
        addresses, words = [], int(rng.integers(1, 5))
        for index in range(words):
            bits = rng.random(32) < rng.choice([0, 0.03, 0.1, 1])
            block, wanted = int(rng.integers(32)), bool(rng.random() < 0.8)
            addresses += (32 * block + np.flatnonzero(bits & wanted)).tolist()
            await until(dut, lambda: dut.room.value != 0 and rng.random() >= gaps)
            fields = {"block": block, "wanted": wanted, "ends_step": index == words - 1}
            await pulse(dut, "words", pack(WORD, spikes=join(bits, 1), **fields))
        expected.append(addresses)

    for addresses in expected:
        tokens = [unpack(TOKEN, token) for token in await sink.receive(max(len(addresses), 1))]
        assert [token.address for token in tokens if token.spike] == addresses
        assert [token.ends_step for token in tokens] == [0] * (len(tokens) - 1) + [1]
    await ClockCycles(dut.clk, 30)
    assert sink.queue.empty()


@bench
async def silent_words_cost_no_cycles(dut):
    sink = StreamSink(dut, "tokens")
    await start(dut)

    async def feed():
        for _ in range(8):
            for spikes, ends_step in ((0, 0), (0xFFFF, 0), (0, 1)):
                await pulse(dut, "words", pack(WORD, spikes=spikes, wanted=1, ends_step=ends_step))

    await feed()
    await sink.receive(32)
    began = get_sim_time("ns")
    await sink.receive(96)
    assert get_sim_time("ns") - began == 96 * PERIOD_NS
