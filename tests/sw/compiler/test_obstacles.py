"""What the compiler says of classifiers, and of neurons that a core leaves out."""

from dataclasses import replace

import numpy as np
import pytest

from segsnn.golden.errors import InputError
from segsnn.golden.inputs import SpikeInput
from segsnn.hw.limits import CORES, Limits
from segsnn.hw.program import TASK_STRIDE, task_layout
from segsnn.sw.compiler import Program, check_model, obstacles
from tests.networks import conv, random_classifier, random_model, spiking


def classifier(*layers, steps=2, side=2):
    shape = [*layers, spiking("scores", layers[-1][0], 2, size=(1, 1))]
    reads = SpikeInput(width=side, height=side)
    return random_classifier(shape, np.random.default_rng(0), reads, steps)


def test_every_obstacle_is_listed_at_once():
    model = classifier(spiking("wide", "", 2), spiking("deep", "wide", 100, pool=2), side=34)
    wide, *others = model.layers
    model = replace(model, time_steps=64, layers=(replace(wide, bias=wide.bias + 4000), *others))
    found = obstacles(model)
    expected = [
        "layer 'wide': it has 34 columns of neurons",
        "layer 'deep': it has 34 columns of neurons",
        "layer 'wide': a bias can be",
        "layer 'deep': with the layers summed with it and any pool, it has 16 groups",
        "layer 'deep': the spike memory is full; at 64 time steps",
    ]
    assert [each[: len(start)] for each, start in zip(found, expected, strict=True)] == expected
    with pytest.raises(InputError) as refusal:
        check_model(model)
    assert all(each in str(refusal.value) for each in found)


@pytest.mark.parametrize("core", ["small", "medium"])
def test_a_core_says_what_it_leaves_out(core):
    assert obstacles(classifier(spiking("a", "", 4)), CORES[core]) == [
        "this core has no spike input, which needs the full core"
    ]
    shape = [conv("stem", "", 4, stride=2), conv("scores", "stem", 2)]
    model = random_model(shape, np.random.default_rng(0), 2)
    stem, scores = model.layers
    model = replace(model, layers=(replace(stem, reset="subtract", leak_shift=0), scores))
    assert not obstacles(model, CORES["full"])
    assert "neither subtract nor decay" in obstacles(model, CORES[core])[0]


@pytest.mark.parametrize(
    ("bias", "neurons", "reach"),
    [
        (-1024, {}, None),
        (-1025, {}, -65600),
        (-2048, {"bias_once": True}, None),
        (-2048, {"decay": 16}, None),
        (2047, {}, None),
        (2047, {"reset": "subtract"}, 64 * 2047 - 63),
    ],
)
def test_a_voltage_is_proved_over_all_steps(bias, neurons, reach):
    model = classifier(spiking("a", "", 1), steps=64)
    layer, scores = model.layers
    arrays = {"weight": 0 * layer.weight, "bias": np.int32([bias]), "threshold": np.int32([1])}
    found = obstacles(replace(model, layers=(replace(layer, **arrays, **neurons), scores)))
    refusal = f"layer 'a': a voltage can be {reach}, but the core holds -65536 to 65535"
    assert found == ([refusal] if reach else [])


def test_a_heavy_layer_is_halved_only_where_another_engine_can_take_it():
    model = classifier(spiking("a", "", 32), spiking("b", "a", 32), side=8)
    for engines, parities in (2, [0, 1]), (1, [None]):
        tasks = Program(
            model, replace(CORES["full"], clusters=1, engines_per_cluster=engines)
        ).tasks
        assert [task.parity for task in tasks if task.layer.name == "b"] == parities


def test_a_classifier_takes_nothing_but_its_spikes():
    program = Program(classifier(spiking("a", "", 4)), CORES["full"])
    with pytest.raises(InputError, match=r"must be uint8 \[2, 2, 2, 2\], not uint8 \[16, 16, 3\]"):
        program.spike_words(np.zeros((16, 16, 3), np.uint8))
    with pytest.raises(InputError, match="0 or 1, not 2"):
        program.spike_words(np.full((2, 2, 2, 2), 2, np.uint8))
    with pytest.raises(InputError, match="reads spikes, and was given an image"):
        program.region_commands(16, 16)


@pytest.mark.parametrize(("clusters", "engines"), [(1, 1), (1, 2), (2, 2)])
def test_a_task_s_entry_fits_its_words_with_the_deepest_spike_memory(clusters, engines):
    lines = 8192 // (clusters * engines)
    limits = Limits(clusters=clusters, engines_per_cluster=engines, ring_lines=lines)
    for size in limits, replace(limits, lanes=8, stem_channels=8, stem_multipliers=9):
        assert task_layout(size).size <= 32 * TASK_STRIDE
