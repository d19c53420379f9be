"""`segsnn run`: segment a recording or a stream."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from segsnn.golden.errors import InputError
from segsnn.golden.text import counted
from segsnn.sw.cli import Subparsers, classify, device_options, gate_options, input_options
from segsnn.sw.cli.interrupts import Interrupts
from segsnn.sw.models import DEFAULT_MODEL, EVENT_MODEL
from segsnn.sw.readers.options import DEFAULT_WINDOW

if TYPE_CHECKING:
    from segsnn.sw.cli.input_options import Input
    from segsnn.sw.gating.options import Gating
    from segsnn.sw.output.run_folder import RunFolder
    from segsnn.sw.output.window import Window
    from segsnn.sw.pipeline import Segmenter


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "run", help="segment DSEC sequences, a video, images, events or a stream"
    )
    parser.add_argument(
        "input",
        metavar="INPUT",
        help="a DSEC sequence or a folder of them, a video, an event file, an image or a folder; "
        "or a stream: - for standard input, a named pipe, a URL or a camera. "
        "For a model that classifies, a recording of events or a folder of them",
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="new, empty or an earlier run's"
    )
    parser.add_argument(
        "--video", action="store_true", help="also write video.mp4: the input under its mask"
    )
    parser.add_argument(
        "--panels",
        action="store_true",
        help="write video.mp4 as the gate's three panels: frame, events, mask and regions",
    )
    parser.add_argument(
        "--confidence",
        action="store_true",
        help="also write confidence/NAME.png: how likely each pixel is right, from 0 to 255",
    )
    parser.add_argument(
        "--show", action="store_true", help="show the masks in a window as they come"
    )
    parser.add_argument(
        "--live",
        action=argparse.BooleanOptionalAction,
        help="whether a stream drops frames to keep up; default: if it comes as fast as it plays",
    )
    parser.add_argument(
        "--window",
        metavar="TIME|N",
        help="for each mask of events without frames: a time such as 20ms, or a number of events; "
        f"default: {DEFAULT_WINDOW}",
    )
    input_options.add_input_options(parser, f"{DEFAULT_MODEL}, or {EVENT_MODEL} without frames")
    gate_options.add_gate_options(parser)
    parser.set_defaults(run=run, model=None)


def run(args: argparse.Namespace) -> dict[str, Any]:
    from segsnn.sw.confidence import calibration_of
    from segsnn.sw.readers.event_files import is_event_file
    from segsnn.sw.readers.event_recording import holds_events_alone
    from segsnn.sw.readers.sources import find_source

    source, path = find_source(args.input), Path(args.input)
    if args.live and not source:
        raise InputError(f"--live needs a stream, and {args.input} is none")
    if args.window is not None and (source or (path.exists() and not is_event_file(path))):
        name = source.name if source else path
        raise InputError(f"--window cuts a file of events, but {name} gives a mask for each frame")
    in_windows = args.window is not None or holds_events_alone(path)
    args.model = args.model or (EVENT_MODEL if in_windows else DEFAULT_MODEL)
    model = device_options.open_model(args)
    if classify.takes(model, path):
        return classify.run(args, model)
    if args.confidence:
        calibration_of(model)
    inputs: Sequence[Input]
    if source:
        inputs = [input_options.open_stream(args, source, model)]
    elif in_windows:
        inputs = [input_options.open_windows(args, path, model)]
    else:
        inputs = input_options.open_input(args, path, model, fit=False)
    jobs = [(each, gate_options.choose_gating(args, each, model)) for each in inputs]
    return segment(args, jobs, Path("/dev/stdin") if args.input == "-" else path)


def segment(
    args: argparse.Namespace, jobs: Sequence[tuple[Input, Gating]], footage: Path | None = None
) -> dict[str, Any]:
    from segsnn.sw.output.lock import locked_folder
    from segsnn.sw.output.run_folder import Video, open_run_folder
    from segsnn.sw.readers.recording import Recording

    runs = []
    with ExitStack() as stack:
        window = stack.enter_context(closing(_open_window())) if args.show else None
        if len(jobs) > 1:
            stack.enter_context(locked_folder(args.out))
        folders = []
        for recording, _ in jobs:
            path = args.out / recording.name if len(jobs) > 1 else args.out
            video = Video(recording, args.panels) if args.video or args.panels else None
            names = recording.names if isinstance(recording, Recording) else None
            opening = open_run_folder(path, names, video, args.confidence, footage)
            folders.append(stack.enter_context(opening))
        segmenter = stack.enter_context(device_options.open_segmenter(args))
        segmenter.steady, segmenter.confidence = args.steady, args.confidence
        for (recording, gating), folder in zip(jobs, folders, strict=True):
            try:
                runs.append(_segment_one(args, segmenter, recording, gating, folder, window))
            except BaseException:
                if what_is_left := folder.abandon():
                    print(what_is_left, file=sys.stderr)
                raise
            print(_describe(runs[-1], video=args.video or args.panels))
    return {"runs": runs}


def _open_window() -> Window:
    from segsnn.sw.output.window import Window  # which brings matplotlib

    return Window()


def _segment_one(
    args: argparse.Namespace,
    segmenter: Segmenter,
    recording: Input,
    gating: Gating,
    folder: RunFolder,
    window: Window | None,
) -> dict[str, Any]:
    from tqdm import tqdm

    from segsnn.sw.frames import fitted_size, size_of
    from segsnn.sw.output.run_summary import RunSummary
    from segsnn.sw.readers.stream import Stream

    header = _header(args, segmenter, recording, gating)
    totals, interrupts = RunSummary(recording), Interrupts()
    results = segmenter.run(recording, gating)
    length = None if isinstance(recording, Stream) else len(recording.indices)
    with ExitStack() as stack:
        if isinstance(recording, Stream):
            stack.enter_context(interrupts.caught())
            results = interrupts.until_heard(results)
        interval = 0.1 if sys.stderr.isatty() else 10
        for frame, result in tqdm(
            results, recording.name, length, unit="frame", mininterval=interval
        ):
            header["gate"]["regions"] = gating.grid(fitted_size(size_of(frame.pixels))[0])
            folder.add(frame, result, segmenter.model, header)
            totals.add(frame, result)
            if window:
                window.show(frame, result)
        if not folder.frames:
            raise KeyboardInterrupt  # nothing else ends a run so soon without an error
        summary = totals.figures(interrupted=interrupts.heard)
        folder.finish(summary)
    return {"out": str(folder.folder), **header, **summary}


def _header(
    args: argparse.Namespace, segmenter: Segmenter, recording: Input, gating: Gating
) -> dict[str, Any]:
    from segsnn.sw.readers.event_recording import EventRecording

    return {
        "input": recording.name,
        "device": args.device,
        **({"clock_hz": segmenter.clock_hz} if segmenter.clock_hz else {}),
        **({"core": args.core} if args.device == "sim" else {}),
        "classes": segmenter.model.classes,
        "colours": segmenter.model.colours,
        "gate": asdict(gating),
        "steady": args.steady,
        "confidence": args.confidence,
        "pixels": args.pixels,
        "model_input": segmenter.model.input.kind,
        "events": recording.events,
        **(recording.settings if isinstance(recording, EventRecording) else {}),
        "verified": args.verify,
    }


def _describe(run: dict[str, Any], *, video: bool) -> str:
    frames, segmented = run["frames"], run["regions_segmented"]
    made = counted(frames, "window" if "window" in run else "frame")
    events = f" on {run['events']} events" if run["events"] else ""
    lines = [
        f"{run['input']}: {made} on {run['device']} in {run['seconds']:.1f} s",
        f"gate {run['gate']['policy']}{events}: {counted(segmented, 'region')} segmented, "
        f"{run['regions'] - segmented:,} reused",
        f"{run['synaptic_ops'] // frames:,} synaptic operations a frame",
    ]
    if "window" in run:
        lines.insert(1, _describe_windows(run))
    elif run["events"] == "recorded" and frames > 1:
        lines.insert(2, _describe_coverage(frames - 1, run["frames_unrecorded"]))
    if "live" in run:
        lines.insert(1, _describe_stream(run))
    if run.get("cycles"):
        lines.append(
            device_options.describe_speed(run["device"], run["clock_hz"], run["cycles"] / frames)
        )
    if run["verified"]:
        lines.append("every pixel, decision and counter equals the golden model's")
    files = "masks" + ", confidence" * run["confidence"] + ", video.mp4" * video
    return "\n  ".join([*lines, f"{files}, overlay.png and run.json are in {run['out']}"])


def _describe_stream(run: dict[str, Any]) -> str:
    kind, dropped = "a live stream" if run["live"] else "a stream", run["frames_dropped"]
    ending = "; ended by an interrupt" if run["interrupted"] else ""
    ending += f"; it broke off: {run['failure']}" if "failure" in run else ""
    return f"{kind}: {dropped} of {run['frames'] + dropped} frames dropped{ending}"


def _describe_windows(run: dict[str, Any]) -> str:
    (width, height), silent = run["sensor_size"], run["windows_left_out"]
    return (
        f"windows of {run['window']}: {run['events_read']:,} events in "
        f"{run['seconds_of_events']:g} s from a {width}x{height} sensor"
        + (f"; {silent:,} windows of silence have no mask" if silent else "")
    )


def _describe_coverage(frames: int, unrecorded: int) -> str:
    covered = frames - unrecorded
    rest = "; the rest were segmented whole" if unrecorded else ""
    return (
        f"the events cover {covered} of the {frames} frames after the first "
        f"({100 * covered // frames}%){rest}"
    )
