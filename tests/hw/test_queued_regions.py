"""Regions that follow each other closely, with and without their scores, on every size."""

from contextlib import closing

import numpy as np
import pytest

from segsnn.golden.integer import IntegerNetwork
from segsnn.hw.limits import CORES
from segsnn.sim.pipe import SimulatedPipe
from segsnn.sw.device.driver import Driver
from segsnn.sw.device.pixel_forms import encode
from segsnn.sw.device.reference import VerifiedDevice
from tests.networks import assert_fires, conv, random_model, scene

DEEP = [
    conv("a", "stem", 12, stride=2),
    conv("b", "a", 12, dilation=4),
    conv("c", "a b", 20, dilation=3),
    conv("scores", "c", 7),
]
SHAPES = {
    "deep": DEEP,
    "scale 2": [conv("scores", "stem", 2, 1)],
    "scale 16, with rows that no layer reads": [
        conv("a", "stem", 8, 1, stride=2),
        conv("b", "a", 8, stride=2),
        conv("scores", "b", 16, 1, stride=2),
    ],
    "too many tasks to overlap": [
        conv(f"n{n}", f"n{n - 1}" if n else "stem", 5, stride=1 + (n == 0)) for n in range(20)
    ],
}


@pytest.fixture(scope="module", params=CORES)
def pipe(request):
    with closing(SimulatedPipe(CORES[request.param], cycle_limit=1_000_000)) as pipe:
        yield pipe


def model_of(layers, rng, steps=1):
    return random_model([conv("stem", "", 8, stride=2), *layers], rng, steps)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("scores", [False, True])
def test_each_region_equals_golden(pipe, shape, scores):
    rng = np.random.default_rng([len(shape), scores])
    model = model_of(SHAPES[shape], rng, steps=1 + scores)
    # Six of one size pass every region's number; an odd height must not overlap.
    images = [scene(rng, 21, 32) for _ in range(6)] + [scene(rng, 35, 19) for _ in range(2)]
    images += [encode(scene(rng, 32, 16), "compact") for _ in range(3)]
    results = VerifiedDevice(Driver(pipe, model), model).segment(images, scores=scores)
    assert_fires(model, results)
    if scores:
        np.testing.assert_array_equal(results[1].scores, IntegerNetwork(model)(images[1]).scores)
    else:
        assert results[1].scores is None


def test_a_queued_region_starts_in_the_tail_of_the_last(pipe):
    rng = np.random.default_rng(1)
    model, image = model_of(DEEP, rng), scene(rng, 96, 64)
    device = Driver(pipe, model)
    (alone,), (again,) = device.segment([image]), device.segment([image])
    first, second, third = device.segment([image] * 3)
    # The engines' turns at the spike memory run on between regions, which moves a few cycles.
    assert again.cycles == pytest.approx(alone.cycles, rel=0.005)
    assert first.cycles > 0.995 * alone.cycles > third.cycles
    assert first.cycles + second.cycles + third.cycles < 2.9 * alone.cycles
