"""A graph of layers that a user describes, in a TOML file or as a mapping of the same form."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from segsnn.golden.architecture import LayerShape
from segsnn.golden.errors import InputError, Option
from segsnn.golden.model import KERNELS, Layer, check_graph, check_layer_count
from segsnn.sw.readers.files import reading
from segsnn.sw.training.recipes import MAX_CHANNELS

Description = Mapping[str, Mapping[str, Any]]  # each layer's settings by its name, in order

MAX_FILE_BYTES = 2**16
_NUMBERS = ("channels", "kernel", "stride", "dilation", "leak_shift")


def own_shapes(layers: Path | Description, classes: int) -> tuple[LayerShape, ...]:
    description = _read(layers) if isinstance(layers, Path) else layers
    try:
        check_layer_count(len(description))
        shapes: list[LayerShape] = []
        for name, settings in description.items():
            is_last = len(shapes) == len(description) - 1
            before = [shape.name for shape in shapes[-1:]]
            shapes.append(_shape(name, settings, before, classes if is_last else None))
        check_graph(_blank_layers(shapes))
    except InputError as error:
        where = layers if isinstance(layers, Path) else Option("layers")
        raise InputError(f"{where}: {error}") from None
    return tuple(shapes)


def _read(path: Path) -> Description:
    with reading(path, "TOML in UTF-8"):
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes")
        return tomllib.loads(path.read_text("utf-8-sig"))


def _shape(name: str, settings: object, before: list[str], classes: int | None) -> LayerShape:
    """`classes` is given for the last layer alone."""
    where = f"layer {name!r}"
    if not isinstance(settings, Mapping):
        raise InputError(f"{where} is not a table of settings, such as {{ channels = 32 }}")
    numbers = {str(key).casefold(): value for key, value in settings.items()}
    if len(numbers) < len(settings):
        raise InputError(f"{where}: a setting is given twice")
    reads = numbers.pop("reads", before)
    reads = [reads] if isinstance(reads, str) else reads
    if not (isinstance(reads, list | tuple) and all(isinstance(each, str) for each in reads)):
        raise InputError(f"{where}: reads is {reads!r}, not a name or a list of names")
    for key, value in numbers.items():
        if key not in _NUMBERS:
            raise InputError(f"{where}: {key!r} is not one of {', '.join(_NUMBERS)} or reads")
        if type(value) is not int:
            raise InputError(f"{where}: {key} is {value!r}, not a whole number")
    if classes and numbers.setdefault("channels", classes) != classes:
        raise InputError(f"{where} is the last, and has a channel for each of {classes} classes")
    if numbers.get("channels") not in range(1, MAX_CHANNELS + 1):
        raise InputError(f"{where} needs channels, from 1 to {MAX_CHANNELS}")
    shape = LayerShape(name, tuple(reads), **numbers)
    if shape.kernel not in KERNELS:
        raise InputError(f"{where}: kernel is {shape.kernel}, not {' or '.join(map(str, KERNELS))}")
    return shape


def _blank_layers(shapes: list[LayerShape]) -> tuple[Layer, ...]:
    """Layers of zeros that take no memory, for the model's own checks."""
    channels = {shape.name: shape.channels for shape in shapes}
    layers = []
    for shape in shapes:
        inputs = channels.get(shape.sources[0], 1) if shape.sources else 3
        size = shape.channels, inputs, shape.kernel, shape.kernel
        zeros = np.zeros(shape.channels, np.int32)
        threshold = None if shape is shapes[-1] else zeros
        layers.append(shape.filled(np.broadcast_to(np.int8(0), size), zeros, threshold))
    return tuple(layers)
