import os
from concurrent.futures import ThreadPoolExecutor

import cocotb
import pytest
from cocotb.task import bridge
from cocotb.triggers import SimTimeoutError

from segsnn.boards.cache import cached
from segsnn.sim.bench import CocotbPipe, run_cocotb, start
from segsnn.sim.pipe import SimulatedPipe
from segsnn.sim.verilator import to_verilog
from tests.stand_in import LAST, Conversation, StandIn


@pytest.fixture
def pipe():
    return SimulatedPipe(verilog=to_verilog(StandIn()))


def test_simulated_pipe_carries_words(pipe):
    conversation = Conversation(0)
    conversation.check(pipe, 1)
    conversation.check(pipe, 30_000, replies=3, copies=3)
    assert pipe.exchange(bytes(40), 0) == []


def test_simulated_pipe_raises_on_a_missing_reply(pipe):
    with pytest.raises(RuntimeError, match="stuck"):
        pipe.exchange(bytes(4), 1)


def test_simulated_pipe_raises_on_a_stray_reply(pipe):
    with pytest.raises(RuntimeError, match="more replies than"):
        pipe.exchange((LAST | 1 << 24).to_bytes(4, "little") + bytes(4), 0)


def test_closed_pipe_raises(pipe):
    pipe.close()
    with pytest.raises(RuntimeError, match="closed"):
        pipe.exchange(bytes(4), 0)


@cocotb.test
@cocotb.parametrize(gaps=[0, 0.5], stalls=[0, 0.5])
async def converses(dut, gaps, stalls):
    pipe = CocotbPipe(dut, cycle_limit=5000, gaps=gaps, stalls=stalls)
    await start(dut)
    await bridge(Conversation(1).check)(pipe, 100, replies=2, copies=3)
    with pytest.raises(SimTimeoutError):
        await bridge(pipe.exchange)(bytes(4), 1)
    assert os.environ["VERDICT"] == "pass"


def test_cocotb_pipe_carries_words():
    run_cocotb(StandIn(), __name__, testcase="converses", env={"VERDICT": "pass"})


@pytest.mark.parametrize("testcase", ["converses", "absent"])
def test_cocotb_run_fails_unless_a_test_passed(testcase):
    with pytest.raises(AssertionError):
        run_cocotb(StandIn(), __name__, testcase=testcase, env={"VERDICT": "fail"})


def test_cache_makes_once_and_forgets_failures(tmp_path, monkeypatch):
    monkeypatch.setenv("SEGSNN_CACHE", str(tmp_path))

    def fail(folder):
        (folder / "half").touch()
        raise OSError

    with pytest.raises(OSError):
        cached("kind", [1], fail)
    made = []
    with ThreadPoolExecutor(4) as pool:
        folders = set(pool.map(lambda key: cached("kind", [key], made.append), [1, 2, 1, 2, 1]))
    assert len(made) == len(folders) == 2
    assert not list(tmp_path.rglob("half"))
