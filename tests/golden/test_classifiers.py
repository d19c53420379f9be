"""Models that read spikes: their input, their file, and both golden implementations."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from segsnn.golden import arithmetic
from segsnn.golden.errors import InputError
from segsnn.golden.inputs import SpikeInput
from segsnn.golden.integer import IntegerNetwork
from segsnn.golden.model import decay_factor, nearest_decay
from segsnn.golden.model_file import load_model, save_model
from tests.networks import random_classifier, random_classifier_shape, random_spikes, spiking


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


def test_a_neuron_that_subtracts_keeps_what_was_over():
    currents = [7, 7, 7, 25, 0, 0, 0]
    assert arithmetic.fire(currents, 10, 0).tolist() == [0, 1, 0, 1, 0, 0, 0]
    assert arithmetic.fire(currents, 10, 0, subtracts=True).tolist() == [0, 1, 1, 1, 1, 0, 0]


@pytest.mark.parametrize("beta", [0.95, 0.9, 0.85, 0.8, 0.5])
def test_a_decay_fires_as_often_as_the_same_neuron_in_floats(beta):
    decay = nearest_decay(beta)
    assert decay_factor(decay) == pytest.approx(beta, abs=0.005)
    currents = np.random.default_rng(0).integers(-4, 14, (32, 2000))
    voltage, counts = 0.0, 0
    for current in currents:
        voltage = voltage + current
        counts, voltage = counts + (voltage >= 12), beta * voltage - 12 * (voltage >= 12)
    fired = arithmetic.fire(8 * currents, 8 * 12, 0, subtracts=True, decay=decay).sum(axis=0)
    assert counts.mean() > 3 and np.abs(fired - counts).mean() < 0.35


def test_a_cropped_and_pooled_layer_is_an_unpadded_convolution_and_a_sum_pool():
    rng, reads = np.random.default_rng(0), SpikeInput(width=7, height=8)
    shape = [
        spiking("a", "", 5, origin=(1, 1), size=(6, 5), pool=2),
        spiking("scores", "a", 3, size=(1, 1)),
    ]
    model, spikes = random_classifier(shape, rng, reads, 4), random_spikes(rng, reads, 4)
    a, scores = ([torch.tensor(x).double() for x in (e.weight, e.bias)] for e in model.layers)
    currents = F.conv2d(torch.tensor(spikes).double(), *a)
    fired = arithmetic.fire(currents.numpy(), model.layers[0].threshold[:, None, None], 0)
    pooled = 4 * F.avg_pool2d(torch.tensor(fired).double(), 2)
    expected = F.conv2d(pooled, *scores, padding=1)[..., 0, 0].sum(0)
    assert fired.any()
    assert arithmetic.infer(model, spikes).scores.ravel().tolist() == expected.tolist()


def test_events_become_steps_levels_and_cells():
    reads = SpikeInput(width=3, height=2, levels=2, cell=2, left=1)
    x, y, t_us, on = [0, 0, 0, 2], [1, 1, 1, 0], [500, 510, 520, 599], [1, 1, 1, 0]
    counts = reads.counts(x, y, t_us, on, 2)
    assert reads.shape == (16, 1, 2)
    # Rows are [step, channel, row, column].
    first_step, last_event = [[0, 7, 0, 0], [0, 15, 0, 0]], [1, 2, 0, 1]
    assert np.argwhere(reads.spikes(counts)).tolist() == [*first_step, last_event]
    carried = replace(reads, carry=True).spikes(counts)
    assert np.argwhere(carried).tolist() == [*first_step, last_event, [1, 7, 0, 0]]
    timed = replace(reads, step_us=15).counts(x, y, t_us, on, 2)
    assert timed.sum(axis=(1, 2, 3)).tolist() == [2, 1]
    assert not reads.counts([], [], [], [], 2).any()
    with pytest.raises(InputError, match="x = 3, y = 0 is outside the model's sensor of 3x2"):
        reads.counts([3], [0], [0], [0], 2)


@pytest.mark.parametrize("burst", [5, 20_000, 2**31 - 1])
def test_a_burst_of_any_size_is_carried(burst):
    reads = SpikeInput(width=1, height=1, polarities=1, levels=2, carry=True)
    counts = np.array([burst, 0, burst, 0, 0, 0], np.int32).reshape(-1, 1, 1, 1)
    assert reads.sent(counts).ravel().tolist() == [2, 2, 2, 2, 2, 0 if burst == 5 else 2]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"reset": "soft"}, "reset is soft"),
        ({"reset": "subtract", "leak_shift": 1}, "reset needs a leak_shift of 0"),
        ({"decay": 49}, "decay is 49"),
        ({"origin": (2, 0)}, r"origin is \(2, 0\)"),
        ({"size": (3, 1)}, "2x2 has no room for its 1x3 neurons"),
        ({"size": (0, 1)}, r"size is \(0, 1\)"),
        ({"pool": 2, "stride": 2}, "both a stride and a pool"),
        ({"dilation": 2}, "has no dilation"),
        ({"size": None}, "ends in 1x1 neurons"),
    ],
)
def test_a_malformed_classifier_is_refused(changes, message):
    shape = [spiking("a", "", 4, size=(1, 1)), spiking("scores", "a", 2)]
    model = random_classifier(shape, np.random.default_rng(0), SpikeInput(width=2, height=2), 3)
    with pytest.raises(InputError, match=message):
        replace(model, layers=(replace(model.layers[0], **changes), model.layers[1]))
