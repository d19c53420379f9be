import json
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

from segsnn.golden.errors import InputError
from segsnn.golden.model import MAX_LAYERS
from segsnn.golden.model_file import MAX_FILE_BYTES, MAX_HEADER_BYTES, load_model, save_model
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


def test_a_file_of_format_1_opens_whole(tmp_path):
    saved, numbers = mixed_model(0, 3), ("name", "sources", "stride", "dilation", "leak_shift")
    header = {
        "format_version": 1,
        "time_steps": 3,
        "classes": saved.classes,
        "colours": saved.colours,
        "layers": [{key: getattr(layer, key) for key in numbers} for layer in saved.layers],
        "provenance": {"seed": "0"},
    }
    tensors = {
        f"{layer.name}.{part}": array.astype("int8" if part == "weight" else "int32")
        for layer in saved.layers
        for part, array in layer.arrays.items()
    }
    safetensors.numpy.save_file(tensors, tmp_path / "old", {"segsnn": json.dumps(header)})
    loaded = load_model(tmp_path / "old")
    assert (loaded.input.kind, loaded.logits_per_score) == ("frames", None)
    assert (loaded.classes, loaded.colours) == (saved.classes, saved.colours)
    assert (loaded.time_steps, loaded.provenance) == (3, {"seed": "0"})
    for before, after in zip(saved.layers, loaded.layers, strict=True):
        np.testing.assert_equal(vars(after), vars(before))


def layer_edit(index, **fields):
    return lambda header, _: header["layers"][index].update(fields)


def tensor_edit(name, value):
    return lambda _, tensors: tensors.update({name: value})


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda header, _: header.update(format_version=3), "version 3.*upgrade"),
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
        (tensor_edit("a.bias", np.zeros(5, np.float32)), "F32"),
        (tensor_edit("a.bias", np.zeros(5, np.int8)), "int8, not int32"),
        (lambda header, _: header.update(layers=[{}] * (MAX_LAYERS + 1)), "257 layers are over"),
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


@pytest.mark.parametrize(
    ("size", "header", "cause"),
    [
        (MAX_FILE_BYTES + 1, 100, "over a model's limit"),
        (MAX_FILE_BYTES, MAX_HEADER_BYTES + 1, "header .* over the limit"),
    ],
)
def test_a_file_past_a_limit_is_refused_unread(path, size, header, cause):
    with path.open("wb") as file:
        file.write(header.to_bytes(8, "little"))
        file.truncate(size)
    tracemalloc.start()
    with pytest.raises(InputError, match=cause):
        load_model(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < MAX_HEADER_BYTES // 4


def test_a_model_that_could_not_be_loaded_is_not_saved(path):
    before = path.read_bytes()
    with pytest.raises(InputError, match="over the limit"):
        save_model(replace(mixed_model(0, 1), provenance={"a": "b" * MAX_HEADER_BYTES}), path)
    assert path.read_bytes() == before


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("mutated") / "m.safetensors"
    save_model(mixed_model(0, 3), path)
    return path


def assert_loads_or_is_refused(original, data):
    """Any other exception fails the test. What does load can be saved again."""
    path = original.with_name("mutant.safetensors")
    path.write_bytes(data)
    try:
        model = load_model(path)
    except InputError as error:
        assert str(error).startswith(str(path)) and str(error).isprintable()
    else:
        save_model(model, path)


@settings(max_examples=150)
@given(st.lists(st.tuples(st.integers(0, 2**16), st.binary(max_size=3)), min_size=1, max_size=3))
def test_mutated_bytes(original, edits):
    data = bytearray(original.read_bytes())
    for place, new in edits:
        start = place % len(data)
        data[start : start + max(len(new), 1)] = new
    assert_loads_or_is_refused(original, data)


WORDS = ["stem", "a", "\x1b[2J", "\ud800", "BF16", "F8_E4M3", "U8", "I8", "F32"]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(WORDS), inner),
    max_leaves=4,
)


def places(value):
    """Every container in a JSON document, with each of its keys."""
    if isinstance(value, dict | list):
        for key in sorted(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def with_header(original, edit):
    """The file after `edit` has changed its list of tensors, or the model's JSON inside that."""
    data = original.read_bytes()
    end = 8 + int.from_bytes(data[:8], "little")
    tensors = json.loads(data[8:end])
    model = json.loads(tensors.pop("__metadata__")["segsnn"])
    edit([model, tensors])
    header = json.dumps(tensors | {"__metadata__": {"segsnn": json.dumps(model)}}).encode()
    return len(header).to_bytes(8, "little") + header + data[end:]


@settings(max_examples=300)
@given(st.integers(0, 2**16), VALUES)
def test_mutated_headers(original, place, value):
    def edit(documents):
        choices = list(places(documents))
        container, key = choices[place % len(choices)]
        container[key] = value

    assert_loads_or_is_refused(original, with_header(original, edit))


@pytest.mark.parametrize("kind", ["F8_E4M3", "F8_E5M2", "\x1b[2J"])
def test_tensor_types_that_numpy_lacks(original, kind):
    data = with_header(original, lambda documents: documents[1]["a.weight"].update(dtype=kind))
    assert_loads_or_is_refused(original, data)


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
