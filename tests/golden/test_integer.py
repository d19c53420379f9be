"""The tuned integer network against the plain arithmetic."""

from dataclasses import replace

import numpy as np
import pytest

from segsnn.golden import arithmetic, integer
from segsnn.golden.errors import InputError
from segsnn.golden.integer import IntegerNetwork, upsample_argmax
from segsnn.golden.model import MAX_LAYERS, Layer, Model


def mixed_model(seed, time_steps):
    """Both kernels and strides, a dilation, a SEW sum and every leak."""
    rng = np.random.default_rng(seed)

    def layer(name, sources, shape, spread, fires=True, **options):
        return Layer(
            name=name,
            sources=sources,
            weight=rng.integers(-7, 8, (*shape, shape[-1]), dtype=np.int8),
            bias=rng.integers(-spread, spread, shape[0], dtype=np.int32),
            threshold=rng.integers(1, spread, shape[0], dtype=np.int32) if fires else None,
            **options,
        )

    layers = (
        layer("stem", (), (4, 3, 3), 900, stride=2),
        layer("a", ("stem",), (5, 4, 3), 8, stride=2, leak_shift=0),
        layer("s", ("stem",), (5, 4, 1), 4, stride=2, leak_shift=2),
        layer("b", ("a", "s"), (6, 5, 3), 8, dilation=3),
        layer("out", ("b",), (3, 6, 3), 8, fires=False),
    )
    return Model(
        layers=layers, classes=("x", "y", "z"), colours=((0, 0, 0),) * 3, time_steps=time_steps
    )


def check_against_plain_arithmetic(model, image):
    """Returns the share of each layer's neurons that fired."""
    network = IntegerNetwork(model)
    np.testing.assert_equal(vars(network(image)), vars(arithmetic.infer(model, image)))
    trains = arithmetic.spike_trains(model, image)
    np.testing.assert_equal(network.spike_trains(image), trains)
    return [train.mean() for train in trains.values()]


def noise(height, width):
    return np.random.default_rng(0).integers(0, 256, (height, width, 3), dtype=np.uint8)


@pytest.mark.parametrize("floats_only", [False, True])
@pytest.mark.parametrize(
    ("time_steps", "height", "width"), [(1, 16, 16), (2, 17, 31), (3, 30, 19), (4, 21, 24)]
)
def test_network_equals_plain_arithmetic(time_steps, height, width, floats_only, monkeypatch):
    if floats_only:
        monkeypatch.setattr(integer, "_BYTE_KERNELS", False)
    rates = check_against_plain_arithmetic(
        mixed_model(time_steps, time_steps), noise(height, width)
    )
    assert all(0.05 < rate < 0.95 for rate in rates)


def uniform_layer(name, sources, shape, weight, threshold=None, **options):
    return Layer(
        name=name,
        sources=sources,
        weight=np.full(shape, weight),
        bias=np.zeros(shape[0], np.int32),
        threshold=None if threshold is None else np.array(threshold),
        **options,
    )


@pytest.mark.parametrize("weight", [64, 65, -65, 127, -128, 1000])
def test_large_weights_on_white_pixels_do_not_saturate(weight):
    current = 27 * 127 * weight
    thresholds = [current, current + 1, -(2**31), 2**31 - 1]
    stem = uniform_layer("stem", (), (4, 3, 3, 3), weight, thresholds, stride=2)
    out = uniform_layer("out", ("stem",), (3, 4, 3, 3), weight)
    model = replace(mixed_model(0, 1), layers=(stem, out))
    check_against_plain_arithmetic(model, np.full((8, 8, 3), 255, np.uint8))


@pytest.mark.parametrize(("sources", "weight"), [(129, 127), (130, 127), (MAX_LAYERS - 2, 1)])
def test_a_sum_of_many_layers_does_not_overflow(sources, weight):
    stem = uniform_layer("stem", (), (1, 3, 1, 1), 1, [0], stride=2)
    names = tuple(map(str, range(sources)))
    summed = [uniform_layer(name, ("stem",), (2, 1, 1, 1), 1, [1, 1]) for name in names]
    out = uniform_layer("out", names, (3, 2, 1, 1), weight)
    rates = check_against_plain_arithmetic(
        replace(mixed_model(0, 1), layers=(stem, *summed, out)), noise(4, 4)
    )
    assert rates[-1] > 0


@pytest.mark.parametrize(
    ("currents", "leak_shift", "spikes"),
    [
        ([4, 3, 0], 1, [1, 0, 0]),  # fires on equality
        ([9, 3, 3], 1, [1, 0, 1]),  # the reset keeps nothing of the excess
        ([-1, 4], 1, [0, 0]),  # the shift rounds down, not towards zero
        ([3, 3], 2, [0, 0]),
        ([1, 1, 1, 1], 0, [0, 0, 0, 1]),
    ],
)
def test_neuron(currents, leak_shift, spikes):
    assert arithmetic.fire(currents, 4, leak_shift).tolist() == spikes


def test_a_strided_corner_worked_by_hand():
    layer = uniform_layer("a", ("b",), (2, 1, 3, 3), 3, [1, 1], stride=2)
    spikes = np.array([[[[1, 0, 1], [0, 2, 0], [0, 0, 1]]]])
    assert arithmetic.currents(layer, spikes)[0, 0].tolist() == [[9, 9], [6, 9]]
    assert arithmetic.synaptic_ops(layer, spikes) == 2 * (3 + 4 * 2)


def test_interpolation_worked_by_hand():
    scores = [[[4, 0]], [[0, 4]]]  # they cross half way, where the tie goes to class 0
    assert arithmetic.classify(scores, 4, 1, 7).tolist() == [[0, 0, 0, 1, 1, 1, 1]]


@pytest.mark.parametrize(("scale", "spread"), [(2, 2), (4, 4096), (8, 2), (16, 2**17), (16, 2**24)])
def test_upsampling_with_ties_and_extremes(scale, spread):
    scores = np.random.default_rng(scale).integers(-spread, spread, (32, 3, 2))
    size = 3 * scale - 1, scale + 1
    np.testing.assert_array_equal(
        upsample_argmax(scores, scale, *size), arithmetic.classify(scores, scale, *size)
    )


@pytest.mark.parametrize("image", [np.zeros((16, 16, 3)), np.zeros((16, 16), np.uint8)])
def test_wrong_image_is_refused(image):
    with pytest.raises(InputError, match="uint8"):
        IntegerNetwork(mixed_model(0, 1))(image)
