"""A model as one safetensors file: integer tensors, and JSON in the header. It holds no code."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from segsnn.golden.atomic import atomic_write
from segsnn.golden.errors import InputError
from segsnn.golden.inputs import INPUTS, FrameInput, ModelInput
from segsnn.golden.model import LAYER_OPTIONS, Layer, Model, check_layer_count
from segsnn.golden.text import printable

FORMAT_VERSION = 2
MAX_FILE_BYTES = 32 * 2**20
MAX_HEADER_BYTES = 2**20
_LENGTH_BYTES = 8  # a safetensors file opens with the length of its header
_HEADER_KEY = "segsnn"
_DTYPES = {"weight": "int8", "bias": "int32", "threshold": "int32"}
_LAYER_NUMBERS = ("stride", "dilation", "leak_shift")


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    """Write `model` to `path`, which then holds all of it or whatever it held before."""
    header = {
        "format_version": FORMAT_VERSION,
        "time_steps": int(model.time_steps),
        "input": {"kind": model.input.kind} | asdict(model.input),
        "logits_per_score": model.logits_per_score,
        "classes": model.classes,
        "colours": [[int(value) for value in colour] for colour in model.colours],
        "layers": [
            {"name": layer.name, "sources": layer.sources}
            | {key: int(getattr(layer, key)) for key in _LAYER_NUMBERS}
            | {key: getattr(layer, key) for key in layer.changed(*LAYER_OPTIONS)}
            for layer in model.layers
        ],
        "provenance": dict(model.provenance),
    }
    tensors = {}
    for layer in model.layers:
        for part, array in layer.arrays.items():
            stored = tensors[f"{layer.name}.{part}"] = array.astype(_DTYPES[part], order="C")
            if not np.array_equal(stored, array):
                raise InputError(f"layer {layer.name!r}: {part} does not fit {_DTYPES[part]}")
    data = safetensors.numpy.save(tensors, {_HEADER_KEY: json.dumps(header, default=int)})
    _check_size(len(data), data[:_LENGTH_BYTES])
    with atomic_write(Path(path)) as partial:
        partial.write_bytes(data)


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a model, or raise `InputError` with the file and what is wrong with it."""
    with _blame(Path(path)), _open(Path(path)) as file:
        metadata = file.metadata() or {}
        if _HEADER_KEY not in metadata:
            raise InputError("a safetensors file, but not a segsnn model")
        header = json.loads(metadata[_HEADER_KEY])
        version = _field(header, "format_version", int)
        if not 1 <= version <= FORMAT_VERSION:
            raise InputError(
                f"model format version {version}; this segsnn reads 1 to {FORMAT_VERSION}"
                + (", so upgrade it" if version > FORMAT_VERSION else "")
            )
        check_layer_count(len(_field(header, "layers", list)))
        for name in file.keys():  # noqa: SIM118
            if (kind := file.get_slice(name).get_dtype()) not in ("I8", "I32"):
                raise InputError(f"tensor {name!r} is {kind}, not I8 or I32")
        return _build(_from_version_1(header) if version == 1 else header, file.get_tensors())


def _open(path: Path) -> Any:
    with path.open("rb") as file:
        _check_size(path.stat().st_size, file.read(_LENGTH_BYTES))
    return safetensors.safe_open(path, framework="numpy")


def _check_size(size: int, opening: bytes) -> None:
    header = int.from_bytes(opening, "little")
    if header > size:
        raise InputError("truncated, or not a segsnn model (it ends inside its header)")
    if size > MAX_FILE_BYTES:
        raise InputError(f"{size:,} bytes are over a model's limit of {MAX_FILE_BYTES:,}")
    if header > MAX_HEADER_BYTES:
        raise InputError(f"a header of {header:,} bytes is over the limit of {MAX_HEADER_BYTES:,}")


@contextmanager
def _blame(path: Path) -> Iterator[None]:
    if not path.is_file():
        raise InputError(f"{path}: {'not a' if path.exists() else 'no such'} model file")
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (safetensors.SafetensorError, OSError, ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path}: truncated, or not a segsnn model ({printable(error)})") from None


def _from_version_1(header: dict[str, Any]) -> dict[str, Any]:
    return header | {"input": {"kind": FrameInput.kind}, "logits_per_score": None}


def _build(header: dict[str, Any], tensors: dict[str, NDArray[Any]]) -> Model:
    layers = tuple(_layer(entry, tensors) for entry in _items(header, "layers", dict))
    if tensors:
        raise InputError(f"tensor {min(tensors)!r} belongs to no layer")
    colours = _items(header, "colours", list)
    provenance = _field(header, "provenance", dict)
    if any(type(value) is not int for colour in colours for value in colour):
        raise InputError("'colours' must hold integers")
    if any(type(value) is not str for value in provenance.values()):
        raise InputError("'provenance' must hold strings")
    calibrated = header.get("logits_per_score") is not None
    return Model(
        layers=layers,
        classes=_items(header, "classes", str),
        colours=tuple(map(tuple, colours)),
        time_steps=_field(header, "time_steps", int),
        input=_input(_field(header, "input", dict)),
        logits_per_score=_field(header, "logits_per_score", float) if calibrated else None,
        provenance=provenance,
    )


def _input(entry: dict[str, Any]) -> ModelInput:
    if (kind := _field(entry, "kind", str)) not in INPUTS:
        raise InputError(f"the input is {kind!r}, not one of {', '.join(INPUTS)}")
    return INPUTS[kind](**{f.name: _field(entry, f.name, f.type) for f in fields(INPUTS[kind])})


def _layer(entry: dict[str, Any], tensors: dict[str, NDArray[Any]]) -> Layer:
    """Build a layer, taking its arrays out of `tensors`."""
    name = _field(entry, "name", str)
    arrays: dict[str, Any] = {part: tensors.pop(f"{name}.{part}", None) for part in _DTYPES}
    for part, array in arrays.items():
        if array is None and part != "threshold":
            raise InputError(f"layer {name!r} has no {part}")
        if array is not None and array.dtype != _DTYPES[part]:
            raise InputError(f"layer {name!r}: {part} is {array.dtype}, not {_DTYPES[part]}")
    numbers = {key: _field(entry, key, int) for key in _LAYER_NUMBERS}
    options: dict[str, Any] = {
        key: _items(entry, key, int) if kind is tuple else _field(entry, key, kind)
        for key, kind in LAYER_OPTIONS.items()
        if key in entry
    }
    return Layer(name=name, sources=_items(entry, "sources", str), **arrays, **numbers, **options)


def _field(record: object, key: str, kind: Any) -> Any:
    if not isinstance(record, dict) or type(record.get(key)) is not kind:
        raise InputError(f"{key!r} is missing from the header, or is not of type {kind.__name__}")
    return record[key]


def _items(record: object, key: str, kind: type) -> tuple[Any, ...]:
    items = tuple(_field(record, key, list))
    if any(type(item) is not kind for item in items):
        raise InputError(f"every item of {key!r} must be of type {kind.__name__}")
    return items
