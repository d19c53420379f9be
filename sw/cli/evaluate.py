"""`segsnn eval`: score a model on labelled data."""

from __future__ import annotations

import argparse
import time
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from segsnn.golden.errors import InputError, Option
from segsnn.golden.text import printable
from segsnn.sw.cli import Subparsers, classify, device_options, gate_options, input_options
from segsnn.sw.cli.values import whole_number

if TYPE_CHECKING:
    from segsnn.golden.model import Model
    from segsnn.sw.scoring.evaluation import Drive

SPLITS = ("test", "val", "train")


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser("eval", help="mIoU, operations and speed on labelled data")
    add_dataset_options(
        parser,
        "images with labels, Cityscapes, KITTI, CamVid or DSEC; for a classifier, Test/CLASS/",
    )
    add_class_map_option(parser)
    parser.add_argument(
        "--noise",
        type=whole_number(0, 255),
        default=0,
        metavar="N",
        help="also measure how much of the mask changes under noise of up to N grey levels",
    )
    parser.add_argument(
        "--grey", action="store_true", help="score on grey frames, such as a DAVIS gives"
    )
    input_options.add_input_options(parser)
    gate_options.add_gate_options(parser)
    parser.set_defaults(run=run)


def add_dataset_options(parser: argparse.ArgumentParser, meaning: str) -> None:
    parser.add_argument("dataset", type=Path, metavar="DATASET", help=meaning)
    parser.add_argument(
        "--split", choices=SPLITS, help="default: the first of these that the data set has"
    )
    input_options.add_sequences_option(parser)


def add_class_map_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--class-map",
        type=Path,
        metavar="FILE",
        help="new names for classes, in lines such as `truck, bus -> car` and `* -> other`; "
        "default: classes match by name, or as between Cityscapes, CamVid and DSEC",
    )


def open_drives(
    args: argparse.Namespace, sequences: Sequence[str], model: Model
) -> tuple[str, list[Drive]]:
    """The split's name and its recordings. A bad mask is refused now, before a long simulation."""
    from segsnn.sw.datasets.layouts import open_dataset
    from segsnn.sw.event_input import reads_events
    from segsnn.sw.scoring.evaluation import Drive
    from segsnn.sw.scoring.event_drives import scorable

    dataset = open_dataset(args.dataset, args.split or "test", sequences, bit_depth=args.bit_depth)
    split = args.split or next(name for name in SPLITS if name in dataset.splits)
    if reads_events(model) and not dataset.split(split)[0].sequence:
        args = argparse.Namespace(**vars(args) | {"events": args.events or "simulate"})
    drives = []
    for source, group in groupby(dataset.split(split), lambda sample: sample.source):
        samples, recording = list(group), input_options.open_input(args, source, model)[0]
        skipped = set(recording.footage.names) - set(recording.names)
        chosen = {
            sample.image.stem: sample for sample in samples if sample.image.stem not in skipped
        }
        for sample in chosen.values():
            dataset.read_mask(sample)
        drives.append(Drive(dataset.sequence_name(samples[0]), recording, dataset, chosen))
    if not any(drive.samples for drive in drives):
        raise InputError(f"{Option('frames')} selects no labelled frame of {args.dataset}")
    scored = [sample for drive in drives for sample in drive.samples.values()]
    dataset.check_masks(scored, spares=dataset.split(split))
    return split, [scorable(drive, model.input) for drive in drives]


