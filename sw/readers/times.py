"""Units of time, and the files that give each frame's time."""

import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise
from pathlib import Path, PureWindowsPath

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.errors import InputError, Option
from segsnn.sw.readers.options import TIME_UNITS, TimeUnit
from segsnn.sw.readers.text import NUMBER, TIME_NAME, Line, fields, numeric_columns, open_table

_UNIT_NAMES: dict[TimeUnit, str] = {
    "ns": "ns|nsecs?|nano(second)?s?",
    "us": "[u\u00b5\u03bc]s|usecs?|micro(second)?s?",
    "ms": "ms|msecs?|milli(second)?s?",
    "s": "s|secs?|seconds?",
}
_SPELLING = "write decimals with a point, and thousands with no mark"


def unit_in(name: str) -> TimeUnit | None:
    """The unit that a column's name states, as `time_us` and `t [ns]` do."""
    words = re.findall(r"[^\W\d_]+", name.lower())
    stated = (
        unit for unit, form in _UNIT_NAMES.items() for word in words if re.fullmatch(form, word)
    )
    return next(stated, None)


def microseconds(path: Path | str, times: NDArray, unit: TimeUnit) -> NDArray[np.int64]:
    """The times of some of the events in `path`."""
    scale = TIME_UNITS[unit]
    if scale > 1 or times.dtype.kind == "f":
        scaled = np.rint(times.astype(np.float64) * float(scale))
        if not (fits := np.abs(scaled) < 2**62).all():
            raise InputError(
                f"{path}: {times[~fits][0]} is no time in {unit}: see {Option('time_unit')}"
            )
        return np.asarray(scaled, np.int64)
    whole = times.astype(np.int64)
    return whole if scale == 1 else whole // scale.denominator


def read_times(path: Path, frames: Path, names: Sequence[str], unit: TimeUnit | None) -> list[int]:
    """One time in microseconds for each of the frames that `frames` has under `names`."""
    with open_table(path) as table:
        lines = list(table.lines)
    if len(lines) != len(names):
        raise InputError(f"{path} has {len(lines)} times, but {frames} has {len(names)} frames")
    lines = _in_order_of(names, lines)
    numeric = numeric_columns(lines[0].text)
    for line in lines:
        if not numeric or numeric_columns(line.text) != numeric:
            raise InputError(f"{path}: {line} lacks a time, or has other columns: {_SPELLING}")
    rows = [fields(line.text) for line in lines]
    header = table.header(len(rows[0]))
    column = _time_column(header, rows, numeric)
    values = [_time(path, line, row[column]) for line, row in zip(lines, rows, strict=True)]
    unit = unit or (unit_in(header[column]) if header else None) or _usual_unit(values)
    scale = TIME_UNITS[unit]
    times = [round(value * scale.numerator / scale.denominator) for value in values]
    for (before, earlier), (line, later) in pairwise(zip(lines, times, strict=True)):
        if later <= earlier:
            advice = f": {_SPELLING}" if re.search(r"\d[, ]\d+$", line.text) else ""
            raise InputError(
                f"{path}: times are out of order: {line} follows {before.text!r}{advice}"
            )
    return times


def _in_order_of(names: Sequence[str], lines: list[Line]) -> list[Line]:
    """Lines that name the frames' files are paired with them by name."""
    named = {
        PureWindowsPath(field).stem: line  # which takes either kind of slash
        for line in lines
        for field in fields(line.text)
        if not NUMBER.fullmatch(field)
    }
    return [named[name] for name in names] if named.keys() >= set(names) else lines


def _time_column(header: list[str], rows: list[list[str]], numeric: list[int]) -> int:
    """The one named so, or else the first of numbers that does not count the frames."""
    named = [column for column in numeric if header and TIME_NAME.search(header[column])]
    uncounted = [column for column in numeric if not _counts([row[column] for row in rows])]
    return (named or uncounted or numeric)[0]


def _counts(texts: list[str]) -> bool:
    whole = all(map(str.isdecimal, texts))
    return whole and all(Decimal(b) - Decimal(a) == 1 for a, b in pairwise(texts))


def _time(path: Path, line: Line, text: str) -> Decimal:
    if abs(value := Decimal(text)) >= 2**63:
        raise InputError(f"{path}: {line} is too large for a time")
    if int(value.as_tuple().exponent) > 0:
        raise InputError(
            f"{path}: {line} is not whole microseconds: a spreadsheet has rounded its digits away"
        )
    return value


def _usual_unit(values: list[Decimal]) -> TimeUnit:
    """Seconds if written with decimals, unless those are all 0 and the steps are thousands."""
    if any(value % 1 for value in values):
        return "s"
    decimals = any(int(value.as_tuple().exponent) < 0 for value in values)
    return "s" if decimals and values[-1] - values[0] < 1000 * len(values) else "us"
