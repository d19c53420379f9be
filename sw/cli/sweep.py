"""`segsnn sweep`: the paper's tables, and our gates beside them."""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from datetime import timedelta
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from segsnn.golden.errors import InputError
from segsnn.sw.cli import Subparsers, device_options, input_options, values
from segsnn.sw.cli.evaluate import add_class_map_option, add_dataset_options, open_drives
from segsnn.sw.gating.options import BUDGET, GATE_OFF, PAPER_REFRESH, Gating
from segsnn.sw.models import open_model
from segsnn.sw.sweep import paper

if TYPE_CHECKING:
    from segsnn.golden.model import Model
    from segsnn.sw.datasets.class_map import ClassMap
    from segsnn.sw.scoring.evaluation import Drive, Evaluation
    from segsnn.sw.sweep.plan import Settings
    from segsnn.sw.sweep.results import Results
    from segsnn.sw.sweep.tables import Method

BUDGETS = (0.075, 0.1, 0.125, 0.15, 0.2, BUDGET, 0.3, 0.5)
SIMULATED_SHARE = 0.2  # of the paper's thresholds: simulated events are that much fewer
PATIENCE = timedelta(days=7)  # for the process with the longest sequence, on `sim`


class Job(NamedTuple):
    """All that is run on one drive with one model: a drive at each pace."""

    model: str
    paces: dict[str, Drive]
    compared: bool = False  # whether the model is only scored on whole frames, for Table 5


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "sweep",
        help="the paper's tables, and plots",
        description="Try many gates on a data set. Repeat the command to resume.",
    )
    add_dataset_options(parser, "what `eval` takes, or what `run` takes if there are no labels")
    add_class_map_option(parser)
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="new, empty or an earlier sweep's")
    add("--flow-model", metavar="MODEL", help="for Table 6 on DSEC; default: --model")
    add(
        "--compare",
        action="append",
        default=[],
        metavar="MODEL",
        help="also score this model for Table 5, such as one that reads events; may be repeated",
    )
    input_options.add_input_options(parser)
    add = parser.add_argument_group("gates").add_argument
    add(
        "--thresholds",
        type=values.numbers,
        metavar="X,Y,...",
        help="default: the paper's, or a fifth of them for simulated events",
    )
    add(
        "--budgets",
        type=values.numbers,
        default=BUDGETS,
        metavar="X,Y,...",
        help="default: 0.075 to 0.5",
    )
    add("--overlap", type=int, default=Gating.overlap, metavar="PX", help="default: %(default)s")
    add(
        "--refresh",
        type=int,
        default=PAPER_REFRESH,
        metavar="N",
        help="of the paper's gate; default: %(default)s",
    )
    parser.set_defaults(run=run, gate=None)


def run(args: argparse.Namespace) -> dict[str, Any]:
    from segsnn.sw.datasets.class_map import read_class_map
    from segsnn.sw.event_input import check_pixel_form
    from segsnn.sw.scoring.confusion import Confusion
    from segsnn.sw.sweep.plan import Settings
    from segsnn.sw.sweep.report import REPORT, open_sweep_folder
    from segsnn.sw.sweep.tables import make_tables
    from segsnn.sw.training.processes import join_team

    if args.waveform:
        raise InputError("--waveform: a sweep is many runs; record one with `run` or `eval`")
    names = filter(None, (args.model, args.flow_model, *args.compare))
    models = {name: open_model(name) for name in names}
    class_map, jobs = read_class_map(args.class_map), list(_plan(args, models))
    first = jobs[0].paces["full rate"]
    events = _events_of([d for job in jobs if not job.compared for d in job.paces.values()])
    share = SIMULATED_SHARE if events == "simulated" else 1
    thresholds = args.thresholds or [round(share * each, 3) for each in paper.THRESHOLDS]
    settings = Settings(
        sorted(set(thresholds)), sorted(set(args.budgets)), args.overlap, args.refresh
    )
    settings.gatings("full rate", has_events=True)  # bad values are refused at once
    labelled = first.dataset.classes if first.dataset else ()
    class_map.check_names(labelled, *(model.classes for model in models.values()))
    for model in models.values():
        Confusion(model.classes, first.dataset, class_map)  # and so are classes that do not match
        check_pixel_form(model, args.pixels)

    with join_team(PATIENCE) as team, ExitStack() as stack:
        if team.size > 1 and "://" in args.device:
            raise InputError("--device: a board serves one process, so run it without torchrun")
        folder = team.from_first(lambda: stack.enter_context(open_sweep_folder(args.out)))
        mine = list(enumerate(jobs))[team.rank :: team.size]
        shares = team.gather(
            {i: _run_job(_with(args, model=j.model), j, settings, class_map) for i, j in mine}
        )
        if team.rank > 0:
            return {}
        outcomes = {index: outcome for each in shares for index, outcome in each.items()}
        runs, methods = _sorted_out(jobs, outcomes, models)
        kind = first.dataset.kind if first.dataset else args.dataset.name
        facts = {
            "dataset": kind,
            "device": args.device,
            "pixels": args.pixels,
            "events": events,
            "regions_segmented_now": sum(outcome.segmented for outcome in outcomes.values()),
        }
        tables = list(make_tables(runs, methods, bool(first.dataset) and kind.startswith("DSEC")))
        record = folder.write(facts, tables, runs)
    print(
        f"{kind}, with {events or 'no'} events: {len(record['tables'])} tables and {len(runs)} "
        f"plots are in {args.out / REPORT}"
    )
    return record


