"""`segsnn label`: let a teacher label footage that has no labels."""

import argparse
from pathlib import Path
from typing import Any

from segsnn.golden.errors import InputError
from segsnn.sw.cli import Subparsers, input_options


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "label",
        help="label footage with a large model, for `train --also`",
        description="Teach a pretrained backbone DATASET's classes, and let it label INPUT.",
    )
    add = parser.add_argument
    add("dataset", type=Path, metavar="DATASET", help="DSEC, CamVid, or images with masks")
    add("input", type=Path, metavar="INPUT", help="what `run` takes")
    add("--out", type=Path, required=True, metavar="DIR", help="a new folder for the data set")
    input_options.add_frames_option(parser)
    add(
        "--backbone",
        default="facebook/dinov2-small",
        metavar="NAME",
        help="a DINOv2 on the Hugging Face Hub, or its folder; default: %(default)s",
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> dict[str, Any]:
    from tqdm import tqdm

    from segsnn.sw.datasets.layouts import open_dataset, write_folder
    from segsnn.sw.readers.recording import open_recordings
    from segsnn.sw.training.teacher import Teacher

    if args.out.exists() and any(args.out.iterdir()):
        raise InputError(f"--out: {args.out} is not empty: choose a new folder")
    dataset = open_dataset(args.dataset)
    recordings = open_recordings(args.input, frames=args.frames, events=None)
    teacher = Teacher(args.backbone, dataset)
    labelled = (
        (f"{recording.name}_{frame.name}", frame.pixels, teacher.label(frame.pixels))
        for recording in recordings
        for frame in recording
    )
    frames = sum(map(len, recordings))
    write_folder(args.out, dataset, tqdm(labelled, "teacher: labelling", frames, disable=None))
    print(f"{args.out}: {frames} frames, model-labelled by {args.backbone}")
    return {"out": str(args.out), "frames": frames, "backbone": args.backbone}
