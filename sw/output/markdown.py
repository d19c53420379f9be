"""Markdown for the reports of `sweep` and `bench`."""

import re
from collections.abc import Iterable, Sequence

from segsnn.golden.text import printable


def text(value: object) -> str:
    """A user's name stays text, and a number has three or four figures that matter."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        size = abs(value)
        places = 0 if isinstance(value, int) or size >= 1000 else 1 + (size < 100) + (size < 1)
        return f"{value:,.{places}f}"
    plain = printable("" if value is None else value)
    return re.sub(r"[\\`*\[\]<>|&~$]|\b_|_\b", r"\\\g<0>", plain)


def table(headings: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    lines = [headings, ["---"] * len(headings), *(map(text, row) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
