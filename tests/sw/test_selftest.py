import json
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from segsnn.golden.colour import Compact, Ycbcr
from segsnn.golden.integer import IntegerNetwork
from segsnn.hw.limits import CORES, MAX_WIDTH, Limits
from segsnn.sim.pipe import SimulatedPipe
from segsnn.sw.cli import main
from segsnn.sw.compiler import Program
from segsnn.sw.device import driver
from segsnn.sw.device.reference import MismatchError
from segsnn.sw.selftest.networks import (
    classifier_model,
    filling_model,
    leaky_model,
    subtracting_model,
)
from segsnn.sw.selftest.stages import feature_stages

TINY = Limits(lanes=8, stem_channels=2, stem_multipliers=9, weight_words=32, ring_lines=128)


@pytest.mark.parametrize("limits", [*CORES.values(), TINY], ids=[*CORES, "tiny"])
def test_the_network_fits_and_every_layer_fires(limits):
    model = filling_model(limits)
    program = Program(model, limits)
    noise = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
    result = IntegerNetwork(model)(noise)
    assert all(result.spikes[layer.name] > 0 for layer in model.layers[:-1])
    assert len(np.unique(result.mask)) > 1
    if limits is not TINY:
        assert program.widest_region == MAX_WIDTH
        assert len(model.layers) > 0.75 * limits.clusters * limits.weight_blocks


@pytest.mark.parametrize("limits", [*CORES.values(), TINY], ids=[*CORES, "tiny"])
def test_the_small_networks_fit(limits):
    assert Program(leaky_model(limits), limits).widest_region >= 37
    if limits.spike_input:
        assert Program(subtracting_model(limits), limits).widest_region >= 37
        Program(classifier_model(limits), limits)


@pytest.mark.parametrize(("options", "stages"), [("--core small", 10), ("--model drive", 12)])
def test_a_sound_core_passes(options, stages, capsys):
    assert main(["selftest", "--json", *options.split()]) == 0
    assert len(json.loads(capsys.readouterr().out)["passed"]) == stages


@pytest.mark.parametrize("where", [0.2, 0.5, 0.9])
def test_one_wrong_bit_among_the_weights_is_found(where, monkeypatch, capsys):
    def spoilt(program, load=Program.weight_commands):
        commands = bytearray(load(program))
        commands[int(where * len(commands))] ^= 4
        return bytes(commands)

    monkeypatch.setattr(Program, "weight_commands", spoilt)
    assert main(["selftest", "--core", "small"]) == 1
    assert "golden" in capsys.readouterr().err


def stages_passed_before_a_fault():
    passed = []
    with closing(SimulatedPipe()) as pipe, pytest.raises(MismatchError):
        passed.extend(feature_stages(pipe, Limits()))
    return len(passed)


@pytest.mark.parametrize(
    ("lacking", "classifies", "passed"),
    [
        ({"leak_shift": 0}, False, 0),
        ({"reset": "zero"}, False, 5),
        ({"decay": 0}, False, 5),
        ({"reset": "zero"}, True, 6),
        ({"decay": 0}, True, 6),
        ({"fine_bias": False}, True, 6),
        ({"bias_once": False}, True, 6),
    ],
)
def test_a_core_whose_neurons_lack_something_fails(lacking, classifies, passed, monkeypatch):
    def spoilt(model, limits):
        if model.classifies == classifies:
            model = replace(model, layers=tuple(replace(each, **lacking) for each in model.layers))
        return Program(model, limits)

    monkeypatch.setattr(driver, "compile_for", spoilt)
    assert stages_passed_before_a_fault() == passed


@pytest.mark.parametrize(("form", "passed"), [(Ycbcr, 3), (Compact, 4)])
def test_a_wrong_bit_in_a_pixel_form_is_found(form, passed, monkeypatch):
    def spoilt(region, words=driver.pixel_words):
        return words(region) ^ np.uint32(isinstance(region, form))

    monkeypatch.setattr(driver, "pixel_words", spoilt)
    assert stages_passed_before_a_fault() == passed


def test_scores_are_checked_and_frames_do_overlap():
    replies = []

    class Recording(driver.Driver):
        def submit(self, regions, *, scores=False):
            replies.append(results := super().submit(regions, scores=scores)())
            return lambda: results

    with closing(SimulatedPipe()) as pipe:
        list(feature_stages(lambda model: Recording(pipe, model), Limits()))
    (alone,), (scored,), queued, *_ = replies
    assert len(np.unique(scored.scores)) > 50
    assert sum(each.cycles for each in queued) < 0.9 * len(queued) * alone.cycles
