from dataclasses import replace

import nir
import numpy as np
import pytest
import torch
from snntorch.import_nir import import_from_nir

from segsnn.golden.inputs import EventInput
from segsnn.golden.integer import IntegerNetwork
from segsnn.golden.model_file import save_model
from segsnn.sw.frames import size_of
from segsnn.sw.models import open_model
from segsnn.sw.nir.exporter import export_nir
from segsnn.sw.nir.importer import import_nir
from segsnn.sw.readers.recording import open_recordings
from tests.golden.test_integer import mixed_model
from tests.networks import SHAPES, STEM, conv, random_model, random_shape, scene
from tests.sw.helpers import small_model

pytestmark = pytest.mark.filterwarnings("ignore:nirtorch:DeprecationWarning")


def in_snntorch(graph):
    simulator = import_from_nir(graph)
    return simulator, lambda pixels: simulator(pixels)[0]


def in_norse(graph):
    simulator, state = pytest.importorskip("norse.torch").from_nir(graph, dt=1e-4), None

    def step(pixels):
        nonlocal state
        scores, state = simulator(pixels, state)
        return scores

    return simulator, step


@pytest.fixture(params=[in_snntorch, in_norse])
def load(request):
    return request.param


@torch.no_grad()
def assert_agrees(load, model, image, path):
    """Every spike and score, with the file read by nir and by the simulator's own importer."""
    nodes = export_nir(model, path, size=size_of(image))
    simulator, step = load(nir.read(path))
    found = {name: [] for name in nodes}
    for name, node in nodes.items():
        simulator.get_submodule(node).register_forward_hook(
            lambda _, __, output, steps=found[name]: steps.append(output[0].numpy())
        )
    pixels = torch.from_numpy(image - np.float32(128)).permute(2, 0, 1)[None]
    scores = sum(step(pixels)[0] for _ in range(model.time_steps))
    golden = IntegerNetwork(model)
    for name, train in golden.spike_trains(image).items():
        assert np.array_equal(np.reshape(found[name], train.shape), train), name
    assert np.ptp(golden(image).scores, axis=(1, 2)).any()
    np.testing.assert_array_equal(scores, golden(image).scores)


@pytest.mark.parametrize("time_steps", [1, 2, 3, 4])
def test_other_simulators_fire_the_same_spikes(load, tmp_path, time_steps):
    image = scene(np.random.default_rng(0), 77, 50)
    assert_agrees(load, mixed_model(time_steps, time_steps), image, tmp_path / "m.nir")


@pytest.mark.parametrize("size", [(77, 50), (64, 49), (16, 17)])
def test_branches_of_different_strides(load, tmp_path, size):
    shape = [
        STEM,
        conv("down", "stem", 8, stride=2),
        conv("deep", "down", 8, stride=2),
        conv("beside", "stem", 8, 1, stride=2),  # finer than the layer before it
        conv("further", "deep", 8),  # and coarser
        conv("shortcut", "beside", 8, 1, stride=2),
        conv("scores", "further shortcut deep", 3),
    ]
    rng = np.random.default_rng(0)
    model = random_model(shape, rng, rate=0.4)
    assert_agrees(load, model, scene(rng, *size), tmp_path / "m.nir")


def test_the_shipped_model_on_a_real_frame(load, tmp_path, real_data):
    (recording,) = open_recordings(real_data("dsec/interlaken_00_c"), frames=slice(1), events=None)
    (frame,) = recording
    assert_agrees(load, open_model(), frame.pixels, tmp_path / "m.nir")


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
    assert_comes_back(open_model(), tmp_path / "m.nir")


def test_odd_names_and_thresholds_come_back(tmp_path):
    model = mixed_model(0, 4)
    names = {"stem": "in/put", "a": "in.put", "s": "é\0", "b": "output", "out": " "}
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
    assert segsnn("export-nir", "drive", "--out", tmp_path / "d.nir", "--size", "32x32")["nodes"]
    assert "--size" in segsnn.refused("export-nir", "--out", tmp_path / "x", "--size", "9999x9999")


def test_a_model_of_events_comes_back_as_one(tmp_path):
    model = replace(small_model(), input=EventInput(3))
    export_nir(model, tmp_path / "n.nir", size=(48, 32))
    image = scene(np.random.default_rng(0), 48, 32)
    assert import_nir(tmp_path / "n.nir", [image]).model.input == EventInput(3)
