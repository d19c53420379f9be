"""Tables of figures, as Markdown, and the files that hold them."""

import os
import platform
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from segsnn.golden.errors import InputError
from segsnn.sw.output import markdown

REPORT, PLOT = "report.md", "cycles.png"
SIGNATURE = "Measured by segsnn bench"  # near the start of both files

Cell = str | int | float | None
Row = dict[str, Cell]


class Table(NamedTuple):
    name: str
    method: Literal["simulated", "timed"]
    caption: str
    rows: list[Row]


def section(table: Table) -> str:
    keys = list(dict.fromkeys(key for row in table.rows for key in row))
    headings = [key.replace("_per_s", "/s").replace("_percent", " %") for key in keys]
    rows = ([row.get(key) for key in keys] for row in table.rows)
    body = markdown.table([heading.replace("_", " ") for heading in headings], rows)
    return f"### {table.name} ({table.method})\n\n{table.caption}\n\n{body}\n"


def usable_cores() -> list[int]:
    linux = hasattr(os, "sched_getaffinity")
    return sorted(os.sched_getaffinity(0) if linux else range(os.cpu_count() or 1))


def describe_machine() -> str:
    return (
        f"{platform.system()} on {platform.machine()}, Python {platform.python_version()}, "
        f"usable cores: {len(usable_cores())}"
    )


def claim_folder(folder: Path) -> None:
    """Make the folder, unless a report there would overwrite a file of the user's."""
    for path in (folder / REPORT, folder / PLOT):
        if os.path.lexists(path):
            with path.open("rb") as file:
                if SIGNATURE.encode() not in file.read(200):
                    raise InputError(f"--out: the report would overwrite {path}")
    folder.mkdir(parents=True, exist_ok=True)


def write_report(folder: Path, preface: str, tables: Sequence[Table]) -> None:
    parts = [f"# {SIGNATURE}\n\n{preface}\n"]
    for method in ("simulated", "timed"):
        chosen = [section(table) for table in tables if table.method == method]
        parts += [f"## {method.capitalize()}\n", *chosen] if chosen else []
        if method == "simulated" and any(table.name == "spikes" for table in tables):
            parts.append(f"![Cycles against spikes]({PLOT})\n")
    (folder / REPORT).write_text("\n".join(parts), "utf-8")
