"""Waveforms, read back with Surfer's reader."""

import json
from contextlib import closing

import numpy as np
import pytest
import pywellen
from PIL import Image

from segsnn.hw.lib.parts import RESET_CYCLES
from segsnn.sim import waveform
from segsnn.sim.pipe import SimulatedPipe
from segsnn.sim.verilator import to_verilog
from segsnn.sw.cli import main
from tests.networks import scene
from tests.stand_in import COPIES_SHIFT, LAST, Conversation, StandIn
from tests.sw.link.faults import slow


class Trace:
    def __init__(self, path):
        self._file = pywellen.Waveform(str(path))
        self.names = {var.full_name.removeprefix("TOP.top."): var for var in self._file.all_vars()}
        self.edges = np.array([time for time, level in self.names["clk"].signal if level])

    def at_edges(self, name):
        """What each rising edge of the clock samples."""
        times, values = np.array(list(self.names[name].signal), np.int64).T
        return values[np.searchsorted(times, self.edges) - 1]

    def transfers(self, stream):
        moves = self.at_edges(f"{stream}_valid") & self.at_edges(f"{stream}_ready")
        return self.at_edges(f"{stream}_payload")[moves == 1].tolist()


@pytest.fixture(scope="module")
def traced():
    verilog = to_verilog(StandIn())
    return lambda path: closing(SimulatedPipe(verilog=verilog, waveform=path))


def test_holds_every_word_at_its_time(traced, tmp_path):
    path = tmp_path / "new folder é" / "run.fst"
    words = [5, 7 | 2 << COPIES_SHIFT, 9 | 1 << COPIES_SHIFT | LAST]
    with traced(path) as pipe:
        pipe.exchange(np.array(words, "<u4").tobytes(), 1)
    trace = Trace(path)
    assert trace.transfers("commands") == words
    assert trace.transfers("replies") == [sum(words[:2])] * 2 + [sum(words) | 1 << 32]
    assert trace.at_edges("rst").sum() == RESET_CYCLES
    assert np.diff(trace.edges) == pytest.approx(1e12 / pipe.clock_hz, abs=1)
    assert not [name for name in trace.names if "$" in name]
    assert list(path.parent.iterdir()) == [path]


def test_stops_at_its_limit_and_says_so(traced, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(waveform, "MOST_CYCLES", 100)
    with traced(tmp_path / "run.fst") as pipe:
        Conversation(0).check(pipe, 1000)
    assert len(Trace(tmp_path / "run.fst").edges) == 100
    assert "only the first 100 cycles" in capsys.readouterr().err


def test_replaces_an_earlier_one_only_with_a_whole_one(traced, tmp_path):
    path = tmp_path / "run.fst"
    with traced(path) as pipe:
        Conversation(0).check(pipe, 3)
    with traced(path) as pipe:
        Conversation(0).check(pipe, 4)
        assert len(Trace(path).transfers("commands")) == 3
    assert len(Trace(path).transfers("commands")) == 4
    assert list(tmp_path.iterdir()) == [path]


def test_needs_room_on_the_disk(traced, tmp_path, monkeypatch):
    monkeypatch.setattr(waveform, "FREE_MEGABYTES", 10**15)
    with pytest.raises(OSError, match="MB free"):
        traced(tmp_path / "run.fst")
    assert not list(tmp_path.iterdir())


def test_is_written_when_an_exchange_fails(traced, tmp_path):
    word = LAST | 1 << COPIES_SHIFT
    with traced(tmp_path / "run.fst") as pipe, pytest.raises(RuntimeError, match="more replies"):
        pipe.exchange(np.array([word, 0], "<u4").tobytes(), 0)
    assert Trace(tmp_path / "run.fst").transfers("replies") == [word | 1 << 32]


@pytest.mark.parametrize(
    ("name", "device", "cause"),
    [
        ("mine.fst", "sim", "mine.fst: is not an earlier waveform"),
        ("run.vcd", "sim", "run.vcd: a waveform is FST"),
        ("run.fst", "golden", "--waveform needs --device sim"),
        ("run.fst", "serial://no-such-port", "--waveform needs --device sim"),
    ],
)
def test_the_command_refuses(name, device, cause, tmp_path, capsys):
    mine = tmp_path / "mine.fst"
    mine.write_text("my notes")
    assert main(["selftest", "--device", device, "--waveform", str(tmp_path / name)]) == 2
    assert cause in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [mine]
    assert mine.read_text() == "my notes"


@slow
def test_a_run_shows_the_core_at_work(tmp_path):
    image, out, path = tmp_path / "image.png", tmp_path / "out", tmp_path / "out/run.fst"
    pixels = scene(np.random.default_rng(0), 48, 32)
    Image.fromarray(pixels).save(image)
    assert main(["run", str(image), "--out", str(out), "--verify", "--waveform", str(path)]) == 0
    trace = Trace(path)
    assert pixels.tobytes() in np.array(trace.transfers("commands"), "<u4").tobytes()
    (frame,) = json.loads((out / "run.json").read_text())["frames"]
    assert frame["cycles"] in trace.transfers("replies")
    for engine in ("cluster_0.engine_0", "cluster_1.engine_1"):
        assert trace.at_edges(f"core.{engine}.operations").any()
    assert not [name for name in trace.names if "$" in name]
