"""Models that read spikes: their input, their file, and both golden implementations."""

import numpy as np
import pytest

from segsnn.golden import arithmetic
from segsnn.golden.integer import IntegerNetwork
from segsnn.golden.model_file import load_model, save_model
from tests.networks import random_classifier, random_classifier_shape, random_spikes


@pytest.mark.parametrize("seed", range(12))
def test_a_stored_classifier_runs_fast_as_the_plain_arithmetic_defines(seed, tmp_path):
    rng = np.random.default_rng(seed)
    reads, shape = random_classifier_shape(rng, lanes=8)
    model = random_classifier(shape, rng, reads, time_steps=[1, 7, 32][seed % 3])
    save_model(model, tmp_path / "model")
    spikes = random_spikes(rng, reads, model.time_steps)
    plain = arithmetic.infer(model, spikes)
    fast = IntegerNetwork(load_model(tmp_path / "model"))(spikes)
    assert (fast.spikes, fast.synaptic_ops) == (plain.spikes, plain.synaptic_ops)
    assert sum(plain.spikes.values()) > 0
    np.testing.assert_array_equal(fast.scores, plain.scores)
    assert fast.mask.tolist() == plain.mask.tolist() == [[plain.scores.argmax()]]
