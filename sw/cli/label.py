"""`segsnn label`: let a teacher label footage that has no labels."""

import argparse
from pathlib import Path
from typing import Any

from segsnn.sw.cli import Subparsers, input_options
from segsnn.sw.cli.evaluate import add_class_map_option
from segsnn.sw.cli.train import add_also_option


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "label",
        help="label footage with a large model, for `train --also`",
        description="Teach a pretrained backbone DATASET's classes, and let it label INPUT. "
        "Repeat the command to resume a run that was stopped.",
    )
    add = parser.add_argument
    add("dataset", type=Path, metavar="DATASET", help="a labelled data set, as for `train`")
    add("input", type=Path, metavar="INPUT", help="what `run` takes, or folders of it at any depth")
    add("--out", type=Path, required=True, metavar="DIR", help="a new folder for the data set")
    add_also_option(parser, "fit the teacher on this one too")
    add_class_map_option(parser)
    input_options.add_depth_option(add)
    input_options.add_frames_option(parser)
    add(
        "--backbone",
        default="facebook/dinov2-base",
        metavar="NAME",
        help="a DINOv2 on the Hugging Face Hub, or its folder; default: %(default)s",
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> dict[str, Any]:
    from segsnn.sw.datasets.class_map import read_class_map
    from segsnn.sw.datasets.layouts import open_dataset
    from segsnn.sw.teacher.labelling import label_footage
    from segsnn.sw.training.mix import sources_of

    depth = args.bit_depth
    datasets = [open_dataset(path, bit_depth=depth) for path in (args.dataset, *args.also)]
    class_map = read_class_map(args.class_map)
    class_map.check_names(*(each.classes for each in datasets))
    sources = sources_of(datasets, class_map)
    outcome = label_footage(
        sources, args.input, args.out, frames=args.frames, backbone=args.backbone, bit_depth=depth
    )
    print(
        f"{args.out}: {outcome.frames} frames, model-labelled by {args.backbone}"
        + (f" (resumed at {outcome.resumed_at})" if outcome.resumed_at else "")
        + ("" if outcome.val_miou is None else f", which scores {outcome.val_miou:.1f} mIoU on val")
    )
    return {"out": str(args.out), "backbone": args.backbone, **outcome._asdict()}
