from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from segsnn.golden.errors import InputError
from segsnn.golden.model import Layer
from segsnn.hw.lib.loader import words_in
from segsnn.hw.limits import CORES, Limits
from segsnn.hw.program import TASK_STRIDE, ZERO_WORD, task_layout, weight_word_layout
from segsnn.hw.protocol import Target
from segsnn.sw.compiler import Program, check_model
from segsnn.sw.compiler.rings import plan_rings
from segsnn.sw.models import SHIPPED, open_model
from tests.hw.ports import tables
from tests.networks import STEM, conv, model_of, random_model, random_shape

SMALL_STEM = conv("stem", "", 8, stride=2)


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


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_model_fits_a_whole_frame(name):
    for core in CORES if name == "small" else ["full"]:
        assert Program(open_model(name), CORES[core]).widest_region == 640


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
        (chain(416), 1, {}, "'a': with the layers summed .* has 13 groups"),
        ([conv("stem", "", 17, stride=2), *chain()[1:]], 1, {}, "'stem': .* at most 16 channels"),
        ([STEM, conv("unread", "stem", 4), *chain()[1:]], 1, {}, "'unread': no layer reads"),
        ([STEM, conv("scores", "stem", 1)], 1, {}, "'scores': .* at least 2 classes"),
    ],
)
def test_a_refusal_names_the_layer_and_the_resource(shape, steps, changes, message):
    with pytest.raises(InputError, match=f"layer {message}"):
        check_model(uniform_model(shape, steps, **changes))


@pytest.mark.parametrize(
    "field",
    [
        {"clusters": 3},
        {"engines_per_cluster": 0},
        {"lanes": 24},
        {"stem_channels": 7},
        {"stem_multipliers": 27},
        {"tasks": 128},
        {"weight_words": 2048},
        {"ring_lines": 0},
        {"ring_lines": 64.0},
        {"score_words": 96},
    ],
)
def test_a_size_that_cannot_be_built_is_refused(field):
    ((name, value),) = field.items()
    with pytest.raises(ValueError, match=f"{name} must be .*, not {value}"):
        Limits(**field)


def test_the_longest_task_fits_its_entry():
    deepest = Limits(clusters=1, engines_per_cluster=1, ring_lines=8192)
    assert words_in(task_layout(deepest)) <= TASK_STRIDE


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        (chain(8), "'stem': .* at most 8 channels"),
        ([SMALL_STEM, conv("scores", "stem", 17)], "'scores': .* at most 16, not 17"),
        ([SMALL_STEM, *chain(*[32] * 8, 16)[1:]], "the model takes 528 words of 496"),
        ([SMALL_STEM, *chain(208)[1:]], "13 groups of 16 channels"),
    ],
)
def test_the_small_core_refuses_what_the_full_one_runs(shape, message):
    check_model(uniform_model(shape))
    with pytest.raises(InputError, match=message):
        check_model(uniform_model(shape), CORES["small"])


@given(st.lists(st.integers(1, 50), min_size=1, max_size=26))
def test_what_fits_the_small_core_fits_the_larger_ones(channels):
    while True:  # the longest start of this chain that fits
        model = uniform_model([SMALL_STEM, *chain(*channels)[1:]])
        with suppress(InputError):
            check_model(model, CORES["small"])
            break
        channels = channels[:-1]
    check_model(model, CORES["medium"])
    check_model(model, CORES["full"])


def test_weights_and_parameters_never_share_a_word():
    # Too many tasks for the first block to hold their parameters, and no word spare in the others.
    shape = [conv("stem", "", 8, stride=2), *chain(*[8] * 20)[1:]]
    limits = Limits(lanes=8, stem_channels=8, stem_multipliers=9, weight_words=8 * 14)
    tasks = Program(uniform_model(shape), limits).tasks[1:]
    for cluster in range(limits.clusters):
        own = [task for task in tasks if cluster in task.clusters]
        words = [ZERO_WORD, *(word for task in own for word in (*task.words, task.parameter_word))]
        assert len(set(words)) == len(words) and max(words) < limits.weight_words


def test_the_clusters_share_the_heavy_tasks_when_no_copy_fits():
    # Taken in turn, every task at 1/2 would land in one cluster, and those at 1/4 in the other.
    heavy = [conv(f"heavy{i}", "stem", 32) for i in range(3)]
    light = [conv(f"light{i}", "stem", 32, 1, stride=2) for i in range(3)]
    shape = [
        STEM,
        *(layer for pair in zip(heavy, light, strict=True) for layer in pair),
        conv("joined", "heavy0 heavy1 heavy2", 32, 1, stride=2),
        conv("scores", "joined light0 light1 light2", 2, 1),
    ]
    tasks = Program(uniform_model(shape), Limits(weight_words=5 * 32)).tasks
    clusters = sorted(task.clusters for task in tasks if task.layer.name.startswith("heavy"))
    assert clusters in ([(0,), (0,), (1,)], [(0,), (1,), (1,)])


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
def test_rings_lie_apart_and_inside_the_spike_memory(seed):
    rng = np.random.default_rng(seed)
    model = random_model(random_shape(rng), rng, 1 + seed % 4)
    limits = Limits(ring_lines=512)
    widest = Program(model, limits).widest_region
    for height in (16, int(rng.integers(17, 440)), 440):
        rings = set(plan_rings(model, limits, widest, height).values())
        lines = [ring.base + line for ring in rings for line in range(ring.lines)]
        assert len(set(lines)) == len(lines)
        assert max(lines) < 512


@given(
    st.integers(0, 2**32),
    st.integers(1, 4),
    st.sampled_from([1, 7, 8, 127]),
    st.builds(
        Limits,
        clusters=st.integers(1, 2),
        engines_per_cluster=st.integers(1, 2),
        lanes=st.sampled_from([16, 32]),
        tasks=st.sampled_from([16, 64]),
        weight_words=st.sampled_from([96, 256, 1024]),
        ring_lines=st.integers(2, 2048),
        score_words=st.sampled_from([32, 256, 2048]),
    ),
)
def test_any_model_compiles_within_the_limits_or_is_refused_by_layer(seed, steps, weight, limits):
    rng = np.random.default_rng(seed)
    shape = random_shape(rng, limits)
    model = replace(uniform_model(shape, layer0={"weight": weight}), time_steps=steps)
    try:
        program = Program(model, limits)
    except InputError as error:
        assert any(repr(name) in str(error) for name, *_ in shape)
        return
    assert weight <= 7
    width, height = rng.integers(16, [program.widest_region + 1, 441]).tolist()
    loaded = dict(tables(program.weight_commands() + program.region_commands(width, height)))
    assert len(loaded[Target.WEIGHTS_00]) <= limits.weight_words * words_in(
        weight_word_layout(limits)
    )
    assert len(loaded[Target.TASKS]) == TASK_STRIDE * (len(program.tasks) + 1)
    with pytest.raises(InputError):
        program.region_commands(program.widest_region + 1, 440)
