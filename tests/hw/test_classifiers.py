"""Networks that read spikes, and neurons that subtract or decay, against the golden model.

The cocotb cases drive the full core with gaps and stalls. The others run on each size that has
spike input, and reach the limits that the compiler accepts.
"""

from contextlib import closing
from dataclasses import replace
from itertools import pairwise

import cocotb
import numpy as np
import pytest
from cocotb.task import bridge

from segsnn.golden.inputs import SpikeInput
from segsnn.golden.integer import IntegerNetwork
from segsnn.golden.model import nearest_decay
from segsnn.hw.limits import MAX_SLOTS, MAX_SWEEP_COLUMNS, MAX_SWEEPS, SWEEP_NEURONS, Limits
from segsnn.sim.bench import CocotbPipe, run_cocotb, start
from segsnn.sim.pipe import SimulatedPipe, accelerator_verilog
from segsnn.sw.compiler import Program, obstacles
from segsnn.sw.device.driver import Driver
from tests.hw.test_sizes import CYCLE_LIMIT, SIZES
from tests.networks import (
    assert_fires,
    assert_matches_golden,
    conv,
    random_classifier,
    random_classifier_shape,
    random_model,
    random_spikes,
    scene,
    spiking,
)

NEURONS = {
    "zero": {},
    "half": {"leak_shift": 1},
    "quarter": {"leak_shift": 2},
    "subtract": {"reset": "subtract"},
    "primed": {"reset": "subtract", "bias_once": True},
    "beta_95": {"reset": "subtract", "decay": nearest_decay(0.95), "fine_bias": True},
    "beta_80": {"decay": nearest_decay(0.8)},
    "beta_60": {"reset": "subtract", "decay": nearest_decay(0.6)},
}


def assert_classifies_as_golden(pipe, model, recordings=3):
    """The recordings are queued, so that the core overlaps them. Returns its results."""
    rng, golden = np.random.default_rng(0), IntegerNetwork(model)
    inputs = [random_spikes(rng, model.input, model.time_steps) for _ in range(recordings)]
    results = Driver(pipe, model).segment(inputs, scores=True)
    for spikes, result in zip(inputs, results, strict=True):
        expected = golden(spikes)
        assert result.spikes == expected.spikes
        assert result.synaptic_ops == expected.synaptic_ops
        np.testing.assert_array_equal(result.scores, expected.scores)
        np.testing.assert_array_equal(result.mask, expected.mask)
    return results


def assert_all_fire(model, results):
    assert all(results[0].spikes[layer.name] > 0 for layer in model.layers[:-1])
    first, second = ((each.spikes, each.scores.tolist()) for each in results[:2])
    assert first != second


def every_layer_fires(model):
    spikes = random_spikes(np.random.default_rng(0), model.input, model.time_steps)
    return all(train.any() for train in IntegerNetwork(model).spike_trains(spikes).values())


def pooling_classifier(steps, **neurons):
    shape = [
        spiking("a", "", 8, pool=2, origin=(1, 0), **neurons),
        spiking("b", "a", 8, size=(1, 1), origin=(1, 1), **neurons),
        spiking("scores", "b", 4, 1),
    ]
    reads = SpikeInput(width=5, height=5, levels=3)
    return random_classifier(shape, np.random.default_rng(1), reads, steps)


def test_under_cocotb():
    run_cocotb(accelerator_verilog(Limits()), __name__)


@cocotb.test
@cocotb.parametrize(
    (
        ("neurons", "steps", "pauses"),
        [(name, (32, 12)[i % 2], (0.0, 0.3, 0.6)[i % 3]) for i, name in enumerate(NEURONS)]
        + [("subtract", MAX_SWEEPS, 0.0)],
    )
)
async def each_reset_and_leak_on_spikes_that_differ_at_each_step(dut, neurons, steps, pauses):
    pipe = CocotbPipe(dut, cycle_limit=200_000, gaps=pauses, stalls=pauses)
    await start(dut)
    model = pooling_classifier(steps, **NEURONS[neurons])
    assert_all_fire(model, await bridge(assert_classifies_as_golden)(pipe, model, 2))


class Bench:
    def __init__(self, limits, pipe):
        self.limits, self.pipe = limits, pipe

    def model(self, shape, steps, **sensor):
        return random_classifier(shape, np.random.default_rng(0), SpikeInput(**sensor), steps)

    def check(self, model):
        assert_all_fire(model, assert_classifies_as_golden(self.pipe, model))


@pytest.fixture(scope="module", params=[name for name in SIZES if SIZES[name].spike_input])
def bench(request):
    limits = SIZES[request.param]
    with closing(SimulatedPipe(limits, cycle_limit=CYCLE_LIMIT)) as pipe:
        yield Bench(limits, pipe)


