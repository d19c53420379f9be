"""`segsnn eval`: score a model on labelled data."""

import argparse
import time
from itertools import groupby
from pathlib import Path
from typing import Any

from segsnn.golden.errors import InputError
from segsnn.sw.cli import Subparsers, options
from segsnn.sw.cli.train import whole_number

SPLITS = ("test", "val", "train")


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser("eval", help="mIoU, operations and speed on labelled data")
    add = parser.add_argument
    add("dataset", type=Path, metavar="DATASET", help="DSEC, CamVid, or images with masks")
    add("--split", choices=SPLITS, help="default: the first of these that the data set has")
    add(
        "--noise",
        type=whole_number(0, 255),
        default=0,
        metavar="N",
        help="also measure how much of the mask changes under noise of up to N grey levels",
    )
    options.add_run_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> dict[str, Any]:
    from segsnn.golden.model_file import load_model
    from segsnn.sw.evaluation import Confusion, Evaluation
    from segsnn.sw.pipeline import SHIPPED_MODEL
    from segsnn.sw.training.datasets import open_dataset

    dataset = open_dataset(args.dataset)
    split = args.split or next(name for name in SPLITS if name in dataset.splits)
    jobs = []
    for source, samples in groupby(dataset.split(split), lambda sample: sample.source):
        recording = options.open_input(args, source)[0]
        names = set(recording.names)
        chosen = [sample for sample in samples if sample.image.stem in names]
        jobs.append((recording, options.choose_gating(args, recording), chosen))
    if not any(chosen for *_, chosen in jobs):
        raise InputError(f"--frames selects no labelled frame of {args.dataset}")
    confusion = Confusion(load_model(args.model or SHIPPED_MODEL), dataset)
    for *_, chosen in jobs:
        for sample in chosen:
            dataset.read_mask(sample)  # a bad one is refused before a long simulation

    with options.open_segmenter(args) as segmenter:
        evaluation = Evaluation(confusion, args.noise)
        start = time.perf_counter()
        for recording, gating, chosen in jobs:
            evaluation.add(segmenter, recording, gating, dataset, chosen)
    totals = evaluation.totals
    frames = totals["frames"]
    report = {
        "dataset": dataset.kind,
        "split": split,
        "device": args.device,
        "verified": args.verify,
        "miou": confusion.miou,
        "iou": confusion.iou,
        "pixel_accuracy": confusion.pixel_accuracy,
        **{key: totals[key] for key in ("frames", "frames_scored", "regions", "regions_segmented")},
        "synaptic_ops_per_frame": totals["synaptic_ops"] / frames,
        "spikes_per_frame": {name: count / frames for name, count in evaluation.spikes.items()},
        "seconds": round(time.perf_counter() - start, 3),
    }
    if args.noise:
        report |= {"noise": args.noise, "mask_change": evaluation.mask_change}
    if segmenter.clock_hz:
        report |= {"clock_hz": segmenter.clock_hz, "cycles_per_frame": totals["cycles"] / frames}
    print(_describe(report))
    return report


def _describe(report: dict[str, Any]) -> str:
    scores = report["iou"] | {"mIoU": report["miou"], "pixel accuracy": report["pixel_accuracy"]}
    width = max(map(len, scores))
    lines = [
        f"{report['dataset']} {report['split']}: {report['frames_scored']} frames scored on "
        f"{report['device']} in {report['seconds']:.1f} s",
        *(
            f"{name:{width}} {'absent' if score is None else format(score, '6.2f')}"
            for name, score in scores.items()
        ),
        f"{report['regions_segmented']} of {report['regions']} regions segmented, "
        f"{report['synaptic_ops_per_frame']:,.0f} synaptic operations a frame",
    ]
    if "noise" in report:
        lines.append(
            f"noise of up to {report['noise']} grey levels changes "
            f"{report['mask_change']:.2f}% of the mask"
        )
    if cycles := report.get("cycles_per_frame"):
        lines.append(options.describe_speed(report["device"], report["clock_hz"], cycles))
    return "\n  ".join(lines)
