"""The same seeded scenarios on every size of the core, each held to the golden model.

Beside random networks, there is one that reaches each limit that the compiler accepts.
"""

from contextlib import closing
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from segsnn.golden.errors import InputError
from segsnn.hw.limits import CORES, MAX_HEIGHT, MAX_SLOTS, MAX_WIDTH, Limits
from segsnn.hw.program import MAX_RING_ROWS
from segsnn.sim.pipe import SimulatedPipe
from segsnn.sw.compiler import Program
from segsnn.sw.compiler.rings import shortest_rings
from segsnn.sw.device.driver import Driver, identify
from segsnn.sw.inspection import describe, fit
from tests.networks import (
    assert_fires,
    assert_matches_golden,
    conv,
    random_model,
    random_shape,
    scene,
    with_thresholds,
)

CYCLE_LIMIT = 2_000_000
ON_NO_BOARD = Limits(
    clusters=2,
    engines_per_cluster=1,
    lanes=8,
    stem_channels=6,
    stem_multipliers=9,
    tasks=16,
    weight_words=120,
    ring_lines=1300,
    score_words=512,
)
SIZES = {**CORES, "on no board": ON_NO_BOARD}


class Bench:
    def __init__(self, limits, pipe):
        self.limits, self.pipe = limits, pipe
        self.stem = conv("stem", "", limits.stem_channels, stride=2)

    def model(self, layers, steps=1, rate=0.2):
        return random_model([self.stem, *layers], np.random.default_rng(0), steps, rate)

    def run(self, model, *sizes):
        images = [scene(np.random.default_rng(size), *size) for size in sizes]
        return assert_matches_golden(Driver(self.pipe, model), model, images)

    def check(self, model, *sizes):
        assert_fires(model, self.run(model, *sizes))

    def uses_all(self, model, memory):
        figures = describe(model, self.limits)["memory"][memory]
        return figures["used"] == figures["of"]


@pytest.fixture(scope="module", params=SIZES)
def bench(request):
    limits = SIZES[request.param]
    with closing(SimulatedPipe(limits, cycle_limit=CYCLE_LIMIT)) as pipe:
        yield Bench(limits, pipe)


def chain(widths, **options):
    """Layers that each read the one before, the first of them the stem."""
    names = pairwise(["stem", *(f"layer{index}" for index in range(len(widths)))])
    return [conv(b, a, width, **options) for (a, b), width in zip(names, widths, strict=True)]


def test_the_device_reports_its_size(bench):
    assert identify(bench.pipe) == bench.limits


@pytest.mark.parametrize("seed", range(8))
def test_random_networks_and_regions(bench, seed):
    rng = np.random.default_rng(seed)
    models = (random_model(random_shape(rng, bench.limits), rng, 1 + seed % 4) for _ in range(9))
    model = next(model for model in models if fit(model, bench.limits)["fits"])
    bench.check(model, *rng.integers(16, 48, (2, 2)).tolist())


