"""Compiled words as a C header, with the names that the binary leaves out."""

import re
from collections.abc import Iterable
from textwrap import fill

import numpy as np

from segsnn.golden.model import Model

_INDENT = "    "


def c_header(stem: str, words: bytes, model: Model) -> str:
    """Its arrays are named after the file's `stem`, so that a program can hold several."""
    name = "segsnn_" + re.sub(r"[^A-Za-z0-9]", "_", stem)
    colours = (f"0x{bytes(colour).hex()}" for colour in model.colours)
    arrays = [
        _numbers(name, (f"{word:#010x}" for word in np.frombuffer(words, "<u4").tolist())),
        _numbers(f"{name}_colours", colours),
        _strings(f"{name}_classes", model.classes),
        _strings(f"{name}_layers", (layer.name for layer in model.layers)),
    ]
    guard = f"{name.upper()}_H"
    opening = f"#ifndef {guard}\n#define {guard}\n\n#include <stdint.h>"
    return "\n\n".join([opening, *arrays, "#endif\n"])


def _numbers(name: str, numbers: Iterable[str]) -> str:
    lines = fill(", ".join(numbers), 100, initial_indent=_INDENT, subsequent_indent=_INDENT)
    return f"static const uint32_t {name}[] = {{\n{lines}\n}};"


def _strings(name: str, texts: Iterable[str]) -> str:
    lines = "".join(f'{_INDENT}"{_escaped(text)}",\n' for text in texts)
    return f"static const char *const {name}[] = {{\n{lines}}};"


def _escaped(text: str) -> str:
    """UTF-8 in octal but for plain characters, so that no name can end its string."""
    encoded = text.encode(errors="replace")
    return re.sub(rb"[^\w .,/-]", lambda match: b"\\%03o" % ord(match[0]), encoded).decode()