def run(args: argparse.Namespace) -> dict[str, Any]:
    from segsnn.sw.datasets.class_map import read_class_map
    from segsnn.sw.datasets.provenance import trained_on
    from segsnn.sw.event_input import reads_events
    from segsnn.sw.scoring.confusion import Confusion, percent
    from segsnn.sw.scoring.evaluation import combined, evaluate
    from segsnn.sw.scoring.operations import ENERGY_METHOD

    class_map = read_class_map(args.class_map)
    model = device_options.open_model(args)
    if classify.takes(model, args.dataset):
        return classify.evaluate(args, model)
    if args.noise and reads_events(model):
        raise InputError("--noise disturbs the frames, and cannot be measured on a model of events")
    split, drives = open_drives(args, args.sequences, model)
    if not any(drive.samples for drive in drives):
        raise InputError("a first frame has no events before it, and no later one has labels")
    if args.grey:
        drives = [drive._replace(recording=drive.recording.in_grey()) for drive in drives]
    gatings = [gate_options.choose_gating(args, drive.recording, model) for drive in drives]
    dataset = drives[0].dataset
    class_map.check_names(dataset.classes if dataset else (), model.classes)
    classes = Confusion(model.classes, dataset, class_map).classes  # refused now, if they differ
    with device_options.open_segmenter(args) as segmenter:
        segmenter.steady = args.steady
        start = time.perf_counter()
        parts = [
            evaluate(segmenter, *job, args.noise, class_map)
            for job in zip(drives, gatings, strict=True)
        ]
    whole = combined(parts)
    report = {
        "dataset": dataset and dataset.kind,
        "split": split,
        "device": args.device,
        "verified": args.verify,
        "pixels": args.pixels,
        "steady": args.steady,
        "grey": args.grey,
        "model_input": model.input.kind,
        "gate": " and ".join(sorted({str(gating.policy) for gating in gatings})),
        "events": next(filter(None, (drive.recording.events for drive in drives)), None),
        "trained_on": [drive.name for drive in drives if drive.name in trained_on(model)],
        "classes": {name: scored._asdict() for name, scored in classes.items()},
        **whole.figures(segmenter.clock_hz),
        "energy_method": ENERGY_METHOD,
        "sequences": {
            d.name: p.figures(segmenter.clock_hz) for d, p in zip(drives, parts, strict=True)
        },
        "seconds": round(time.perf_counter() - start, 3),
    }
    if report["events"] == "recorded" and (steps := whole.totals["frames"] - len(drives)):
        report["event_coverage"] = 1 - whole.totals["frames_unrecorded"] / steps
    if args.noise:
        change = percent(whole.totals["pixels_changed"], whole.totals["pixels"])
        report |= {"noise": args.noise, "mask_change": change}
    print(_describe(report))
    return report


def _describe(report: dict[str, Any]) -> str:
    scores = report["iou"] | {"mIoU": report["miou"], "pixel accuracy": report["pixel_accuracy"]}
    if len(report["sequences"]) > 1:
        scores |= {f"mIoU of {name}": part["miou"] for name, part in report["sequences"].items()}
    width, frames = max(map(len, scores)), report["frames"]
    events = f" on {report['events']} events" if report["events"] else ""
    lines = [
        f"{report['dataset']} {report['split']}: {report['frames_scored']} "
        f"{'grey ' * report['grey']}frames scored on {report['device']} in "
        f"{report['seconds']:.1f} s",
        *(
            f"{name:{width}} {'absent' if score is None else format(score, '6.2f')}"
            for name, score in scores.items()
        ),
        *_describe_classes(report["classes"]),
        f"gate {report['gate']}{events}: "
        f"{report['regions_segmented']} of {report['regions']} regions segmented, "
        f"{report['synaptic_ops_per_frame']:,.0f} synaptic operations a frame",
        f"by the paper's Eq. 4 and 5, {report['acc'] // frames:,} ACC and "
        f"{report['mac'] // frames:,} MAC a frame; {report['firing_rate']:.1f}% of neurons fire",
        f"an estimated {report['energy_mj_per_frame']:.3f} mJ a frame ({report['energy_method']})",
        f"{report['frames_per_second']:.1f} frames/s for host and device, without reading files; "
        f"the paper's Eq. 3 gives {report['eq3_throughput']:.1f}",
    ]
    if report["model_input"] == "events":
        lines.append("a drive's first frame has no events before it, and is not scored")
    if "event_coverage" in report:
        lines.append(f"the events cover {report['event_coverage']:.1%} of the frames")
    if "noise" in report:
        lines.append(
            f"noise of up to {report['noise']} grey levels changes "
            f"{report['mask_change']:.2f}% of the mask"
        )
    if cycles := report.get("cycles_per_frame"):
        lines.append(device_options.describe_speed(report["device"], report["clock_hz"], cycles))
    if report["trained_on"]:
        lines.append(f"NOT HELD OUT: the model was trained on {', '.join(report['trained_on'])}")
    return "\n  ".join(map(printable, lines))


def _describe_classes(classes: dict[str, dict[str, list[str]]]) -> list[str]:
    """Nothing where each class of the data set is the model's of the same name."""
    sides = [[", ".join(names) for names in scored.values()] for scored in classes.values()]
    mapped = [f"  {ours} = {theirs}" for ours, theirs in sides if ours.lower() != theirs.lower()]
    heading = f"scored on {len(classes)} classes that both can tell apart (data set's = model's):"
    return [heading, *mapped] if mapped else []
