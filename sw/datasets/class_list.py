"""A data set's `classes.txt`: the names of its classes, and the colours that stand for them."""

import colorsys
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from segsnn.golden.errors import InputError
from segsnn.golden.model import MAX_CLASSES
from segsnn.sw.datasets.class_map import NO_CLASS, entries_of
from segsnn.sw.datasets.labelled import Colour

ClassList = Mapping[str, Sequence[Colour]]  # in the order of the ids, but for `NO_CLASS`

_COLOUR = re.compile(r"[\s,;]+#([0-9a-fA-F]{6})\b")
_GOLDEN_RATIO = 0.618034


def read_class_list(path: Path) -> ClassList:
    """A name on each line, and after it any number of colours, `#rrggbb`."""
    listed: dict[str, list[Colour]] = {}
    for number, line in entries_of(path):
        name, *rest = _COLOUR.split(line)
        if any(text.strip(" ,;") for text in rest[1::2]) or re.search(r"[#\0]|^\d+[\s,;:]", name):
            raise InputError(f"{path}: line {number}, {line!r}, is not NAME or NAME #rrggbb")
        if name.casefold() in map(str.casefold, listed):
            raise InputError(
                f"{path}: line {number} names {name!r} a second time. "
                f"A class's colours go on one line: {name} #rrggbb #rrggbb"
            )
        listed[name] = [(red, green, blue) for red, green, blue in map(bytes.fromhex, rest[::2])]
    check_class_count(path, listed)
    return listed


def class_list_of(classes: Mapping[str, Colour]) -> ClassList:
    return {name: [colour] for name, colour in classes.items()}


def check_class_count(path: Path, listed: ClassList) -> None:
    if not 2 <= (count := len(display_colours(listed))) <= MAX_CLASSES:
        raise InputError(f"{path} names {count} classes, not 2 to {MAX_CLASSES}")


def display_colours(listed: ClassList) -> dict[str, Colour]:
    """Each class with its first colour, or else with a hue far from those of its neighbours."""
    classes: dict[str, Colour] = {}
    for name, colours in listed.items():
        if name.casefold() != NO_CLASS:
            spread = colorsys.hsv_to_rgb(len(classes) * _GOLDEN_RATIO % 1, 0.75, 230)
            red, green, blue = colours[0] if colours else map(round, spread)
            classes[name] = red, green, blue
    return classes
