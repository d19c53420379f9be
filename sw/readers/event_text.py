"""Events as text, one to a line: `t x y p`, or the columns that a header names."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, count, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.errors import InputError
from segsnn.sw.frames import Size, as_polarities
from segsnn.sw.readers.options import Formats, TimeUnit
from segsnn.sw.readers.packets import EventFile, Packet, in_order, survey, whole_pixels
from segsnn.sw.readers.text import (
    TIME_NAME,
    Line,
    Table,
    data_lines,
    fields,
    numeric_columns,
    open_table,
    open_text,
    with_points,
)
from segsnn.sw.readers.times import microseconds, unit_in

PACKET = 2**14  # lines parsed at a time
_NAMES = (TIME_NAME, re.compile("^x", re.IGNORECASE), re.compile("^y", re.IGNORECASE))
_POLARITY_NAME = re.compile(r"(ps?|on|sign)(?![a-z])|pol", re.IGNORECASE)
_POLARITY_WORDS = {"true": "1", "false": "0", "on": "1", "off": "0", "+": "1", "-": "0"}
_AS_SPACES = str.maketrans(',;"', "   ")


_Numbers = tuple[NDArray[np.float64], NDArray[np.bool] | None]  # rows of t, x and y; polarities


class _Columns(NamedTuple):
    width: int
    used: list[int]  # t, x and y
    polarity: int | None
    named: bool  # by a header. Otherwise a polarity that is none shows a wrong order.
    unit: TimeUnit | None  # of t, if the header gives it


def open_text_events(path: Path, formats: Formats) -> EventFile:
    """Text has no index, so opening reads it through."""
    with open_table(path) as table:
        size, lines = _events(table)
        opening = list(islice(lines, PACKET))
    if not opening:
        raise InputError(f"{path} holds no events")
    columns = _columns(table, opening[0])
    stated = formats.time_unit or columns.unit
    (times, _, _), _ = _numbers(path, opening, columns)
    fractions, _ = np.modf(times)
    unit: TimeUnit = stated or ("s" if fractions.any() else "us")

    def parsed() -> Iterator[Packet]:
        for (t, x, y), on in _blocks(path, opening[0].number, columns):
            x, y = whole_pixels(path, x), whole_pixels(path, y)
            yield Packet(microseconds(path, t, unit), x, y, on)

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


def _columns(table: Table, first: Line) -> _Columns:
    width = len(fields(first.text))
    header = table.header(width)
    found = [[at for at, name in enumerate(header) if wanted.search(name)] for wanted in _NAMES]
    if all(found):
        used = [places[0] for places in found]
        polarity = next((at for at, name in enumerate(header) if _POLARITY_NAME.match(name)), None)
        return _Columns(width, used, polarity, True, unit_in(header[used[0]]))
    return _Columns(5 if width == 5 else 4, [0, 1, 2], 3, False, None)  # v2e may add a label


def _blocks(path: Path, first_line: int, columns: _Columns) -> Iterator[_Numbers]:
    with open_text(path) as file:
        texts = islice(file, first_line - 1, None)
        for number in count(first_line, PACKET):
            if not (block := list(islice(texts, PACKET))):
                return
            if numbers := _plain_numbers(block, columns):
                yield numbers
            elif lines := data_lines(block, number):
                yield _numbers(path, lines, columns)


def _plain_numbers(block: list[str], columns: _Columns) -> _Numbers | None:
    """`_numbers` at several times the speed, for nothing but numbers and one kind of separator."""
    if columns.polarity is None or not block[0].strip():
        return None
    try:
        table = np.loadtxt(
            block, delimiter="," if "," in block[0] else None, comments=None, ndmin=2
        )
    except ValueError:
        return None
    on = as_polarities(table[:, columns.polarity]) if table.shape[1] == columns.width else None
    return None if on is None else (table.T[columns.used], on)


def _numbers(path: Path, lines: list[Line], columns: _Columns) -> _Numbers:
    text = "\n".join(with_points(line.text) for line in lines).translate(_AS_SPACES)
    with suppress(ValueError):
        numbers = np.loadtxt(text.split("\n"), usecols=columns.used, ndmin=2).T
        words, at = text.split(), columns.polarity
        on = None if at is None else _polarities(words[at :: columns.width])
        if len(words) == columns.width * len(lines) and (columns.named or on is not None):
            return numbers, on
    line = next((line for line in lines if not _is_event(line, columns)), lines[0])
    form = "t x y p (a header may name another order)"
    raise InputError(
        f"{path}: {line} is not numbers {'as its header names them' if columns.named else form}"
    )


def _polarities(words: list[str]) -> NDArray[np.bool] | None:
    try:
        values = {word: float(_POLARITY_WORDS.get(word.lower(), word)) for word in set(words)}
    except ValueError:
        return None
    return as_polarities(np.array([values[word] for word in words]))


def _is_event(line: Line, columns: _Columns) -> bool:
    """The slow way, to find the line to blame."""
    found = fields(line.text)
    if len(found) != columns.width or not set(columns.used) <= set(numeric_columns(line.text)):
        return False
    return columns.named or _polarities(found[3:4]) is not None
