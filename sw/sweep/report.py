"""A sweep's folder: tables as CSV and Markdown, plots, and `sweep.json`."""

import io
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from segsnn.golden.atomic import atomic_write, remove_partial_files
from segsnn.golden.errors import InputError, Option
from segsnn.sw.output import markdown
from segsnn.sw.output.lock import locked_folder
from segsnn.sw.output.spreadsheet import csv_text
from segsnn.sw.readers.files import list_folder
from segsnn.sw.scoring.operations import ENERGY_METHOD
from segsnn.sw.sweep.results import Results
from segsnn.sw.sweep.tables import Row, Table

FORMAT = "segsnn-sweep-1"
RECORD, REPORT, REGIONS = "sweep.json", "report.md", "regions"


class SweepFolder:
    """New, empty or an earlier sweep's. Only files that a sweep made are replaced."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._earlier: list[str] = []
        if list_folder(folder):
            try:
                record = json.loads((folder / RECORD).read_bytes())
                self._earlier = {FORMAT: record["files"]}[record["format"]]
            except (OSError, ValueError, KeyError, TypeError):
                raise InputError(
                    f"{Option('out')}: {folder} is not an earlier sweep's folder: "
                    "choose a new or empty one"
                ) from None
        else:
            self._claim([])
        remove_partial_files(folder)

    def write(
        self, facts: Mapping[str, Any], tables: Sequence[Table], runs: Mapping[str, Results]
    ) -> dict[str, Any]:
        tables = [
            table._replace(rows=_without_empty_columns(table.rows))
            for table in tables
            if table.rows
        ]
        plots = {
            f"work-{pace.replace(' ', '-')}.png": _plot(pace, each, facts)
            for pace, each in runs.items()
        }
        files = {f"{table.name}.csv": _csv(table, facts) for table in tables} | plots
        files[REPORT] = _markdown(facts, tables, list(plots)).encode()
        present = {path.name for path in self.folder.iterdir()}
        for name in sorted(present & files.keys() - set(self._earlier)):
            raise InputError(
                f"{Option('out')}: the sweep would overwrite {self.folder / name}, "
                "which no sweep made"
            )
        record = {"format": FORMAT, "complete": True, "files": list(files), **facts}
        record["tables"] = {table.name: table.rows for table in tables}
        # All is written before anything is replaced, so a full disk costs no earlier result.
        # The files then take their names in reverse order, and so the record last.
        with ExitStack() as written:
            for name, data in {RECORD: json.dumps(record, indent=1).encode(), **files}.items():
                partial = written.enter_context(atomic_write(self.folder / name, sync=False))
                partial.write_bytes(data)
            self._claim(sorted({*self._earlier, *files}))
            for name in present & set(self._earlier) - files.keys():
                (self.folder / name).unlink()
        return record

    def _claim(self, files: list[str]) -> None:
        """Mark the sweep unfinished, and these files, if they exist, as its own."""
        with atomic_write(self.folder / RECORD) as partial:
            partial.write_text(json.dumps({"format": FORMAT, "complete": False, "files": files}))


@contextmanager
def open_sweep_folder(folder: Path) -> Iterator[SweepFolder]:
    """A `SweepFolder` that no other command can write to meanwhile."""
    with locked_folder(folder):
        yield SweepFolder(folder)


def _without_empty_columns(rows: list[Row]) -> list[Row]:
    filled = [name for name in rows[0] if any(row[name] is not None for row in rows)]
    return [{name: row[name] for name in filled} for row in rows]


def _csv(table: Table, facts: Mapping[str, Any]) -> bytes:
    """Each row carries the marks that the report gives once, since a CSV file travels alone."""
    marks = {"events": facts["events"] or "none", "trained on": bool(table.results.seen)}
    rows = [row | {k: v for k, v in marks.items() if k not in row} for row in table.rows]
    return csv_text([list(rows[0]), *(row.values() for row in rows)]).encode("utf-8-sig")


def _markdown(facts: Mapping[str, Any], tables: Sequence[Table], plots: Sequence[str]) -> str:
    device = "its timed seconds" if facts["device"] == "golden" else "its cycles over its clock"
    events = {
        "simulated": "**The events are simulated** from the frames.",
        "recorded": "The events are recorded.",
        None: "There are no events, so only the periodic gate was tried.",
    }[facts["events"]]
    lines = [
        f"# Sweep of {markdown.text(facts['dataset'])} on {markdown.text(facts['device'])}",
        f"\n{events}" + " The core's cycles are simulated." * (facts["device"] == "sim"),
        "\n- **work**: synaptic operations, as a share of those of segmenting every frame whole.",
        "- **classes scored**: those that both the data set and the model tell apart. Scores "
        "over different classes do not compare.",
        "- **agreement**: the pixels whose class is that of the whole frame's mask.",
        "- **periodic at equal work**: every n-th frame whole, with masks reused in the same way, "
        "interpolated between two n.",
        f"- **frames/s**: frames over the total of the host's time and the device's, which is "
        f"{device}. Reading files is left out.",
        "- **Eq. 3**: the paper's mean of their reciprocals, which idle frames inflate.",
        f"- **estimated mJ**: {ENERGY_METHOD}.",
    ]
    for table in tables:
        lines.append(
            f"\n## {table.title}\n\nOn {markdown.text(', '.join(table.results.drives))}.\n"
        )
        if seen := table.results.seen:
            lines.append(
                f"**Not held out: the model was trained on {markdown.text(', '.join(seen))}.**\n"
            )
        lines.append(markdown.table(list(table.rows[0]), (row.values() for row in table.rows)))
    return "\n".join([*lines, "\n## Against work", *(f"\n![]({name})" for name in plots), ""])


def _plot(pace: str, results: Results, facts: Mapping[str, Any]) -> bytes:
    figure = Figure((7.5, 4.5), layout="constrained")
    axes, curves = figure.subplots(), dict[str, list[tuple[float, float]]]()
    for gating, figures in results.figures.items():
        if gating.needs_events:
            grid = " {}x{}".format(*gating.regions) if gating.regions else ""
            points = curves.setdefault(f"{gating.policy}{grid}, {gating.reuse}", [])
            points.append((figures["work"], figures[results.score]))
    for label, points in curves.items():
        axes.plot(*zip(*sorted(points), strict=True), "o-", markersize=4, label=label)
    for reuse, style in (("move", "k--"), ("copy", "k:")):
        if len((curve := results.periodic(reuse))[0]) > 1:
            axes.plot(*curve, style, label=f"every n-th frame, {reuse}")
    marks = [pace, f"{facts['events'] or 'no'} events", *["not held out"] * bool(results.seen)]
    axes.set_title(f"{facts['dataset']}: {', '.join(marks)}", parse_math=False)
    axes.set_xlabel("work, as a share of segmenting every frame whole")
    axes.set_ylabel("mIoU" if results.score == "miou" else "agreement with whole frames, %")
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(which="both", alpha=0.3)
    axes.legend(fontsize="small")
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=120)
    return picture.getvalue()
