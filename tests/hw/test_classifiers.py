"""Networks that read spikes, on each size of the core that has spike input."""

from contextlib import closing

import numpy as np
import pytest

from segsnn.golden.integer import IntegerNetwork
from segsnn.sim.pipe import SimulatedPipe
from segsnn.sw.compiler import obstacles
from segsnn.sw.device.driver import Accelerator
from tests.hw.test_sizes import CYCLE_LIMIT, SIZES
from tests.networks import random_classifier, random_classifier_shape, random_spikes


@pytest.fixture(scope="module", params=[name for name in SIZES if SIZES[name].spike_input])
def core(request):
    limits = SIZES[request.param]
    with closing(SimulatedPipe(limits, cycle_limit=CYCLE_LIMIT)) as pipe:
        yield limits, pipe


def assert_classifies_as_golden(pipe, model, recordings=3):
    """The recordings are queued, so that the core overlaps them. Returns its results."""
    rng, golden = np.random.default_rng(0), IntegerNetwork(model)
    inputs = [random_spikes(rng, model.input, model.time_steps) for _ in range(recordings)]
    results = Accelerator(pipe, model).segment(inputs, scores=True)
    for spikes, result in zip(inputs, results, strict=True):
        expected = golden(spikes)
        assert result.spikes == expected.spikes
        assert result.synaptic_ops == expected.synaptic_ops
        np.testing.assert_array_equal(result.scores, expected.scores)
        np.testing.assert_array_equal(result.mask, expected.mask)
    return results


@pytest.mark.parametrize("seed", range(10))
def test_random_classifiers(core, seed):
    (limits, pipe), rng = core, np.random.default_rng(seed)
    steps = [32, 5, 17, 1, 64][seed % 5]
    shapes = (random_classifier_shape(rng, limits.lanes) for _ in range(40))
    models = (random_classifier(shape, rng, reads, steps) for reads, shape in shapes)
    model = next(model for model in models if not obstacles(model, limits))
    results = assert_classifies_as_golden(pipe, model)
    assert sum(results[0].spikes.values()) > 0
