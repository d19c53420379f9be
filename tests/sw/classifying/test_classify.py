"""Recordings as users keep them, through `Classifier`, `segsnn eval` and `segsnn run`."""

import csv
import shutil

import numpy as np
import pytest
from PIL import Image

from segsnn.golden.errors import InputError
from segsnn.golden.model_file import save_model
from segsnn.sw.api import Classifier, Segmenter
from segsnn.sw.classifying.nmnist import read_nmnist
from segsnn.sw.nir.classifier_import import import_classifier
from segsnn.sw.nir.settings import Original
from tests.sw.nir.classifiers import as_bytes, bar, bar_counter, write, write_recordings

STEPS = 8


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classifier")
    graph, samples = write(folder / "n.nir", bar_counter()), write_recordings(folder / "bars")
    imported = import_classifier(graph, samples, Original(time_steps=STEPS, reset="subtract"))
    save_model(imported.model, path := folder / "bars.safetensors")
    return path


@pytest.fixture
def data(tmp_path):
    return write_recordings(tmp_path / "data", train=1)


@pytest.fixture
def golden(model):
    return "--model", model, "--device", "golden"


def test_each_field_of_an_event(tmp_path):
    entries = [3, 33, 0x81, 0x02, 0x03], [0, 240, 0, 0, 0], [7, 0, 0x7F, 0xFF, 0xFF]
    (path := tmp_path / "a.bin").write_bytes(bytes(np.ravel(entries).tolist()))
    found = [column.tolist() for column in read_nmnist(path)]
    assert found == [[0x010203, 2**23 - 1 + 2**13], [3, 7], [33, 0], [True, False]]


def test_every_form_of_a_recording_gives_the_same(model, tmp_path):
    classifier, events = Classifier(model=model), bar(2, 5)
    (tmp_path / "a.BIN").write_bytes(as_bytes(events))
    rows = np.stack([events[name] for name in "txyp"], 1)
    np.savetxt(tmp_path / "a.csv", rows, "%d", ",", header="t,x,y,p", comments="")
    counts = classifier.model.input.counts(*(events[name] for name in "xytp"), STEPS)
    forms = [events, str(tmp_path / "a.BIN"), tmp_path / "a.csv", counts, counts.astype(np.float32)]
    results = list(classifier.run(forms * 2))
    assert [each.name for each in results] == ["2"] * 10
    assert len({tuple(each.scores) for each in results}) == 1
    for bad, cause in (counts[1:], "counts of shape"), (counts / 2, "whole"), (-counts, "whole"):
        with pytest.raises(InputError, match=cause):
            classifier.classify(bad)


def test_a_bad_recording_does_not_lose_the_results_before_it(model, tmp_path):
    results = Classifier(model=model).run([bar(1, 5), bar(2, 5), tmp_path / "absent.bin"])
    assert [next(results).name, next(results).name] == ["1", "2"]
    with pytest.raises(InputError, match=r"absent\.bin"):
        next(results)


def test_accuracy_goes_by_the_folders(data, golden, segsnn):
    shutil.move(data / "Test/0/01000.bin", data / "Test/1/misfiled.bin")
    report = segsnn("eval", data, *golden)
    assert (report["split"], report["accuracy"]) == ("test", pytest.approx(100 * 8 / 9))
    assert report["confusion"] == [[2, 0, 0], [1, 3, 0], [0, 0, 3]]
    assert report["class_accuracy"] == {"0": 100, "1": 75, "2": 100}
    assert segsnn("eval", data, *golden, "--split", "train")["recordings"] == 3
    shutil.rmtree(data / "Test/0")  # the others keep their ids
    assert segsnn("eval", data / "Test", *golden)["confusion"] == [[0, 0, 0], [1, 3, 0], [0, 0, 3]]


def test_stray_files_and_letter_case_change_nothing(data, golden, segsnn, out):
    clean = segsnn("eval", data, *golden)["confusion"]
    (data / "Test/2/01001.bin").rename(data / "Test/2/01001.BIN")
    for stray in "1/._01000.bin", "1/Thumbs.db", "1/notes.txt", "README.txt", "plots/a.png":
        (data / "Test" / stray).parent.mkdir(exist_ok=True)
        (data / "Test" / stray).write_text("stray")
    (data / "Test").rename(data / "test")
    assert segsnn("eval", data, *golden)["confusion"] == clean
    assert segsnn("run", data / "test", *golden, "--out", out)["recordings"] == 9


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (as_bytes(bar(0, 0))[:-2], "is truncated"),
        (b"", "holds no events"),
        (b"no recording at all.", "outside the model's sensor of 34x34"),
    ],
    ids=["truncated", "empty", "text"],
)
def test_a_bad_recording_is_named(data, golden, segsnn, out, contents, cause):
    (data / "Test/1/bad.bin").write_bytes(contents)
    for command in ("eval", data), ("run", data, "--out", out):
        message = segsnn.refused(*command, *golden)
        assert "bad.bin" in message and cause in message
    assert not out.exists()


def test_folders_that_cannot_be_scored(data, golden, segsnn):
    assert "no Val folder" in segsnn.refused("eval", data, *golden, "--split", "val")
    assert "has no class" in segsnn.refused("eval", data / "Test/1", *golden)
    assert "no such file" in segsnn.refused("eval", data / "nowhere", *golden)
    assert "no use for --gate" in segsnn.refused("eval", data, *golden, "--gate", "paper")
    (data / "Test/2").rename(data / "Test/two")
    assert "['two'] are named after none" in segsnn.refused("eval", data, *golden)


def test_run_replaces_only_its_own_table(data, golden, segsnn, out):
    for source, names in (
        (data / "Train", ["0/00000.bin", "1/00000.bin", "2/00000.bin"]),
        (data / "Train/0/00000.bin", ["00000.bin"]),
    ):
        report = segsnn("run", source, *golden, "--out", out)
        _, *rows = csv.reader((out / "classes.csv").read_text("utf-8").splitlines())
        assert [row[:2] for row in rows] == [[name, name[0]] for name in names]
        assert list(map(int, rows[0][2:])) == report["results"][0]["scores"]
    (out / "classes.csv").write_text("mine")
    assert "would be lost" in segsnn.refused("run", data, *golden, "--out", out)
    assert (out / "classes.csv").read_text() == "mine"


def test_a_name_that_looks_like_a_formula_stays_text(data, golden, segsnn, out):
    recording = (data / "Train/0/00000.bin").rename(data / "=1+1.bin")
    segsnn("run", recording, *golden, "--out", out)
    _, (name, *_) = csv.reader((out / "classes.csv").read_text("utf-8").splitlines())
    assert name == "'=1+1.bin"


def test_a_model_of_the_other_kind(data, model, model_file, golden, segsnn, out, tmp_path):
    for command in ("eval", data), ("run", data / "Test/0/01000.bin", "--out", out):
        assert "this model segments" in segsnn.refused(*command)
    Image.new("RGB", (32, 32)).save(image := tmp_path / "a.png")
    assert "Frames need a --model that" in segsnn.refused("run", image, *golden, "--out", out)
    with pytest.raises(InputError, match="segments"):
        Classifier(model=model_file)
    with pytest.raises(InputError, match="one class"):
        Segmenter(model=model)
