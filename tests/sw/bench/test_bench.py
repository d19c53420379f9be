"""`segsnn bench` at tiny sizes. Nothing here depends on how long anything takes."""

import json
import sys
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from segsnn.boards.catalog import BOARDS
from segsnn.golden.model_file import save_model
from segsnn.hw.limits import Limits
from segsnn.sim.emulator import EmulatedBoard, serving
from segsnn.sim.pipe import SimulatedPipe
from segsnn.sw.api import Segmenter, open_recordings
from segsnn.sw.bench import features, host, peers, setup
from segsnn.sw.bench.driver import instant_board
from segsnn.sw.bench.instant_board import region_reply
from segsnn.sw.bench.report import Table, section, usable_cores
from segsnn.sw.cli import main
from segsnn.sw.compiler import Program
from segsnn.sw.demo import demo_recording
from segsnn.sw.device import PIXEL_FORMATS
from segsnn.sw.link import Session, connect
from tests import pages
from tests.networks import SHAPES, random_model, scene
from tests.sw.helpers import noise, small_model, write_images, write_sequence
from tests.sw.link.faults import FaultyTransport


@pytest.fixture
def bench(tmp_path, capsys, monkeypatch):
    """The JSON result, or else the exit status and the message."""
    save_model(small_model(), model := tmp_path / "small.safetensors")
    monkeypatch.delenv("SEGSNN_DATA", raising=False)
    monkeypatch.setattr(setup, "demo_recording", short_demo)

    def call(*arguments):
        defaults = ["bench", "--json", "--model", model, "--size", "48x32", "--count", 2]
        status = main([str(argument) for argument in (*defaults[:1], *arguments, *defaults[1:])])
        output = capsys.readouterr()
        return (status, output.err) if status else json.loads(output.out)

    return call


def short_demo():
    return replace(demo_recording(), indices=range(2))


def test_the_core_s_figures_are_those_of_a_run(bench, tmp_path):
    images = write_images(tmp_path / "data/camvid/val", ["a.png", "b.png", "c.png"])
    result = bench("core", "gates", "engines", "sim", "--data", tmp_path / "data")
    with closing(SimulatedPipe()) as pipe:
        (recording,) = open_recordings(images, frames=slice(None, None, 2))
        frames = [each for _, each in Segmenter(pipe, model=small_model()).run(recording)]
    cycles = np.array([frame.cycles for frame in frames])
    operations = sum(sum(frame.synaptic_ops.values()) for frame in frames)
    tables = result["simulated"]
    (core,) = tables["core"]
    assert (result["generated"], core["input"], core["frames"]) == (False, "val", 2)
    assert core["frames_per_s"] == pytest.approx(pipe.clock_hz / cycles.mean())
    assert core["slowest_frames_per_s"] == pytest.approx(pipe.clock_hz / cycles.max())
    assert core["peak_percent"] == pytest.approx(100 * operations / cycles.sum() / 1152)
    assert [(row["gate"], row["frames"]) for row in tables["gates"]] == [
        ("paper", 3),
        ("adaptive", 3),
    ]
    for row in tables["engines"]:
        total = row["spikes"] + row["silent"] + row["stalled"] + row["idle"]
        assert total == pytest.approx(cycles.mean(), rel=0.05)
    busy = [sum(row["spikes"] for row in tables[name]) for name in ("engines", "layers")]
    assert 0 < busy[0] == pytest.approx(busy[1], abs=3)
    assert list(result["timed"]) == ["sim"]


def test_the_report_says_that_input_was_generated_and_may_be_made_again(bench, tmp_path):
    out = tmp_path / "out"
    rows = bench("spikes", "--out", out)["simulated"]["spikes"]
    assert len({row["spikes"] for row in rows}) == 3  # black, the street and noise
    text = (out / "report.md").read_text()
    assert "all input is generated" in text and f"{rows[-1]['cycles']:,}" in text
    assert Image.open(out / "cycles.png").width > 500
    assert bench("sim", "--out", out)["generated"]


def test_the_pins_are_no_faster_than_the_wire_and_wait_for_the_host(bench):
    quick, slow = (bench("ethernet", "--reaction", us)["simulated"]["ethernet"] for us in (0, 100))
    assert [row["pixels"] for row in slow] == ["compact", "ycbcr420", "rgb"]
    for at_once, later, bits in zip(quick, slow, (5, 12, 24), strict=True):
        assert at_once["bytes_sent_a_frame"] > 48 * 32 * bits / 8
        assert 48 * 32 * bits / 1e6 < 1e3 / at_once["frames_per_s"] < 0.1
        alone = later["first_frame_alone_ms"]
        assert alone == pytest.approx(at_once["first_frame_alone_ms"] + 0.1, abs=0.04)
        assert 1e3 / later["frames_per_s"] < 0.75 * alone  # two frames share one wait


