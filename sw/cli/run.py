"""`segsnn run`: segment a recording."""

from __future__ import annotations

import argparse
import sys
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from segsnn.sw.cli import Subparsers, device_options, gate_options, input_options

if TYPE_CHECKING:
    from segsnn.sw.gating.options import Gating
    from segsnn.sw.output.run_folder import RunFolder
    from segsnn.sw.pipeline import Segmenter
    from segsnn.sw.readers.recording import Recording


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser("run", help="segment DSEC sequences, a video or images")
    parser.add_argument(
        "input",
        type=Path,
        metavar="INPUT",
        help="a DSEC sequence or a folder of them, a video, an AEDAT4 file, an image or a folder",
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
    input_options.add_input_options(parser)
    gate_options.add_gate_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> dict[str, Any]:
    recordings = input_options.open_input(args, args.input, fit=False)
    return segment(args, [(each, gate_options.choose_gating(args, each)) for each in recordings])


def segment(args: argparse.Namespace, jobs: list[tuple[Recording, Gating]]) -> dict[str, Any]:
    from segsnn.sw.output.lock import locked_folder
    from segsnn.sw.output.run_folder import Video, open_run_folder

    runs = []
    with ExitStack() as stack:
        if len(jobs) > 1:
            stack.enter_context(locked_folder(args.out))
        folders = []
        for recording, _ in jobs:
            path = args.out / recording.name if len(jobs) > 1 else args.out
            video = Video(recording, args.panels) if args.video or args.panels else None
            folders.append(stack.enter_context(open_run_folder(path, recording.names, video)))
        segmenter = stack.enter_context(device_options.open_segmenter(args))
        segmenter.steady = args.steady
        for (recording, gating), folder in zip(jobs, folders, strict=True):
            try:
                runs.append(_segment_one(args, segmenter, recording, gating, folder))
            except BaseException:
                if what_is_left := folder.abandon():
                    print(what_is_left, file=sys.stderr)
                raise
            print(_describe(runs[-1]))
    return {"runs": runs}


def _segment_one(
    args: argparse.Namespace,
    segmenter: Segmenter,
    recording: Recording,
    gating: Gating,
    folder: RunFolder,
) -> dict[str, Any]:
    from tqdm import tqdm

    from segsnn.sw.frames import UNRECORDED, fitted_size, size_of

    header: dict[str, Any] = {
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
    totals: Counter[str] = Counter()
    start = time.perf_counter()
    results = segmenter.run(recording, gating)
    interval = 0.1 if sys.stderr.isatty() else 10
    for frame, result in tqdm(
        results, recording.name, len(recording), unit="frame", mininterval=interval
    ):
        header["gate"]["regions"] = gating.grid(fitted_size(size_of(frame.pixels))[0])
        folder.add(frame, result, segmenter.model, header)
        if recording.events and folder.frames > 1:  # the first frame has no interval before it
            totals.update(frames_unrecorded=int(frame.events is UNRECORDED))
        totals.update(
            frames=1,
            regions=len(result.regions),
            regions_segmented=sum(region.segmented for region in result.regions),
            synaptic_ops=sum(result.synaptic_ops.values()),
            **({} if result.cycles is None else {"cycles": result.cycles}),
        )
    summary = {**totals, "seconds": round(time.perf_counter() - start, 3)}
    if "frames_unrecorded" in totals:
        summary["event_coverage"] = 1 - totals["frames_unrecorded"] / (totals["frames"] - 1)
    folder.finish(summary)
    return {"out": str(folder.folder), **header, **summary}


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
    if run.get("cycles"):
        lines.append(
            device_options.describe_speed(run["device"], run["clock_hz"], run["cycles"] / frames)
        )
    if run["verified"]:
        lines.append("every pixel, decision and counter equals the golden model's")
    return "\n  ".join([*lines, f"masks, overlay.png and run.json are in {run['out']}"])


def _describe_coverage(frames: int, unrecorded: int) -> str:
    covered = frames - unrecorded
    rest = "; the rest were segmented whole" if unrecorded else ""
    return (
        f"the events cover {covered} of the {frames} frames after the first "
        f"({100 * covered // frames}%){rest}"
    )
