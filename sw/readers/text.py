"""Columns of numbers in a text file, as programs, Windows and spreadsheets save them."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple, TextIO

from segsnn.sw.readers.files import reading

NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d{1,3})?")
TIME_NAME = re.compile(r"time|stamp|^ts?(?![a-z])|sec", re.IGNORECASE)

_COMMENT = ("#", "%")
_PADDING = ' \t\n",;'  # all that a spreadsheet leaves of an empty row
_FIELD = re.compile(r'(?<=")\d+(?:,\d+)+(?=")|[^\s,;"]+')  # a comma in quotes parts nothing
_OTHER_SEPARATOR = re.compile(r"[;\t]|\d +\S")  # beside which a comma is a decimal mark
_SEPARATING_COMMA = re.compile(r",\D|\.\d+,")
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")


class Line(NamedTuple):
    number: int
    text: str

    def __str__(self) -> str:
        return f"line {self.number}, {self.text[:80]!r},"


class Table(NamedTuple):
    preamble: list[str]  # titles, comments and the header
    lines: Iterator[Line]  # the rest, without comments and empty rows

    def header(self, columns: int) -> list[str]:
        """The columns' names, or none. A name such as `time [s]` may have spaces."""
        for text in reversed(self.preamble):
            for separator in (r"[,;\t]", r"\s+(?![\s(\[])"):
                parts = re.split(separator, text.lstrip("#% "))
                names = [name for part in parts if (name := part.strip(_PADDING))]
                if len(names) == columns - 1 and not parts[0].strip(_PADDING):
                    return ["", *names]  # pandas leaves its index unnamed
                if len(names) == columns:
                    return names
        return []


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    cause = "save it in that encoding"
    with reading(path, "UTF-8 text", cause), path.open(encoding="utf-8-sig") as file:
        yield file


@contextmanager
def open_table(path: Path) -> Iterator[Table]:
    with open_text(path) as file:
        lines = _filled_lines(file, 1)
        preamble: list[str] = []
        first: tuple[Line, ...] = ()
        for line, following in pairwise(chain(lines, [Line(0, "#")])):
            if _is_data(line.text, following.text):
                first = line, following
                break
            preamble.append(line.text)
        yield Table(preamble, (each for each in chain(first, lines) if not _is_comment(each.text)))


def data_lines(texts: Iterable[str], first_number: int) -> list[Line]:
    """Of a part of a table, without comments and empty rows."""
    return [each for each in _filled_lines(texts, first_number) if not _is_comment(each.text)]


def _filled_lines(texts: Iterable[str], first_number: int) -> Iterator[Line]:
    numbered = enumerate(texts, first_number)
    return (Line(number, text.rstrip()) for number, text in numbered if text.strip(_PADDING))


def fields(text: str) -> list[str]:
    return _FIELD.findall(with_points(text))


def numeric_columns(text: str) -> list[int]:
    return [column for column, field in enumerate(fields(text)) if NUMBER.fullmatch(field)]


def with_points(text: str) -> str:
    """A line with its decimal commas as points."""
    if "," in text and _OTHER_SEPARATOR.search(text) and not _SEPARATING_COMMA.search(text):
        return _DECIMAL_COMMA.sub(".", text)
    return text


def _is_comment(text: str) -> bool:
    return text.lstrip(_PADDING).startswith(_COMMENT)


def _is_data(text: str, following: str) -> bool:
    """A title may hold a number too, but not first, not many, and not as the next line does."""
    if _is_comment(text) or not (numeric := numeric_columns(text)):
        return False
    many = 2 * len(numeric) > len(fields(text))
    return numeric[0] == 0 or many or numeric == numeric_columns(following)
