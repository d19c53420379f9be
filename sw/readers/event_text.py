"""Events as text, one to a line: `t x y p`, or the columns that a header names."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.errors import InputError
from segsnn.sw.frames import Size
from segsnn.sw.readers.options import Formats, TimeUnit
from segsnn.sw.readers.packets import EventFile, Packet, in_order, survey, whole_pixels
from segsnn.sw.readers.text import (
    TIME_NAME,
    Line,
    Table,
    fields,
    numeric_columns,
    open_table,
    with_points,
)
from segsnn.sw.readers.times import microseconds, unit_in

PACKET = 2**14  # lines parsed at a time
POLARITIES = (-1, 0, 1)
_NAMES = (TIME_NAME, re.compile("^x", re.IGNORECASE), re.compile("^y", re.IGNORECASE))
_AS_SPACES = str.maketrans(',;"', "   ")


def open_text_events(path: Path, formats: Formats) -> EventFile:
    """Text has no index, so opening reads it through."""
    with open_table(path) as table:
        size, lines = _events(table)
        opening = list(islice(lines, PACKET))
    if not opening:
        raise InputError(f"{path} holds no events")
    columns, stated = _named_columns(table.header(len(fields(opening[0].text))))
    stated = formats.time_unit or stated
    fractions = (_numbers(path, opening, columns)[0] % 1).any()
    unit: TimeUnit = stated or ("s" if fractions else "us")

    def parsed() -> Iterator[Packet]:
        with open_table(path) as table:
            _, lines = _events(table)
            while some := list(islice(lines, PACKET)):
                t, x, y = _numbers(path, some, columns)
                yield Packet(
                    microseconds(path, t, unit), whole_pixels(path, x), whole_pixels(path, y)
                )

    def packets(_since: int) -> Iterator[Packet]:
        return in_order(path, parsed())

    return EventFile(path, packets, survey(path, packets(0)), size, None if stated else unit)


def _events(table: Table) -> tuple[Size | None, Iterator[Line]]:
    """E2VID's files open with a line of the sensor's width and height."""
    first = list(islice(table.lines, 1))
    match [field for line in first for field in fields(line.text)]:
        case [width, height] if width.isdecimal() and height.isdecimal():
            return (int(width), int(height)), table.lines
    return None, chain(first, table.lines)


def _named_columns(header: list[str]) -> tuple[list[int] | None, TimeUnit | None]:
    """Where a header has t, x and y, and the unit that it gives for t."""
    found = [[at for at, name in enumerate(header) if wanted.search(name)] for wanted in _NAMES]
    if not all(found):
        return None, None
    columns = [places[0] for places in found]
    return columns, unit_in(header[columns[0]])


def _numbers(path: Path, lines: list[Line], named: list[int] | None) -> NDArray[np.float64]:
    """The t, x and y of these lines, as rows."""
    text = "\n".join(with_points(line.text) for line in lines).translate(_AS_SPACES)
    with suppress(ValueError):
        numbers = np.loadtxt(text.split("\n"), usecols=named, ndmin=2).T
        if named or (len(numbers) > 3 and np.isin(numbers[3], POLARITIES).all()):
            return np.asarray(numbers[:3])
    columns = len(fields(lines[0].text))
    line = next((line for line in lines if not _is_event(line, columns, named)), lines[0])
    form = "as its header names them" if named else "t x y p (a header may name another order)"
    raise InputError(f"{path}: {line} is not numbers {form}")


def _is_event(line: Line, columns: int, named: list[int] | None) -> bool:
    """Only to find the line to blame. Columns in another order leave no polarity in the fourth."""
    found, numeric = fields(line.text), numeric_columns(line.text)
    if named:
        return set(named) <= set(numeric)
    return len(found) == len(numeric) == columns > 3 and float(found[3]) in POLARITIES
