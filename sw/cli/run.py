"""`segsnn run`: segment a recording or a stream."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from segsnn.sw.cli import Subparsers, device_options, gate_options, input_options
from segsnn.sw.cli.interrupts import Interrupts

if TYPE_CHECKING:
    from segsnn.sw.gating.options import Gating
    from segsnn.sw.output.run_folder import RunFolder
    from segsnn.sw.output.window import Window
    from segsnn.sw.pipeline import Segmenter
    from segsnn.sw.readers.recording import Recording
    from segsnn.sw.readers.stream import Stream


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "run", help="segment DSEC sequences, a video, images or a stream"
    )
    parser.add_argument(
        "input",
        metavar="INPUT",
        help="a DSEC sequence or a folder of them, a video, an AEDAT4 file, an image or a folder; "
        "or a stream: - for standard input, a named pipe, a URL or a camera",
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
        "--show", action="store_true", help="show the masks in a window as they come"
    )
    parser.add_argument(
        "--live",
        action=argparse.BooleanOptionalAction,
        help="whether a stream drops frames to keep up; default: if it comes as fast as it plays",
    )
    input_options.add_input_options(parser)
    gate_options.add_gate_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> dict[str, Any]:
    if stream := input_options.open_stream(args, args.input):
        return segment(args, [(stream, gate_options.choose_gating(args, stream))])
    recordings = input_options.open_input(args, Path(args.input), fit=False)
    return segment(args, [(each, gate_options.choose_gating(args, each)) for each in recordings])


def segment(
    args: argparse.Namespace, jobs: Sequence[tuple[Recording | Stream, Gating]]
) -> dict[str, Any]:
    from segsnn.sw.output.lock import locked_folder
    from segsnn.sw.output.run_folder import Video, open_run_folder
    from segsnn.sw.readers.stream import Stream

    runs = []
    with ExitStack() as stack:
        window = stack.enter_context(closing(_open_window())) if args.show else None
        if len(jobs) > 1:
            stack.enter_context(locked_folder(args.out))
        folders = []
        for recording, _ in jobs:
            path = args.out / recording.name if len(jobs) > 1 else args.out
            video = Video(recording, args.panels) if args.video or args.panels else None
            names = None if isinstance(recording, Stream) else recording.names
            folders.append(stack.enter_context(open_run_folder(path, names, video)))
        segmenter = stack.enter_context(device_options.open_segmenter(args))
        segmenter.steady = args.steady
        for (recording, gating), folder in zip(jobs, folders, strict=True):
            try:
                runs.append(_segment_one(args, segmenter, recording, gating, folder, window))
            except BaseException:
                if what_is_left := folder.abandon():
                    print(what_is_left, file=sys.stderr)
                raise
            print(_describe(runs[-1]))
    return {"runs": runs}


def _open_window() -> Window:
    from segsnn.sw.output.window import Window  # which brings matplotlib

    return Window()


def _segment_one(
    args: argparse.Namespace,
    segmenter: Segmenter,
    recording: Recording | Stream,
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
    length = None if isinstance(recording, Stream) else len(recording)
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
    args: argparse.Namespace, segmenter: Segmenter, recording: Recording | Stream, gating: Gating
) -> dict[str, Any]:
    return {
        "input": recording.name,
        "device": args.device,
        **({"clock_hz": segmenter.clock_hz} if segmenter.clock_hz else {}),
        **({"core": args.core} if args.device == "sim" else {}),
        "classes": segmenter.model.classes,
        "colours": segmenter.model.colours,
        "gate": asdict(gating),
        "steady": args.steady,
        "pixels": args.pixels,
        "events": recording.events,
        "verified": args.verify,
    }


def _describe(run: dict[str, Any]) -> str:
    frames = run["frames"]
    events = f" on {run['events']} events" if run["events"] else ""
    lines = [
        f"{run['input']}: {frames} frames on {run['device']} in {run['seconds']:.1f} s",
        f"gate {run['gate']['policy']}{events}: {run['regions_segmented']} regions segmented, "
        f"{run['regions'] - run['regions_segmented']} reused",
        f"{run['synaptic_ops'] // frames:,} synaptic operations a frame",
    ]
    if run["events"] == "recorded" and frames > 1:
        lines.insert(2, _describe_coverage(frames - 1, run["frames_unrecorded"]))
    if "live" in run:
        lines.insert(1, _describe_stream(run))
    if run.get("cycles"):
        lines.append(
            device_options.describe_speed(run["device"], run["clock_hz"], run["cycles"] / frames)
        )
    if run["verified"]:
        lines.append("every pixel, decision and counter equals the golden model's")
    return "\n  ".join([*lines, f"masks, overlay.png and run.json are in {run['out']}"])


def _describe_stream(run: dict[str, Any]) -> str:
    kind, dropped = "a live stream" if run["live"] else "a stream", run["frames_dropped"]
    ending = "; ended by an interrupt" if run["interrupted"] else ""
    ending += f"; it broke off: {run['failure']}" if "failure" in run else ""
    return f"{kind}: {dropped} of {run['frames'] + dropped} frames dropped{ending}"


def _describe_coverage(frames: int, unrecorded: int) -> str:
    covered = frames - unrecorded
    rest = "; the rest were segmented whole" if unrecorded else ""
    return (
        f"the events cover {covered} of the {frames} frames after the first "
        f"({100 * covered // frames}%){rest}"
    )
