import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from segsnn.golden.architecture import shapes_of
from segsnn.golden.errors import InputError
from segsnn.golden.inputs import EventInput, SpikeInput
from segsnn.golden.integer import IntegerNetwork
from segsnn.golden.model_file import save_model
from segsnn.hw.limits import Limits
from segsnn.sw.cli import main
from segsnn.sw.compiler import Program, obstacles
from segsnn.sw.inspection import describe, measure
from segsnn.sw.pipeline import Segmenter
from segsnn.sw.training.work import engine_cycles
from tests.golden.test_integer import mixed_model
from tests.networks import conv, random_classifier, random_model, scene, spiking
from tests.pages import commands, example, section
from tests.sw.event_scenes import burst, counts_of, model_of, write_model

IMAGE = scene(np.random.default_rng(0), 64, 48)


@pytest.fixture
def inspect(tmp_path):
    def words(model):
        save_model(model, tmp_path / "m.safetensors")
        Image.fromarray(IMAGE).save(tmp_path / "a.png")
        return "inspect", str(tmp_path / "m.safetensors"), "--input", str(tmp_path / "a.png")

    return words


def test_work_by_layer_on_the_gateware(segsnn, inspect, tmp_path):
    model = mixed_model(0, 2)
    report = segsnn(*inspect(model))
    assert report["weights"] == 108 + 180 + 20 + 270 + 162
    assert report["memory"]["weight_words"] == {"used": 4 * 32, "of": 1984}
    assert report["memory"]["tasks"]["used"] == 5
    assert all(fit["fits"] for fit in report["boards"].values())

    layers, golden = report["work"]["layers"], IntegerNetwork(model)
    trains = golden.spike_trains(IMAGE)
    assert {name: layer["spikes"] for name, layer in layers.items()} == golden(IMAGE).spikes
    assert layers["b"]["synaptic_ops"] == golden(IMAGE).synaptic_ops["b"]
    assert layers["b"]["firing_rate"] == pytest.approx(trains["b"].mean())
    whole = engine_cycles(shapes_of(model), {k: torch.tensor(v).float() for k, v in trains.items()})
    assert sum(layer["engine_cycles"] for layer in layers.values()) == whole
    run = segsnn("run", tmp_path / "a.png", "--model", inspect(model)[1], "--out", tmp_path / "o")
    assert report["work"]["cycles"] == run["runs"][0]["cycles"] > whole / 4


def test_ring_lines_are_the_fewest_that_do():
    model = mixed_model(0, 4)
    memory = describe(model)["memory"]
    lines, widest = memory["ring_lines"]["used"], memory["widest_region"]
    Program(model, Limits(ring_lines=lines)).region_commands(widest, 440)
    with pytest.raises(InputError, match="spike memory is full"):
        Program(model, Limits(ring_lines=lines - 1)).region_commands(widest, 440)


def test_a_frame_that_is_too_wide_is_cut():
    model = mixed_model(0, 1)
    halves = [IntegerNetwork(model)(half).spikes["a"] for half in (IMAGE[:, :32], IMAGE[:, 32:])]
    assert measure(Segmenter(model=model), [IMAGE], 40)["layers"]["a"]["spikes"] == sum(halves)


def test_a_model_that_does_not_fit_is_listed_with_the_reason(segsnn, inspect):
    shape = [conv("stem", "", 17, stride=2), conv("scores", "stem", 2)]
    report = segsnn(*inspect(random_model(shape, np.random.default_rng(0))))
    assert all("first layer" in fit["reason"] for fit in report["boards"].values())
    assert (report["work"]["device"], report["work"]["cycles"]) == ("golden", None)


def test_a_file_s_text_cannot_drive_the_terminal(inspect, capsys):
    text, model = "\x1b]0;é\x07\r\n\x9b\u202e\ud800", mixed_model(0, 1)
    layers = (*model.layers[:-1], replace(model.layers[-1], name=text[:-1]))
    model = replace(model, layers=layers, classes=(text, "y", "z"), provenance={text: text})
    assert main([*inspect(model), "--device", "golden"]) == 0
    output = capsys.readouterr().out
    assert output.replace("\n", "").isprintable()
    assert output.count(r"\x1b]0;é\x07\r\n\x9b\u202e") == 5


