import json

import numpy as np
import pytest

from segsnn.golden.integer import IntegerNetwork
from segsnn.hw.limits import CORES, MAX_WIDTH, Limits
from segsnn.sw.cli import main
from segsnn.sw.compiler import Program
from segsnn.sw.selftest import filling_model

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


@pytest.mark.parametrize("options", ["--core small", "--model drive"])
def test_a_sound_core_passes(options, capsys):
    assert main(["selftest", "--json", *options.split()]) == 0
    assert len(json.loads(capsys.readouterr().out)["passed"]) == 5


@pytest.mark.parametrize("where", [0.2, 0.5, 0.9])
def test_one_wrong_bit_among_the_weights_is_found(where, monkeypatch, capsys):
    def spoilt(program, load=Program.weight_commands):
        commands = bytearray(load(program))
        commands[int(where * len(commands))] ^= 4
        return bytes(commands)

    monkeypatch.setattr(Program, "weight_commands", spoilt)
    assert main(["selftest", "--core", "small"]) == 1
    assert "golden" in capsys.readouterr().err
