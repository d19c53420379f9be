from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from segsnn.golden.errors import InputError
from segsnn.golden.model import Layer
from segsnn.golden.model_file import load_model
from segsnn.hw.lib.loader import words_in
from segsnn.hw.limits import Limits
from segsnn.hw.program import TASK_STRIDE, WeightWord
from segsnn.hw.protocol import Target
from segsnn.sw.compiler import Program, check_model
from segsnn.sw.compiler.rings import plan_rings
from segsnn.sw.pipeline import SHIPPED_MODEL
from tests.hw.ports import tables
from tests.networks import STEM, conv, model_of, random_model, random_shape


def uniform_model(shape, steps=1, **changes):
    """Zero weights, but for the fields that `changes` sets in the layers that it names."""
    layers, widths = [], {}
    for name, sources, channels, kernel, stride, dilation in shape:
        inputs, widths[name] = widths[sources[0]] if sources else 3, channels
        fields = {"weight": 0, "bias": 0, "threshold": 1} | changes.get(name, {})
        layer = Layer(
            name=name,
            sources=sources,
            weight=np.full((channels, inputs, kernel, kernel), fields["weight"], np.int8),
            bias=np.full(channels, fields["bias"], np.int32),
            threshold=np.full(channels, fields["threshold"], np.int32),
            stride=stride,
            dilation=dilation,
            leak_shift=0,
        )
        layers.append(layer)
    return model_of([*layers[:-1], replace(layers[-1], threshold=None)], steps)


def chain(*channels):
    names = ["stem", *"abcdefghijklmnopqrstuvwxyz"[: len(channels)]]
    layers = [conv(names[i + 1], names[i], count) for i, count in enumerate(channels)]
    return [STEM, *layers, conv("scores", names[-1], 2, 1)]


def test_the_shipped_model_fits_a_whole_frame():
    assert Program(load_model(SHIPPED_MODEL), Limits()).widest_region == 640


@pytest.mark.parametrize(
    ("shape", "steps", "changes", "message"),
    [
        (chain(8), 1, {"stem": {"weight": 16}}, "'stem': a weight can be 16"),
        (chain(8), 1, {"stem": {"weight": 15, "bias": 80_000}}, "'stem': a current can be 131435"),
        (chain(8), 1, {"a": {"weight": 8}}, "'a': a weight can be 8"),
        (chain(8), 1, {"a": {"bias": -2049}}, "'a': a bias can be -2049"),
        (chain(8), 1, {"a": {"threshold": 2048}}, "'a': a threshold can be 2048"),
        (
            chain(86, 8),
            1,
            {"b": {"weight": -8}},
            "'b': the sum over one kernel column can be -2064",
        ),
        (chain(64, 8), 4, {"b": {"weight": -8}}, "'b': a voltage can be -18432"),
        (chain(8), 3, {"scores": {"bias": 1366}}, "'scores': a class score can be 4098"),
        (chain(*[128] * 5), 1, {}, "'.': the weight memory is full"),
        (chain(*[96] * 21), 1, {}, "'u': the core runs 63 groups"),
        (chain(416), 1, {}, "'scores': the layers summed into its input have 13 groups"),
        ([conv("stem", "", 17, stride=2), *chain()[1:]], 1, {}, "'stem': .* at most 16 channels"),
        ([STEM, conv("unread", "stem", 4), *chain()[1:]], 1, {}, "'unread': no layer reads"),
        ([STEM, conv("scores", "stem", 1)], 1, {}, "'scores': .* at least 2 classes"),
    ],
)
def test_a_refusal_names_the_layer_and_the_resource(shape, steps, changes, message):
    with pytest.raises(InputError, match=f"layer {message}"):
        check_model(uniform_model(shape, steps, **changes))


@pytest.mark.parametrize("depth", [{"weight_words": 2048}, {"ring_lines": 0}, {"score_words": 96}])
def test_a_depth_that_the_core_cannot_address_is_refused(depth):
    with pytest.raises(ValueError, match=f"{next(iter(depth))} must be"):
        Limits(**depth)


def test_values_at_the_limits_are_accepted():
    changes = {"b": {"weight": -8, "bias": -2048, "threshold": 2047}, "scores": {"bias": 2047}}
    assert Program(uniform_model(chain(85, 8), 2, **changes), Limits()).widest_region == 640


def test_a_sew_sum_multiplies_the_worst_case():
    shape = [*chain(64, 64)[:-1], conv("c", "a b", 8), conv("scores", "c", 2)]
    with pytest.raises(InputError, match="'c': the sum over one kernel column can be 2688"):
        check_model(uniform_model(shape, c={"weight": 7}))


def test_a_long_skip_is_refused():
    middle = [
        conv(b, a, 16, dilation=4) for a, b in zip(["stem", *"abcdefg"], "abcdefgh", strict=True)
    ]
    with pytest.raises(InputError, match="'stem': its spikes must be kept for 35 rows"):
        check_model(uniform_model([STEM, *middle, conv("scores", "stem h", 2)]))


def test_the_score_memory_bounds_the_width():
    program = Program(uniform_model([STEM, conv("scores", "stem", 32)]), Limits())
    assert program.widest_region == 256
    with pytest.raises(InputError, match="'scores': the score memory is full"):
        program.region_commands(257, 16)


@pytest.mark.parametrize("seed", range(12))
def test_rings_lie_apart_and_inside_the_pool(seed):
    rng = np.random.default_rng(seed)
    model = random_model(random_shape(rng), rng, 1 + seed % 4)
    widest = Program(model, Limits(ring_lines=512)).widest_region
    for height in (16, int(rng.integers(17, 440)), 440):
        rings = set(plan_rings(model, widest, height, 512).values())
        lines = [ring.base + line for ring in rings for line in range(ring.rows * ring.pitch)]
        assert len(set(lines)) == len(lines)
        assert max(lines) < 512


@given(
    st.integers(0, 2**32),
    st.integers(1, 4),
    st.sampled_from([1, 7, 8, 127]),
    st.builds(
        Limits,
        weight_words=st.sampled_from([96, 256, 1024]),
        ring_lines=st.integers(2, 2048),
        score_words=st.sampled_from([32, 256, 2048]),
    ),
)
def test_any_model_compiles_within_the_limits_or_is_refused_by_layer(seed, steps, weight, limits):
    rng = np.random.default_rng(seed)
    shape = random_shape(rng)
    model = replace(uniform_model(shape, layer0={"weight": weight}), time_steps=steps)
    try:
        program = Program(model, limits)
    except InputError as error:
        assert any(repr(name) in str(error) for name, *_ in shape)
        return
    assert weight <= 7
    width, height = rng.integers(16, [program.widest_region + 1, 441]).tolist()
    loaded = dict(tables(program.weight_commands() + program.region_commands(width, height)))
    assert len(loaded[Target.WEIGHTS_00]) <= limits.weight_words * words_in(WeightWord)
    assert len(loaded[Target.TASKS]) == TASK_STRIDE * (len(program.tasks) + 1)
    with pytest.raises(InputError):
        program.region_commands(program.widest_region + 1, 440)