def narrowing(source, halvings):
    """Layers of stride 2, and then the scores."""
    names = [source, *(f"narrow{index}" for index in range(halvings))]
    layers = [spiking(b, a, 8, stride=2, reset="subtract") for a, b in pairwise(names)]
    return [*layers, spiking("scores", names[-1], 3, size=(1, 1))]


@pytest.mark.parametrize("seed", range(10))
def test_random_classifiers(bench, seed):
    rng, steps = np.random.default_rng(seed), [32, 5, 17, 1, MAX_SWEEPS][seed % 5]
    shapes = (random_classifier_shape(rng, bench.limits.lanes) for _ in range(40))
    models = (random_classifier(shape, rng, reads, steps) for reads, shape in shapes)
    bench.check(next(m for m in models if not obstacles(m, bench.limits) and every_layer_fires(m)))


@pytest.mark.parametrize("columns", [SWEEP_NEURONS // 2, SWEEP_NEURONS // 2 + 1, SWEEP_NEURONS])
def test_the_widest_layers_share_a_cluster_s_voltages(bench, columns):
    shape = [spiking("a", "", 8), spiking("b", "a", 8, pool=2), *narrowing("b", 3)]
    bench.check(bench.model(shape, 6, width=columns, height=12, levels=2))


def test_the_largest_input(bench):
    side = MAX_SWEEP_COLUMNS
    first = spiking("a", "", 8, stride=2, size=(-(-side // 2), SWEEP_NEURONS))
    bench.check(bench.model([first, *narrowing("a", 5)], 3, width=side, height=side, levels=2))


def test_the_most_rows_and_the_most_that_is_cropped(bench):
    side = MAX_SWEEP_COLUMNS
    shape = [spiking("a", "", 8, size=(side, 1)), spiking("b", "a", 8), *narrowing("b", 6)]
    bench.check(bench.model(shape, 4, width=side, height=side, levels=2))


def test_a_dense_layer_on_an_input_of_twelve_groups(bench):
    levels = MAX_SLOTS * bench.limits.lanes // 2
    shape = [spiking("a", "", 8, origin=(1, 1), size=(1, 1)), spiking("scores", "a", 5, 1)]
    bench.check(bench.model(shape, 9, width=3, height=3, levels=levels))


def test_the_most_tasks_which_leave_no_counters_for_overlap(bench):
    names = ["", *(f"layer{index}" for index in range(bench.limits.tasks - 3))]
    shape = [spiking(b, a, 8, 1, reset="subtract") for a, b in pairwise(names)]
    model = bench.model([*shape, *narrowing(names[-1], 0)], 8, width=2, height=2, levels=4)
    assert len(Program(model, bench.limits).tasks) == bench.limits.tasks - 1
    bench.check(model)


def test_the_extremes_of_a_long_voltage_and_scores_that_saturate(bench):
    """Currents of -1024 and 1023 over 64 steps reach both ends of 17 bits."""
    shape = [spiking("a", "", 4, 1, reset="subtract"), spiking("scores", "a", 4, 1)]
    model = bench.model(shape, MAX_SWEEPS, width=1, height=1)
    bias, threshold = np.int32([-1024, 1023, 1023, -1024]), np.int32([1, 2047, 0, -2048])
    first, last = (replace(layer, weight=0 * layer.weight) for layer in model.layers)
    first = replace(first, bias=bias // [1, 1, 1, 2], threshold=threshold // [1, 1, 1, 2])
    last = replace(last, bias=np.int32([-1024, 63, 1023, -64]))
    (result,) = assert_classifies_as_golden(bench.pipe, replace(model, layers=(first, last)), 1)
    assert result.scores.ravel().tolist() == [-4096, 4032, 4095, -4096]
    assert result.spikes["a"] == 0 + 31 + 64 + 64


@pytest.mark.parametrize("neurons", ["subtract", "beta_80", "beta_60"])
def test_a_segmenter_subtracts_and_decays_between_two_classifiers(bench, neurons):
    rng = np.random.default_rng(0)
    shape = [conv("stem", "", 6, stride=2), conv("a", "stem", 9), conv("scores", "a", 3)]
    plain = random_model(shape, rng, 4)
    stem, middle, scores = plain.layers
    stem = replace(stem, leak_shift=0, reset="subtract")
    model = replace(plain, layers=(stem, replace(middle, leak_shift=0, **NEURONS[neurons]), scores))
    bench.check(pooling_classifier(8))
    for each in (model, plain):
        images = [scene(rng, 21, 16) for _ in range(2)]
        assert_fires(each, assert_matches_golden(Driver(bench.pipe, each), each, images))
    bench.check(pooling_classifier(8))