def test_the_examples_of_the_page_on_models(segsnn, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(IMAGE).save("street.png")
    exec(example(section("models.md")), {})
    exec(example(section("models.md", "Arithmetic")), names := {})
    assert names["result"].mask.all()
    exec(example(section("models.md", "Classifiers")), names := {})
    assert not obstacles(names["model"])
    inspections = commands(section("models.md", "Looking inside a model"))
    plain, measured = (segsnn(*words) for words in inspections)
    assert plain["classes"] == ["dark", "bright"] and measured["work"]["layers"]["stem"]["spikes"]


def test_the_shipped_model_is_the_default(segsnn):
    report = segsnn("inspect")
    assert report["cores"]["full"]["fits"] and report == segsnn("inspect", "drive")


def test_says_on_which_cores_a_model_fits_and_why_not(segsnn, inspect, capsys):
    shape = [conv("stem", "", 8, stride=2), conv("a", "stem", 40), conv("scores", "a", 20)]
    command = inspect(random_model(shape, np.random.default_rng(0)))[:2]
    report = segsnn(*command, "--core", "medium")
    assert [fit["widest_region"] for fit in report["cores"].values()] == [None, 204, 408]
    assert report["memory"]["weight_words"] == {"used": 4 * 32, "of": 992}
    assert not report["boards"]["colorlight-5a75b"]["fits"]
    assert main(list(command)) == 0
    assert re.search(r"^small \(colorlight.*at most 16, not 20$", capsys.readouterr().out, re.M)


def test_a_waveform_needs_an_input(segsnn, tmp_path):
    assert "needs --input" in segsnn.refused("inspect", "--waveform", tmp_path / "w.fst")


def test_a_model_of_events_is_measured_on_events_simulated_from_the_frames(segsnn, tmp_path):
    save_model(replace(mixed_model(0, 1), input=EventInput()), tmp_path / "m.safetensors")
    spikes = {}
    for name, second in ("still", IMAGE), ("moving", np.roll(IMAGE, 5, 1)):
        (tmp_path / name).mkdir()
        for index, image in enumerate([IMAGE, second]):
            Image.fromarray(image).save(tmp_path / name / f"{index}.png")
        options = "--input", tmp_path / name, "--device", "golden"
        report = segsnn("inspect", tmp_path / "m.safetensors", *options)
        spikes[name] = [layer["spikes"] for layer in report["work"]["layers"].values()]
    blank = IntegerNetwork(mixed_model(0, 1))(np.zeros_like(IMAGE)).spikes
    assert report["input"]["kind"] == "events"
    assert spikes["still"] == list(blank.values()) != spikes["moving"]


def test_a_model_of_events_is_measured_on_a_file_of_events(segsnn, tmp_path):
    _, x, y, p = events = burst()
    np.savetxt(tmp_path / "events.txt", events.T, "%d")
    options = "--input", tmp_path / "events.txt", "--device", "golden"
    layers = segsnn("inspect", write_model(tmp_path), *options)["work"]["layers"]
    golden = IntegerNetwork(model_of())(model_of().input.channels(counts_of(x, y, p)))
    assert {name: layer["spikes"] for name, layer in layers.items()} == golden.spikes
    assert "give --model events" in segsnn.refused("inspect", *options)


def test_a_classifier_s_layers_fit_and_work(segsnn, tmp_path, capsys):
    rng, reads = np.random.default_rng(0), SpikeInput(width=4, height=6)
    shape = [spiking("a", "", 8, pool=2, reset="subtract"), spiking("end", "a", 3, size=(1, 1))]
    save_model(model := random_classifier(shape, rng, reads, 8), tmp_path / "m.safetensors")
    x, y, on, t_us = rng.integers([[4], [6], [2], [256]], size=(4, 60))
    np.uint8([x, y, on << 7, 0 * x, np.sort(t_us)]).T.tofile(tmp_path / "a.bin")
    command = "inspect", str(tmp_path / "m.safetensors"), "--input", str(tmp_path / "a.bin")
    report = segsnn(*command)
    assert [fit["fits"] for fit in report["cores"].values()] == [False, False, True]
    assert report["layers"][0].items() >= {"map": [3, 2], "pool": 2, "reset": "subtract"}.items()
    assert report["memory"]["weight_words"]["used"] == 2 * 32
    spikes = reads.spikes(reads.counts(x, y, np.sort(t_us), on, 8))
    rate = IntegerNetwork(model).spike_trains(spikes)["a"].mean()
    assert report["work"]["layers"]["a"]["firing_rate"] == pytest.approx(rate) and rate > 0
    assert report["work"]["cycles"] > 8 * 5
    assert main([*command, "--core", "small"]) == 0
    output = capsys.readouterr().out
    assert "no spike input" in output and "1 recordings on golden" in output