@pytest.mark.parametrize(
    ("layers", "kernel", "rate"),
    [(1, 3, 0.04), (1, 3, 0.2), (1, 1, 0.02), (3, 3, 0.01), (4, 1, 0.2)],
)
def test_a_ring_of_twelve_groups(bench, layers, kernel, rate):
    """A column then is so long that its first spikes leave before its last word comes."""
    names = [f"part{index}" for index in range(layers)]
    parts = [conv(name, "stem", MAX_SLOTS // layers * bench.limits.lanes) for name in names]
    model = bench.model([*parts, conv("scores", " ".join(names), 4, kernel, stride=2)], rate=rate)
    bench.check(model, (37, 24))


def test_sums_of_twelve_layers_give_the_most_rules(bench):
    layers, sources = [], "stem"
    for stage in range((bench.limits.tasks - 3) // MAX_SLOTS):
        names = [f"stage{stage}.{index}" for index in range(MAX_SLOTS)]
        layers += [conv(name, sources, 6, 1 + 2 * (i % 2)) for i, name in enumerate(names)]
        sources = " ".join(names)
    bench.check(bench.model([*layers, conv("scores", sources, 3)], rate=0.1), (18, 20))


def test_the_most_tasks(bench):
    model = bench.model(chain([6] * (bench.limits.tasks - 2)))
    assert bench.uses_all(model, "tasks")
    bench.check(model, (19, 22))


def test_every_block_of_weights(bench):
    limits = bench.limits
    # Three groups cost 3 blocks at each end and 9 in the middle; a narrow layer costs 1.
    middles, narrow = divmod(limits.clusters * (limits.weight_blocks - 1) - 6, 9)
    model = bench.model(
        chain([5] * narrow + [3 * limits.lanes - 3] * (middles + 1) + [4]), rate=0.1
    )
    assert bench.uses_all(model, "weight_words")
    bench.check(model, (17, 16))


@pytest.mark.parametrize("steps", [2, 4])
def test_the_deepest_carries(bench, steps):
    """At two steps a cluster's engines take half of them each, and at four one takes all."""
    model = bench.model(chain([bench.limits.lanes + 1, 8, 5], dilation=4), steps)
    bench.check(model, (29, 23), (16, 16))


def test_the_longest_ring(bench):
    layers = chain([bench.limits.stem_channels] * 7, dilation=4)
    layers[-1] = (*layers[-1][:-1], 3)
    model = bench.model([*layers, conv("scores", "stem layer6", 3)])
    assert shortest_rings(model, bench.limits, 16, 150)["stem"].rows == MAX_RING_ROWS
    bench.check(model, (16, 150))


@pytest.mark.parametrize("strides", range(4))
def test_the_most_classes_at_every_scale_and_the_widest_region(bench, strides):
    layers = chain([8] * strides, stride=2)
    last = layers[-1][0] if layers else "stem"
    model = bench.model([*layers, conv("scores", last, bench.limits.lanes, 1)])
    widest = Program(model, bench.limits).widest_region
    bench.check(model, (widest, 17 + 8 * strides))


def test_a_full_spike_memory_in_which_every_neuron_fires(bench):
    """The most that a job's counters can hold."""
    model = bench.model(chain([MAX_SLOTS * bench.limits.lanes, 2]), steps=4, rate=0.05)
    program = Program(model, bench.limits)
    with pytest.raises(InputError, match="spike memory is full"):
        program.region_commands(program.widest_region + 1, MAX_HEIGHT)
    bench.run(with_thresholds(model, -2048), (program.widest_region, 16))


def test_the_narrowest_regions(bench):
    model = bench.model([*chain([bench.limits.lanes + 2, 7], stride=2), conv("end", "layer1", 4)])
    bench.check(model, (16, MAX_HEIGHT), (17, MAX_HEIGHT - 1), (MAX_WIDTH - 1, 17))


def test_the_extremes_of_every_register(bench):
    """85 inputs that all fire drive a tap, a current and a voltage to within 1% of their floor."""
    stem, wide, extreme, scores = bench.model(chain([85, 4, 3]), steps=2).layers
    wide = replace(wide, threshold=np.full(85, -2048, np.int32))
    extreme = replace(
        extreme,
        weight=np.broadcast_to(np.int8([-8, 7, -8, 7])[:, None, None, None], (4, 85, 3, 3)),
        bias=np.int32([-2048, 2047, 2047, -2048]),
        threshold=np.int32([-2048, 2047, -2048, 2047]),
        leak_shift=0,
    )
    scores = replace(scores, weight=0 * scores.weight, bias=np.int32([-2048, 2047, 2046]))
    model = replace(bench.model(chain([3]), steps=2), layers=(stem, wide, extreme, scores))
    (result,) = bench.run(model, (16, 16))
    assert 0 < result.spikes["layer1"] < 2 * 4 * 8 * 8


def test_an_exchange_past_the_cycle_limit_fails():
    limits = CORES["small"]
    bench = Bench(limits, SimulatedPipe(limits, cycle_limit=30_000))
    with pytest.raises(RuntimeError, match="stuck: in 40,000 cycles"):
        bench.run(bench.model(chain([3])), (MAX_WIDTH, 100))
