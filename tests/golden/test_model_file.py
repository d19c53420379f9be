import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy

from segsnn.golden.errors import InputError
from segsnn.golden.model_file import load_model, save_model
from tests.golden.test_integer import mixed_model


@pytest.fixture
def path(tmp_path):
    save_model(replace(mixed_model(0, 3), provenance={"seed": "0"}), tmp_path / "m.safetensors")
    return tmp_path / "m.safetensors"


def test_round_trip(path):
    saved, loaded = mixed_model(0, 3), load_model(path)
    assert (loaded.classes, loaded.colours) == (saved.classes, saved.colours)
    assert (loaded.time_steps, loaded.provenance) == (3, {"seed": "0"})
    for before, after in zip(saved.layers, loaded.layers, strict=True):
        np.testing.assert_equal(vars(after), vars(before))
    assert list(path.parent.iterdir()) == [path]


def layer_edit(index, **fields):
    return lambda header, _: header["layers"][index].update(fields)


def tensor_edit(name, value):
    return lambda _, tensors: tensors.update({name: value})


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda header, _: header.update(format_version=2), "version 2.*upgrade"),
        (lambda header, _: header.pop("classes"), "'classes' is missing"),
        (lambda header, _: header.update(classes=["x", "x", "z"]), "distinct"),
        (lambda header, _: header.update(classes=["x"], colours=[[0, 0, 0]]), "3 channels for 1"),
        (lambda header, _: header.update(colours=[[0, 0, 256]] * 3), "0 to 255"),
        (lambda header, _: header.update(colours=[["0", 0, 0]] * 3), "integers"),
        (lambda header, _: header.update(time_steps=10**9), "time_steps"),
        (lambda header, _: header.update(time_steps=True), "time_steps"),
        (lambda header, _: header.update(provenance={"a": 1}), "provenance"),
        (layer_edit(1, sources=["b"]), "not an earlier layer"),
        (layer_edit(1, sources=[]), "must have sources"),
        (layer_edit(3, sources=["a", "a"]), "named twice"),
        (layer_edit(3, sources=["stem"]), "reads 5 channels"),
        (layer_edit(2, stride=1), "differ in scale"),
        (layer_edit(1, stride=3), "stride is 3"),
        (layer_edit(1, dilation=2), "both a stride and a dilation"),
        (layer_edit(1, leak_shift=-1), "leak_shift"),
        (lambda _, tensors: tensors.pop("a.bias"), "no bias"),
        (lambda _, tensors: tensors.pop("a.threshold"), "must have a threshold"),
        (tensor_edit("stray", np.zeros(1, np.int8)), "belongs to no layer"),
        (tensor_edit("a.bias", np.zeros(5, np.float32)), "float32"),
        (tensor_edit("a.bias", np.zeros(4, np.int32)), "shape"),
        (tensor_edit("a.bias", np.full(5, -(2**31), np.int32)), "past 24 bits"),
        (tensor_edit("a.weight", np.zeros((5, 4, 5, 5), np.int8)), "kernel is 5"),
    ],
)
def test_malformed_model_names_file_and_cause(path, edit, cause):
    with safetensors.safe_open(path, "numpy") as file:
        header = json.loads(file.metadata()["segsnn"])
    tensors = safetensors.numpy.load(path.read_bytes())
    edit(header, tensors)
    path.write_bytes(safetensors.numpy.save(tensors, {"segsnn": json.dumps(header)}))
    with pytest.raises(InputError, match=f"m.safetensors: .*{cause}"):
        load_model(path)


def test_every_truncation_is_refused(path):
    data = path.read_bytes()
    for length in [*range(0, len(data), 37), len(data) - 1]:
        path.write_bytes(data[:length])
        with pytest.raises(InputError, match="truncated"):
            load_model(path)


def test_other_files_are_refused(path):
    path.write_bytes(safetensors.numpy.save({"w": np.zeros(1)}))
    for other, cause in ((path, "not a segsnn"), (path.parent, "not a"), (path / "x", "no such")):
        with pytest.raises(InputError, match=cause):
            load_model(other)


def test_failed_save_keeps_the_earlier_file(path, monkeypatch):
    def full_disk(_):
        raise OSError("full")

    before = path.read_bytes()
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="full"):
        save_model(mixed_model(1, 1), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_loading_does_not_import_torch(path):
    code = (
        "import sys; from segsnn.golden.model_file import load_model; "
        "load_model(sys.argv[1]); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code, path]).returncode == 0
