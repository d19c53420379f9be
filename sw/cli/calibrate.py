"""`segsnn calibrate`: fit the probabilities that `--confidence` gives."""

import argparse
import os
from pathlib import Path
from typing import Any

from segsnn.golden.errors import InputError
from segsnn.golden.text import printable
from segsnn.sw.cli import Subparsers, input_options
from segsnn.sw.cli.evaluate import add_class_map_option, open_drives
from segsnn.sw.models import open_model

# The options of `eval` that say how to read a data set, as they must be here.
_READING = {"gate": "off", "size": None, "events": None, "times": None, "sensor_size": None}
_READING |= {"time_unit": None, "frame_time_unit": None, "encoding": None}


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser("calibrate", help="fit a model's confidence on labelled data")
    add = parser.add_argument
    add("dataset", type=Path, metavar="DATASET", help="any that `eval` takes")
    add("--model", required=True, metavar="NAME|FILE", help="a shipped model or a file")
    add("--out", type=Path, required=True, metavar="FILE", help="a new file, or the model's own")
    add("--split", choices=("val", "test"), default="val", help="default: %(default)s")
    input_options.add_sequences_option(parser)
    input_options.add_frames_option(parser)
    input_options.add_depth_option(add)
    add_class_map_option(parser)
    parser.set_defaults(run=run, **_READING)


def run(args: argparse.Namespace) -> dict[str, Any]:
    from tqdm import tqdm

    from segsnn.golden.model_file import save_model
    from segsnn.sw.datasets.class_map import read_class_map
    from segsnn.sw.datasets.provenance import trained_on
    from segsnn.sw.event_input import network_input
    from segsnn.sw.scoring.calibration import calibrate

    model, class_map = open_model(args.model), read_class_map(args.class_map)
    if model.classifies:
        raise InputError(f"--model: {args.model} is a classifier, and gives no masks")
    if os.path.lexists(args.out) and args.out.resolve() != Path(args.model).resolve():
        raise InputError(f"--out: {args.out} exists: name a new file, or the model's own")
    split, drives = open_drives(args, args.sequences, model)
    if seen := [drive.name for drive in drives if drive.name in trained_on(model)]:
        raise InputError(
            f"the model was trained on {printable(seen[0])}, and is too sure of it: "
            "calibrate on frames that were held out"
        )
    dataset = drives[0].dataset
    assert dataset
    class_map.check_names(dataset.classes, model.classes)
    examples = (
        (network_input(model.input, frame.pixels, frame.events), labels)
        for drive in drives
        for frame in tqdm(drive.recording, drive.name, disable=None)
        if (labels := drive.labels(frame)) is not None
    )
    fitted, frames, error = calibrate(model, dataset, examples, class_map)
    args.out.parent.mkdir(parents=True, exist_ok=True)
    save_model(fitted, args.out)
    print(printable(f"{args.out}: calibrated on {frames} frames of {dataset.kind} {split}"))
    if error is not None:
        print(f"  expected calibration error {error:.2f}%, each half judged by the other's fit")
    return {
        "out": str(args.out),
        "frames": frames,
        "logits_per_score": fitted.logits_per_score,
        "calibration_error": error,
    }
