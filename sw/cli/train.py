"""`segsnn train`: train a model, or fine-tune one."""

import argparse
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from segsnn.sw.cli import Subparsers
from segsnn.sw.cli.input_options import add_sequences_option
from segsnn.sw.cli.values import whole_number
from segsnn.sw.training.recipes import CHECKPOINT_EVERY, RECIPES, WORK_BUDGET

MAX_CHANNELS = 1024  # far past any core, but small enough to build and then refuse


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "train",
        help="train or fine-tune a model",
        description="Train a model. Repeat the command to resume a run that was stopped.",
    )
    add = parser.add_argument
    add("dataset", type=Path, metavar="DATASET", help="DSEC, CamVid, or images with masks")
    add("--out", type=Path, required=True, metavar="MODEL", help="a new file; logs go to MODEL.run")
    add("--from", type=Path, dest="start_from", metavar="MODEL", help="fine-tune this model")
    add_sequences_option(parser)
    add("--also", type=Path, metavar="DATASET", help="mix in a second one, such as `label` makes")

    add = parser.add_argument_group("network").add_argument
    add(
        "--widths",
        type=_widths,
        metavar="A,B,C,D,E",
        help="channels of the stem, the three stages and the head; default: 16,32,64,64,64",
    )
    add("--time-steps", type=whole_number(1, 4), metavar="T", help="1 to 4; default: 1")
    add(
        "--work-budget",
        type=whole_number(0),
        metavar="CYCLES",
        help=f"engine cycles for each time step at 640x440, or 0 for no limit; "
        f"default: {WORK_BUDGET}",
    )

    group = parser.add_argument_group("schedule", "Unless given, each comes from the recipe.")
    add, length = group.add_argument, group.add_mutually_exclusive_group()
    add("--recipe", choices=RECIPES, help="default: fine-tune with --from, else default")
    length.add_argument("--steps", type=whole_number(1), metavar="N")
    length.add_argument("--epochs", type=whole_number(1), metavar="N")
    add("--batch", type=whole_number(1, 1024), metavar="N", help="images for each process")
    add("--learning-rate", type=_rate, metavar="X")

    add = parser.add_argument_group("running").add_argument
    add("--seed", type=whole_number(0, 2**32), default=0, metavar="N", help="default: 0")
    add(
        "--checkpoint-every",
        type=whole_number(1),
        default=CHECKPOINT_EVERY,
        metavar="STEPS",
        help="default: %(default)s",
    )
    add("--workers", type=whole_number(0, 64), metavar="N", help="default: 4 with a GPU, else 0")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> dict[str, Any]:
    from segsnn.golden.architecture import Widths
    from segsnn.sw.training.trainer import Job, train

    recipe = RECIPES[args.recipe or ("fine-tune" if args.start_from else "default")]
    names = ("batch", "learning_rate", "work_budget")
    changes = {name: getattr(args, name) for name in names if getattr(args, name) is not None}
    if args.steps or args.epochs:
        changes |= {"steps": args.steps, "epochs": args.epochs}
    job = Job(
        dataset=args.dataset,
        out=args.out,
        recipe=replace(recipe, **changes),
        sequences=args.sequences,
        also=args.also,
        start_from=args.start_from,
        widths=args.widths and Widths(*args.widths),
        time_steps=args.time_steps,
        seed=args.seed,
        checkpoint_every=args.checkpoint_every,
        workers=args.workers,
    )
    if (outcome := train(job)) is None:
        return {}
    model, steps, resumed_at, miou = outcome
    weights = sum(layer.weight.size for layer in model.layers)
    print(
        f"{args.out}: {weights:,} weights, {len(model.classes)} classes, {steps:,} steps "
        f"on {model.provenance['dataset']}"
        + (f" (resumed at {resumed_at:,})" if resumed_at else "")
        + ("" if miou is None else f", val mIoU {miou:.1f}")
    )
    return {
        "model": str(args.out),
        "classes": model.classes,
        "weights": weights,
        "steps": steps,
        "resumed_at": resumed_at,
        "val_miou": miou,
    }


def _widths(text: str) -> tuple[int, ...]:
    widths = tuple(whole_number(1, MAX_CHANNELS)(part.strip()) for part in text.split(","))
    if len(widths) != 5:
        raise argparse.ArgumentTypeError(f"{text!r} is not five numbers joined by commas")
    return widths


def _rate(text: str) -> float:
    try:
        rate = float(text)
    except ValueError:
        rate = math.nan
    if not 0 < rate <= 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0 and at most 1")
    return rate
