"""The real core behind each board's pins, held to the golden model. Most of these are slow."""

import functools
import random
from contextlib import closing

import numpy as np
import pytest

from segsnn.boards.catalog import BOARDS
from segsnn.sim.emulator import EmulatedBoard, serving
from segsnn.sw.api import Gating, Segmenter
from segsnn.sw.cli import main
from segsnn.sw.link import Session
from tests.networks import conv, random_model, scene
from tests.pages import commands, section
from tests.sw.helpers import write_video
from tests.sw.link.faults import FaultyTransport, malformed_samples, slow

SHAPE = [  # which fits every board's core
    conv("stem", "", 8, stride=2),
    conv("a", "stem", 32, stride=2),
    conv("b", "a", 32, dilation=2),
    conv("c", "a b", 33, dilation=3),
    conv("scores", "c", 5, dilation=4),
]


@functools.cache
def emulated(name):
    return EmulatedBoard(BOARDS[name])


def test_the_first_run_of_the_page_on_boards(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "drive.mp4")
    (_, board), *_, run = commands(section("boards.md"))
    with serving(emulated(board)) as url:
        run[run.index("--device") + 1] = url
        assert main([*run, "--frames", ":2", "--model", "small", "--verify"]) == 0


@pytest.mark.parametrize("regions", [10, pytest.param(1000, marks=slow)])
@pytest.mark.parametrize("name", ["ecpix5-85f", "colorlight-5a75b"])
def test_masks_and_counts_survive_faults(name, regions):
    rng = np.random.default_rng(0)
    model = random_model(SHAPE, rng)
    gating = Gating(regions=(1, 2), overlap=4, threshold=0.5)
    with serving(emulated(name)) as url:
        transport = FaultyTransport(url, 0.05, seed=regions)
        with closing(Session(transport)) as pipe:
            segmenter = Segmenter(pipe, model=model, gating=gating, verify=True)
            while regions > 0:
                events = rng.integers([[48], [24]], size=(2, rng.integers(900)))
                result = segmenter.push(scene(rng, 48, 24), tuple(events))
                regions -= sum(region.segmented for region in result.regions)
    print(dict(transport.faults))
    assert set(transport.faults) > set(transport.FAULTS)


@pytest.mark.parametrize(
    ("name", "packets"),
    [
        ("colorlight-5a75b", 300),
        pytest.param("colorlight-5a75b", 100_000, marks=slow),
        pytest.param("ecpix5-85f", 100_000, marks=slow),
        pytest.param("ulx3s-85f", 10_000, marks=slow),
    ],
)
def test_a_run_is_right_after_malformed_packets(name, packets):
    board, rng = emulated(name), random.Random(3)
    for _ in range(packets):
        board.play(malformed_samples(rng, board))
    with serving(board) as url:
        assert main(["selftest", "--device", url]) == 0
