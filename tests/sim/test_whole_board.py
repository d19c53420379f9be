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
from tests.networks import SHAPES, random_model, scene
from tests.sw.link.faults import FaultyTransport, malformed_samples, slow


@functools.cache
def emulated(name):
    return EmulatedBoard(BOARDS[name])


@pytest.mark.parametrize("regions", [10, pytest.param(1000, marks=slow)])
def test_masks_and_counts_survive_faults(regions):
    rng = np.random.default_rng(0)
    model = random_model(SHAPES["dilated"], rng)
    gating = Gating(regions=(1, 2), overlap=4, threshold=0.5)
    with serving(emulated("ecpix5-85f")) as url:
        transport = FaultyTransport(url, 0.05, seed=regions)
        with closing(Session(transport)) as pipe:
            segmenter = Segmenter(pipe, model=model, gating=gating, verify=True)
            while regions > 0:
                events = rng.integers([[48], [24]], size=(2, rng.integers(900)))
                result = segmenter.push(scene(rng, 48, 24), tuple(events))
                regions -= sum(region.segmented for region in result.regions)
    print(dict(transport.faults))
    assert set(transport.faults) > set(transport.FAULTS)


@slow
@pytest.mark.parametrize(("name", "packets"), [("ecpix5-85f", 100_000), ("ulx3s-85f", 10_000)])
def test_a_run_is_right_after_malformed_packets(name, packets):
    board, rng = emulated(name), random.Random(3)
    for _ in range(packets):
        board.play(malformed_samples(rng, board))
    with serving(board) as url:
        assert main(["selftest", "--device", url]) == 0
