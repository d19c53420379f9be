"""`segsnn inspect`: a model's layers, its memory, and its work on an input."""

import argparse
from pathlib import Path
from typing import Any

from segsnn.golden.errors import InputError
from segsnn.golden.text import printable
from segsnn.hw.limits import MAX_WIDTH
from segsnn.sw.cli import Subparsers, device_options, input_options, values
from segsnn.sw.cli.tables import table

FRAMES = 4


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser("inspect", help="a model's layers, memory, fit and work")
    add = parser.add_argument
    add("file", type=Path, nargs="?", metavar="MODEL", help="default: the shipped model")
    add("--input", type=Path, help="as for `run`: also count each layer's spikes and cycles")
    add(
        "--frames",
        type=values.frame_slice,
        default=slice(FRAMES),
        metavar="A:B",
        help=f"a Python slice; default: the first {FRAMES}",
    )
    input_options.add_size_option(add)
    device_options.add_device_options(parser)
    parser.set_defaults(run=run, verify=False, pixels="rgb")


def run(args: argparse.Namespace) -> dict[str, Any]:
    from segsnn.boards.catalog import BOARDS
    from segsnn.golden.model_file import load_model
    from segsnn.sw.inspection import describe, measure
    from segsnn.sw.pipeline import SHIPPED_MODEL
    from segsnn.sw.readers.recording import open_recordings

    if args.waveform and not args.input:
        raise InputError("--waveform records a run, and so needs --input")
    args.model = args.file or args.model or SHIPPED_MODEL
    report = describe(load_model(args.model))
    memory, refusal = report["memory"], report.pop("refusal")
    # Every board is built with the default limits.
    report["boards"] = {
        name: {"fits": not refusal, "reason": refusal, "clock_hz": board.clock_hz}
        for name, board in BOARDS.items()
    }
    if args.input:
        recordings = open_recordings(args.input, frames=args.frames, size=args.size, events=None)
        images = (frame.pixels for recording in recordings for frame in recording)
        args.device = args.device if memory else "golden"
        with device_options.open_segmenter(args) as segmenter:
            work = measure(segmenter, images, memory["widest_region"] if memory else MAX_WIDTH)
        report["work"] = {"device": args.device, **work}
    print("\n".join(map(printable, _describe(args.model.name, report))))
    return report


def _describe(name: str, report: dict[str, Any]) -> list[str]:
    lines = [
        f"{name}: {len(report['layers'])} layers, {report['weights']:,} weights, "
        f"T = {report['time_steps']}",
        f"classes: {', '.join(report['classes'])}",
        *(f"{key}: {value}" for key, value in report["provenance"].items()),
        "",
        *table(
            ("layer", "channels", "kernel", "stride", "dilation", "size", "weights", "reads"),
            [
                (
                    layer["name"],
                    layer["channels"],
                    "{0}x{0}".format(layer["kernel"]),
                    layer["stride"],
                    layer["dilation"],
                    f"1/{layer['scale']}",
                    layer["weights"],
                    " + ".join(layer["sources"]) or "pixels",
                )
                for layer in report["layers"]
            ],
        ),
        "",
    ]
    if memory := report["memory"]:
        parts = ("weight_words", "ring_lines", "tasks")
        rows = [(part.replace("_", " "), *memory[part].values()) for part in parts]
        lines += table(("memory", "used", "of"), rows)
    for board, fit in report["boards"].items():
        lines.append(
            f"{board}: fits, in regions up to {memory['widest_region']} pixels wide"
            if fit["fits"]
            else f"{board}: does not fit: {fit['reason']}"
        )
    return lines + (_describe_work(report["work"]) if "work" in report else [])


def _describe_work(work: dict[str, Any]) -> list[str]:
    rows = [
        (
            name,
            round(layer["spikes"]),
            "" if layer["firing_rate"] is None else f"{layer['firing_rate']:.1%}",
            round(layer["synaptic_ops"]),
            round(layer["engine_cycles"]),
        )
        for name, layer in work["layers"].items()
    ]
    lines = [
        "",
        f"the mean of {work['frames']} frames on {work['device']}, gate off",
        *table(("layer", "spikes", "rate", "synaptic ops", "engine cycles"), rows),
    ]
    if work["cycles"]:
        lines.append(
            device_options.describe_speed(work["device"], work["clock_hz"], work["cycles"])
        )
    return lines
