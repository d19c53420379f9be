"""`segsnn inspect`: a model's layers, its memory, and its work on an input."""

from __future__ import annotations

import argparse
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from segsnn.golden.errors import InputError
from segsnn.golden.text import counted, printable
from segsnn.hw.limits import CORES, MAX_WIDTH
from segsnn.sw import models
from segsnn.sw.cli import Subparsers, device_options, input_options, values
from segsnn.sw.cli.tables import table

if TYPE_CHECKING:
    from segsnn.golden.model import Model
    from segsnn.sw.frames import Frame

FRAMES = 4


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser("inspect", help="a model's layers, memory, fit and work")
    add = parser.add_argument
    add("name", nargs="?", metavar="MODEL", help="as for --model")
    add("--input", type=Path, help="as for `run`: also count each layer's spikes and cycles")
    add(
        "--frames",
        type=values.frame_slice,
        default=slice(FRAMES),
        metavar="A:B",
        help=f"a Python slice; default: the first {FRAMES}",
    )
    input_options.add_size_option(add)
    input_options.add_depth_option(add)
    device_options.add_device_options(parser)
    parser.set_defaults(run=run, verify=False, pixels="rgb")


def run(args: argparse.Namespace) -> dict[str, Any]:
    from segsnn.boards.catalog import BOARDS
    from segsnn.sw.inspection import describe, fit

    if args.waveform and not args.input:
        raise InputError("--waveform records a run, and so needs --input")
    args.model = args.name or args.model
    model, limits = device_options.open_model(args), CORES[args.core]
    report = describe(model, limits)
    del report["refusal"]
    memory = report["memory"]
    report["core"] = args.core
    report["cores"] = {name: fit(model, core) for name, core in CORES.items()}
    core_names = {core: name for name, core in CORES.items()}
    report["boards"] = {}
    for name, board in BOARDS.items():
        core = core_names[board.core]
        report["boards"][name] = {**report["cores"][core], "core": core, "clock_hz": board.clock_hz}
    if args.input:
        args.device = args.device if memory else "golden"
        if model.classifies:
            work = _work_on_recordings(args, model)
        else:
            work = _work_on_frames(args, model, memory["widest_region"] if memory else MAX_WIDTH)
        report["work"] = {"device": args.device, **work}
    print("\n".join(map(printable, _describe(models.model_path(args.model).name, model, report))))
    return report


def _work_on_frames(args: argparse.Namespace, model: Model, widest: int) -> dict[str, Any]:
    from segsnn.sw.event_input import frame_input
    from segsnn.sw.inspection import measure

    images = (frame_input(model, frame) for each in _open_input(args, model) for frame in each)
    with device_options.open_segmenter(args) as segmenter:
        return measure(segmenter, images, widest, CORES[args.core])


def _open_input(args: argparse.Namespace, model: Model) -> Sequence[Iterable[Frame]]:
    from segsnn.sw.event_input import check_needs_no_frames, reads_events
    from segsnn.sw.readers.event_recording import holds_events_alone, open_events
    from segsnn.sw.readers.recording import open_recordings

    if holds_events_alone(args.input):
        check_needs_no_frames(model.input, args.input)
        return [open_events(args.input, frames=args.frames, size=args.size)]
    opened = partial(
        open_recordings,
        args.input,
        frames=args.frames,
        size=args.size,
        bit_depth=args.bit_depth,
        fit=True,
    )
    recordings = opened(events="own" if reads_events(model) else None)
    if reads_events(model) and not all(recording.events for recording in recordings):
        return opened(events="simulate")
    return recordings


def _work_on_recordings(args: argparse.Namespace, model: Model) -> dict[str, Any]:
    from segsnn.sw.classifying.classifier import Classifier
    from segsnn.sw.classifying.recordings import find_recordings
    from segsnn.sw.inspection import measure_classifier

    if args.size or args.bit_depth:
        raise InputError("--size and --bit-depth are for frames, and this model reads recordings")
    device_options.check_waveform(args)
    files = find_recordings(args.input)[args.frames]
    if args.device == "golden":
        return measure_classifier(Classifier(model=model), files)
    with closing(device_options.connect_pipe(args)) as pipe:
        return measure_classifier(Classifier(pipe, model=model), files)


def _describe(name: str, model: Model, report: dict[str, Any]) -> list[str]:
    from segsnn.golden.model import LAYER_HEADINGS, LAYER_OPTIONS

    lines = [
        f"{name}: {model.summary}",
        f"input: {', '.join([model.input.kind, *_settings(asdict(model.input))])}",
        f"classes: {', '.join(model.classes)}",
        *(f"{key}: {value}" for key, value in model.provenance.items()),
        "",
        *table(LAYER_HEADINGS, model.layer_rows()),
        *(
            f"{layer.name}: {', '.join(_settings({key: getattr(layer, key) for key in changed}))}"
            for layer in model.layers
            if (changed := layer.changed(*LAYER_OPTIONS))
        ),
        "",
    ]
    if memory := report["memory"]:
        parts = ("weight_words", "ring_lines", "tasks")
        rows = [(part.replace("_", " "), *memory[part].values()) for part in parts]
        lines += table((f"memory of {report['core']}", "used", "of"), rows)
        lines.append("")
    for core, fit in report["cores"].items():
        boards = [name for name, board in report["boards"].items() if board["core"] == core]
        where = f"{core} ({', '.join(boards)})" if boards else core
        if not fit["fits"]:
            lines.append(f"{where}: does not fit: {fit['reason']}")
        elif model.classifies:
            lines.append(f"{where}: fits")
        else:
            lines.append(f"{where}: fits, in regions up to {fit['widest_region']} pixels wide")
    return lines + (_describe_work(report["work"]) if "work" in report else [])


def _settings(values_by_name: dict[str, Any]) -> list[str]:
    return [f"{name} {value}" for name, value in values_by_name.items()]


def _describe_work(work: dict[str, Any]) -> list[str]:
    rows = [
        (
            name,
            round(layer["spikes"]),
            "" if layer["firing_rate"] is None else f"{layer['firing_rate']:.1%}",
            round(layer["synaptic_ops"]),
            *([round(layer["engine_cycles"])] if "frames" in work else []),
        )
        for name, layer in work["layers"].items()
    ]
    headings = "layer", "spikes", "rate", "synaptic ops"
    if "recordings" in work:
        title = f"the mean of {work['recordings']} recordings on {work['device']}"
        speed = [f"{work['cycles']:,.0f} cycles a recording"] if work["cycles"] else []
        return ["", title, *table(headings, rows), *speed]
    lines = [
        "",
        f"the mean of {counted(work['frames'], 'frame')} on {work['device']}, gate off",
        *table((*headings, "engine cycles"), rows),
    ]
    if work["cycles"]:
        lines.append(
            device_options.describe_speed(work["device"], work["clock_hz"], work["cycles"])
        )
    return lines
