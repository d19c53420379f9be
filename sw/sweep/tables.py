"""A sweep's results in the shape of the paper's tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any, NamedTuple

from segsnn.golden.model import Model
from segsnn.sw.gating.options import GATE_OFF, PAPER_THRESHOLD, Gating
from segsnn.sw.sweep import paper
from segsnn.sw.sweep.plan import LAYOUTS
from segsnn.sw.sweep.results import Results

Row = dict[str, Any]
_SCORE_AND_SPEED = ("mIoU", "Eq. 3")
_METHOD_COLUMNS = (
    *("method", "kind", "million parameters", "input", "mIoU"),
    *("classes scored", "events", "trained on"),
)


class Table(NamedTuple):
    name: str  # of its files
    title: str
    rows: list[Row]
    results: Results


class Method(NamedTuple):
    """One of our models at the full rate, for Table 5."""

    model: Model
    results: Results
    events: str | None  # recorded or simulated


def make_tables(
    runs: Mapping[str, Results], methods: Mapping[str, Method], dsec: bool
) -> Iterator[Table]:
    """`runs` is by pace, and may have `flow` for Table 6. On DSEC, the paper is quoted.

    `methods` is by name, which is empty for the model of the other tables.
    """

    def quoted(figures: paper.Quoted, key: Any, names: Sequence[str] = _SCORE_AND_SPEED) -> Row:
        pairs = zip_longest(names, figures.get(key, ())) if dsec else ()
        return {f"paper's {name} (quoted)": value for name, value in pairs}

    def scores(results: Results, figures: paper.Quoted, **which: Any) -> list[Row]:
        return [
            {"threshold": key} | _scores(results, gating) | quoted(figures, key)
            for key, gating in _thresholds(results, **which)
        ]

    full, half = runs["full rate"], runs["half rate"]
    yield Table("table1", "Table 1: thresholds", scores(full, paper.SCORES), full)

    rows = [
        {"threshold": key}
        | _operations(full, gating)
        | quoted(paper.OPERATIONS, key, ("ACC + MAC", "firing rate %"))
        for key, gating in _thresholds(full)
    ]
    yield Table("table2", "Table 2: operations over all frames", rows, full)

    sides, rows = ("left", "middle", "right"), []
    for key, gating in _thresholds(full)[1:]:
        figures = full.figures[gating]
        counts = dict(zip(sides, figures["segmented_by_region"], strict=True))
        row = {f"{side} segmented": count for side, count in counts.items()}
        reused = {f"{side} reused": figures["frames"] - count for side, count in counts.items()}
        rows.append({"threshold": key} | row | reused | quoted(paper.REGIONS, key, list(row)))
    yield Table("table3", "Table 3: regions", rows, full)

    rows = [
        {"sequence": name, "trained on": bool(drive.seen)} | row
        for name, drive in full.each_drive()
        for row in scores(drive, paper.SEQUENCES.get(name, {}))
    ]
    yield Table("table4", "Table 4: each sequence", rows, full)

    if dsec or len(methods) > 1:
        rows = _quoted_methods() if dsec else []
        rows += [row for name, method in methods.items() for row in _our_methods(name, method)]
        trained_on = set().union(*(method.results.trained_on for method in methods.values()))
        yield Table("table5", "Table 5: other methods", rows, replace(full, trained_on=trained_on))

    flow = runs.get("flow", half)
    same = set(flow.drives) == set(paper.FLOW_SEQUENCES)
    rows = [
        {"reuse": reuse} | row
        for reuse, figures in paper.FLOW.items()
        for row in scores(flow, figures if same else {}, reuse=reuse)
    ]
    yield Table("table6", "Table 6: masks moved by optical flow, at half the rate", rows, flow)

    rows = [
        {"regions": "{}x{}".format(*regions)} | row
        for regions in LAYOUTS
        for row in scores(full, paper.LAYOUTS[regions], regions=regions)[1:]
    ]
    yield Table("table7", "Table 7: layouts", rows, full)
    title = "Table 1 at half the rate, which is 10 Hz on DSEC"
    yield Table("table1-half-rate", title, scores(half, paper.HALF_RATE), half)

    for pace, results in runs.items():
        if pace != "flow":
            rows = [
                {"gate": gating.policy, "budget": gating.budget, "refresh": gating.refresh}
                | {"reuse": gating.reuse}
                | _scores(results, gating)
                for gating in results.figures
                if gating == GATE_OFF or gating.follows_scenes
            ]
            name = f"gates-{pace.replace(' ', '-')}"
            yield Table(name, f"The adaptive and periodic gates: {pace}", rows, results)


def _thresholds(
    results: Results, regions: tuple[int, int] = LAYOUTS[0], reuse: str = "copy"
) -> list[tuple[str | float, Gating]]:
    """The paper's rows: the whole frame, the split, and each threshold."""
    return [(paper.WHOLE, GATE_OFF)] + [
        (paper.SPLIT if gating.threshold is None else gating.threshold, gating)
        for gating in results.figures
        if gating.regions == regions and gating.reuse in (None, reuse)
    ]


def _scores(results: Results, gating: Gating) -> Row:
    figures, whole = results.figures[gating], results.figures[GATE_OFF]
    labelled, cycles = whole["miou"] is not None, figures.get("cycles_per_frame")
    return {
        "work": figures["work"],
        "mIoU": figures["miou"],
        "classes scored": results.classes_scored if labelled else None,
        "mIoU lost": whole["miou"] - figures["miou"] if labelled else None,
        "agreement %": figures["agreement"],
        f"periodic {'mIoU' if labelled else 'agreement %'} at equal work": results.at_equal_work(
            gating
        ),
        "frames/s": figures["frames_per_second"],
        "Eq. 3": figures["eq3_throughput"],
        "core frames/s": figures["clock_hz"] / cycles if cycles else None,
    }


def _operations(results: Results, gating: Gating) -> Row:
    figures, whole = results.figures[gating], results.figures[GATE_OFF]
    total = figures["acc"] + figures["mac"]
    return {
        "ACC": figures["acc"],
        "MAC": figures["mac"],
        "ACC + MAC": total,
        "share": total / (whole["acc"] + whole["mac"]),
        "firing rate %": figures["firing_rate"],
        "estimated mJ a frame": figures["energy_mj_per_frame"],
    }


def _quoted_methods() -> list[Row]:
    return [
        _method_row(f"{name} (quoted)", *figures, paper.CLASSES, "recorded", False)
        for name, figures in paper.METHODS.items()
    ]


def _our_methods(name: str, method: Method) -> Iterator[Row]:
    model, results, events = method
    millions = model.weight_count / 1e6
    papers_gate = PAPER_THRESHOLD, LAYOUTS[0], "copy"
    for gating, figures in results.figures.items():
        if gating == GATE_OFF:
            gate = "whole frames"
        elif (gating.threshold, gating.regions, gating.reuse) == papers_gate:
            gate = f"threshold {PAPER_THRESHOLD}"
        elif gating.policy == "adaptive":
            gate = f"budget {gating.budget}"
        else:
            continue
        kind = model.input.kind
        both = kind == "both" or (kind == "frames" and gating.needs_events)
        yield _method_row(
            f"segsnn {name}".strip() + f", {gate}",
            "SNN",
            millions,
            "events and frames" if both else kind,
            figures["miou"],
            results.classes_scored,
            events or "none",
            bool(results.seen),
        )


def _method_row(*cells: object) -> Row:
    return dict(zip(_METHOD_COLUMNS, cells, strict=True))
