from dataclasses import replace

import nir
import numpy as np
import pytest
import torch
from snntorch.import_nir import import_from_nir

from segsnn.golden.integer import IntegerNetwork
from segsnn.golden.model_file import load_model, save_model
from segsnn.sw.frames import size_of
from segsnn.sw.nir.exporter import export_nir
from segsnn.sw.nir.importer import import_nir
from segsnn.sw.pipeline import SHIPPED_MODEL
from segsnn.sw.readers.recording import open_recordings
from tests.golden.test_integer import mixed_model
from tests.networks import SHAPES, random_model, random_shape, scene


@torch.no_grad()
def assert_snntorch_agrees(model, image, path):
    """Every spike and score, with the file read by nir and by snnTorch's own importer."""
    nodes = export_nir(model, path, size=size_of(image))
    simulator = import_from_nir(nir.read(path))
    found = {name: [] for name in nodes}
    for name, node in nodes.items():
        simulator.get_submodule(node).register_forward_hook(
            lambda _, __, output, steps=found[name]: steps.append(output[0].numpy())
        )
    pixels = torch.from_numpy(image - np.float32(128)).permute(2, 0, 1)[None]
    scores = sum(simulator(pixels)[0][0] for _ in range(model.time_steps))
    golden = IntegerNetwork(model)
    for name, train in golden.spike_trains(image).items():
        assert 0 < train.mean() < 1
        assert np.array_equal(found[name], train), name
    np.testing.assert_array_equal(scores, golden(image).scores)


@pytest.mark.parametrize("time_steps", [1, 2, 3, 4])
def test_snntorch_fires_the_same_spikes(tmp_path, time_steps):
    image = scene(np.random.default_rng(0), 77, 50)
    assert_snntorch_agrees(mixed_model(time_steps, time_steps), image, tmp_path / "m.nir")


def test_the_shipped_model_on_a_real_frame(tmp_path, real_data):
    (recording,) = open_recordings(real_data("dsec/interlaken_00_c"), frames=slice(1), events=None)
    (frame,) = recording
    assert_snntorch_agrees(load_model(SHIPPED_MODEL), frame.pixels, tmp_path / "m.nir")


def assert_comes_back(model, path):
    images = [scene(np.random.default_rng(seed), 53, 40) for seed in range(2)]
    export_nir(model, path, size=(32, 32))
    imported = import_nir(path, images[:1])
    assert (imported.rounded, imported.agreement.pixels) == ([], 100)
    assert (imported.model.classes, imported.model.colours) == (model.classes, model.colours)
    before, after = (IntegerNetwork(each)(images[1]) for each in (model, imported.model))
    assert after.spikes == before.spikes
    np.testing.assert_array_equal(after.mask, before.mask)


@pytest.mark.parametrize("seed", range(8))
def test_export_then_import_keeps_every_spike(tmp_path, seed):
    rng = np.random.default_rng(seed)
    shape = SHAPES["dilated"] if seed == 3 else random_shape(rng)
    assert_comes_back(random_model(shape, rng, 1 + seed % 4, rate=0.4), tmp_path / "m.nir")


def test_the_shipped_model_comes_back(tmp_path):
    assert_comes_back(load_model(SHIPPED_MODEL), tmp_path / "m.nir")


def test_odd_names_and_thresholds_come_back(tmp_path):
    model = mixed_model(0, 4)
    names = {"stem": "in/put", "a": "in.put", "s": "é\0", "b": "output", "out": ""}
    layers = [
        replace(layer, name=names[layer.name], sources=tuple(map(names.get, layer.sources)))
        for layer in model.layers
    ]
    layers[2] = replace(layers[2], threshold=np.array([-3, -1, 0, 1, 900], np.int32))
    assert_comes_back(replace(model, layers=tuple(layers)), tmp_path / "m.nir")


def test_the_command_overwrites_nothing(tmp_path, segsnn):
    model, out = tmp_path / "m.safetensors", tmp_path / "new/m.nir"
    save_model(mixed_model(0, 2), model)
    assert segsnn("export-nir", model, "--out", out, "--size", "40x20")["time_steps"] == 2
    assert nir.read(out).nodes["input"].input_type["input"].tolist() == [3, 20, 40]
    before = model.read_bytes()
    assert "never overwritten" in segsnn.refused("export-nir", model, "--out", model)
    assert model.read_bytes() == before
    assert "--size" in segsnn.refused("export-nir", "--out", tmp_path / "x", "--size", "9999x9999")