def test_a_frame_s_whole_time_has_the_host_s_the_link_s_and_the_core_s(
    bench, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    write_images(tmp_path / "camvid/val", ["a.png", "b.png"])
    ((_, *documented),) = pages.commands(pages.section("performance.md"))
    result = bench("sizes", *documented, "--core", "full", "--reaction", 50)
    (size,) = result["simulated"]["sizes"]
    assert (size["core"], size["MHz"], size["model"]) == ("full", 137.5, "small")
    rows = [row for row in result["simulated"]["frame"] if row["device"] == "ecpix5-85f"]
    calls = [(row["gate"], row["calls"]) for row in rows]
    assert calls == [("off", "submit"), ("off", "push"), ("adaptive", "submit")]
    pushed = rows[1]
    assert pushed["latency_ms"] > pushed["host_CPU_ms"] + 0.05 + 0.9e3 / size["frames_per_s"]
    assert pushed["latency_ms"] == pytest.approx(1e3 / pushed["frames_per_s"])
    timed = [(row["device"], row["gate"]) for row in result["timed"]["frame"]]
    assert timed == [(name, gate) for name in ("golden", "sim") for gate in ("off", "adaptive")]


def test_a_board_at_a_url_is_timed(bench):
    with serving(EmulatedBoard(BOARDS["ecpix5-85f"])) as url:
        result = bench("frame", "--device", url)
    assert not result["simulated"]
    assert [row["device"] for row in result["timed"]["frame"]] == ["golden"] * 2 + [url] * 3


def test_the_host_runs_from_dsec_s_files(bench, tmp_path, monkeypatch):
    monkeypatch.setattr(host, "EVENTS", 1000)
    monkeypatch.setattr(host, "LONGER", 2)
    rows = bench("host", "--host-frames", 2)["timed"]["host"]
    assert [(row["gate"], row["frames"]) for row in rows][::3] == [("off", 2), ("adaptive", 4)]
    assert all(20 < row["peak_MB"] < 1000 for row in rows)


def test_the_driver_is_timed_in_each_pixel_form(bench):
    rows = bench("driver")["timed"]["driver"]
    assert [(row["pixels"], row["frames"]) for row in rows[:3]] == [
        (form, 200) for form in PIXEL_FORMATS
    ]


@pytest.mark.parametrize("faults", [0, 0.03])
def test_the_instant_board_speaks_the_link_s_protocol(faults):
    model, core = small_model(), usable_cores()[0]
    mask = noise(0, 160, 90)[..., 0] % 3  # whose runs overflow the reply buffer many times
    reply = region_reply(mask, Program(model, Limits()).counter_words)
    with instant_board(reply, core, core) as url:
        pipe = Session(FaultyTransport(url, faults, seed=0)) if faults else connect(url)
        with closing(pipe):
            segmenter = Segmenter(pipe, model=model)
            for seed in range(3):
                np.testing.assert_array_equal(segmenter.push(noise(seed, 160, 90)).mask, mask)


def test_peers_give_the_golden_mask_or_are_skipped(bench, monkeypatch):
    monkeypatch.delitem(peers.PEERS, "torch.compile")  # which takes half a minute
    rows = bench("golden")["timed"]["golden"]
    assert [row["pixels_unlike_golden"] for row in rows] == [0, 0, 0]
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "onnxruntime" in bench("golden")["timed"]["golden"][-1]["skipped"]


def test_the_float_network_follows_time_steps():
    random = np.random.default_rng(0)
    model, pixels = random_model(SHAPES["dilated"], random, time_steps=3), scene(random, 45, 30)
    mask = Segmenter(model=model).push(pixels).mask
    assert len(np.unique(mask)) > 1
    np.testing.assert_array_equal(peers.PEERS["eager PyTorch"](model, pixels)(pixels), mask)


def test_features_are_timed_by_command_and_by_api(bench, tmp_path, monkeypatch):
    monkeypatch.setattr(features, "RUNS", {"sim": features.RUNS["run on sim, verified"]})
    monkeypatch.setattr(features, "COMMANDS", {})
    monkeypatch.setattr(features, "EVENTS", 10)
    (row,) = bench("features")["timed"]["features"]
    assert (row["small_frames"], row["large_frames"]) == (1, 2)
    assert row["small_command_s"] > 0 and row["large_API_s"] > 0


def test_mistakes_are_refused_before_anything_is_measured(bench, tmp_path):
    (tmp_path / "report.md").write_text("mine")
    for arguments, cause in (
        (["cores"], "no section 'cores'"),
        (["--device", "golden"], "neither udp://"),
        (["--data", tmp_path], "has no dsec/"),
        (["--input", tmp_path / "absent"], "no such file"),
        (["--input", write_sequence(tmp_path / "in")], "warped to 640x440"),
        (["--out", tmp_path], "would overwrite"),
    ):
        status, message = bench(*arguments)
        assert status == 2 and cause in message and "measuring" not in message
    assert (tmp_path / "report.md").read_text() == "mine"


def test_a_user_s_names_stay_text():
    text = section(Table("t", "timed", "", [{"input": "a_b|<b>\n[x]"}]))
    assert text.endswith("| a_b\\|\\<b\\>\\\\n\\[x\\] |\n")