def _plan(args: argparse.Namespace, models: Mapping[str, Model]) -> Iterator[Job]:
    from segsnn.sw.datasets.layouts import is_labelled, labelled_sequences
    from segsnn.sw.scoring.evaluation import Drive

    def drives(args: argparse.Namespace, sequences: tuple[str, ...]) -> list[Drive]:
        model = models[args.model]
        if sequences or args.split or args.compare or is_labelled(args.dataset):
            return open_drives(args, sequences, model)[1]
        recordings = input_options.open_input(args, args.dataset, model)
        return [Drive(each.name, each) for each in recordings]

    frames = args.frames
    halved = _with(args, frames=slice(frames.start, frames.stop, 2 * (frames.step or 1)))
    for full, half in zip(
        drives(args, args.sequences), drives(halved, args.sequences), strict=True
    ):
        stops = {"stop and go": full} if full.recording.events == "simulated" else {}
        yield Job(args.model, {"full rate": full, "half rate": half, **stops})
    if args.flow_model or (
        not args.sequences and set(paper.FLOW_SEQUENCES) <= labelled_sequences(args.dataset)
    ):
        name = args.flow_model or args.model
        for drive in drives(_with(halved, model=name), paper.FLOW_SEQUENCES):
            yield Job(name, {"flow": drive})
    for name in dict.fromkeys(args.compare):
        for drive in drives(_with(args, model=name), args.sequences):
            yield Job(name, {"full rate": drive}, compared=True)


def _events_of(drives: list[Drive]) -> str | None:
    lacking = [drive.name for drive in drives if not drive.recording.events]
    if 0 < len(lacking) < len(drives):
        raise InputError(f"{lacking[0]} has no events, unlike other sequences: choose --sequences")
    return drives[0].recording.events


class _Outcome(NamedTuple):
    paces: dict[str, dict[Gating, Evaluation]]
    clock_hz: int | None
    segmented: int


def _run_job(
    args: argparse.Namespace, job: Job, settings: Settings, class_map: ClassMap
) -> _Outcome:
    from segsnn.sw.sweep.plan import stop_and_go
    from segsnn.sw.sweep.report import REGIONS
    from segsnn.sw.sweep.runner import run_gates
    from segsnn.sw.sweep.store import open_store

    name = next(iter(job.paces.values())).name
    with device_options.open_segmenter(args) as segmenter:
        context = f"{args.device.partition(':')[0]} {segmenter.clock_hz} {args.verify}"
        if segmenter.clock_hz:  # cycles belong to one size and one version of the gateware
            context += f" {args.core} {metadata.version('segsnn')}"
        with open_store(args.out / REGIONS / f"{name}.sqlite", segmenter.model, context) as store:
            paces = {}
            for pace, drive in job.paces.items():
                frames = stop_and_go(drive.recording) if pace == "stop and go" else drive.recording
                gatings = settings.gatings(pace, has_events=bool(drive.recording.events))
                gatings = [GATE_OFF] if job.compared else gatings
                paces[pace] = run_gates(segmenter, store, drive, frames, gatings, class_map)
    return _Outcome(paces, segmenter.clock_hz, store.segmented)


def _sorted_out(
    jobs: list[Job], outcomes: Mapping[int, _Outcome], models: Mapping[str, Model]
) -> tuple[dict[str, Results], dict[str, Method]]:
    """The runs and the methods that `make_tables` takes."""
    from segsnn.sw.datasets.provenance import trained_on
    from segsnn.sw.sweep.results import Results
    from segsnn.sw.sweep.tables import Method

    runs: dict[str, Results] = {}
    methods: dict[str, Method] = {}
    for index, job in enumerate(jobs):
        model, outcome = models[job.model], outcomes[index]
        for pace, drive in job.paces.items():
            results = Results({}, trained_on(model), outcome.clock_hz)
            if not job.compared:
                results = runs.setdefault(pace, results)
            if pace == "full rate":
                method = Method(model, results, drive.recording.events)
                results = methods.setdefault(job.model if job.compared else "", method).results
            results.drives[drive.name] = outcome.paces[pace]
    return runs, methods


def _with(args: argparse.Namespace, **changes: Any) -> argparse.Namespace:
    return argparse.Namespace(**vars(args) | changes)
