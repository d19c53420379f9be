"""CSV in which users' names stay text."""

import csv
import io
import re
from collections.abc import Iterable

_FORMULA = re.compile(r"^(?=[=+\-@\s])")  # a spreadsheet would run a cell that starts so


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(
        [_FORMULA.sub("'", cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue()
