"""`segsnn train`: train a model, or fine-tune one."""

import argparse
from pathlib import Path
from typing import Any

from segsnn.sw.cli import Subparsers
from segsnn.sw.cli.evaluate import add_class_map_option
from segsnn.sw.cli.input_options import add_depth_option, add_sequences_option
from segsnn.sw.cli.values import numbers, whole_number
from segsnn.sw.models import SHIPPED
from segsnn.sw.training.recipes import (
    CACHE_MB,
    CHECKPOINT_EVERY,
    CORE_DEFAULTS,
    INPUTS_TRAINED,
    MAX_CHANNELS,
    NETWORK_WIDTHS,
    RECIPES,
)

RECIPE_OPTIONS = ("core", "network", "widths", "work_budget", "shares", "batch", "learning_rate")


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "train",
        help="train or fine-tune a model",
        description="Train a model. Repeat the command to resume a run that was stopped.",
    )
    add = parser.add_argument
    add("dataset", type=Path, metavar="DATASET", help="a labelled data set, which sets the classes")
    add("--out", type=Path, required=True, metavar="MODEL", help="a new file; logs go to MODEL.run")
    add(
        "--from",
        dest="start_from",
        metavar="MODEL",
        help=f"fine-tune this model: a file, or one of {', '.join(SHIPPED)}",
    )
    add_sequences_option(parser)
    add_also_option(parser, "mix in this one too, such as `label` makes")
    add(
        "--shares",
        type=_shares,
        metavar="A,B,...",
        help="how often each data set is drawn, DATASET first; default: the roots of their sizes",
    )
    add_class_map_option(parser)
    add_depth_option(add)

    add = parser.add_argument_group("network", "Unless given, each suits the core.").add_argument
    add("--core", choices=CORE_DEFAULTS, help="default: full, or that of --from")
    add(
        "--input",
        choices=INPUTS_TRAINED,
        help="default: frames, or that of --from. Events are DSEC's own, and else simulated",
    )
    add("--network", choices=NETWORK_WIDTHS)
    add(
        "--widths",
        type=_widths,
        metavar="A,B,C,D,E",
        help="channels of the stem, the three stages and the head",
    )
    add("--layers", type=Path, metavar="FILE", help="a graph of your own, in place of those two")
    add("--time-steps", type=whole_number(1, 4), metavar="T", help="1 to 4; default: 1")
    add(
        "--work-budget",
        type=whole_number(0),
        metavar="CYCLES",
        help="engine cycles for each time step at 640x440, or 0 for no limit",
    )

    group = parser.add_argument_group("schedule", "Unless given, each comes from the recipe.")
    add, length = group.add_argument, group.add_mutually_exclusive_group()
    add(
        "--recipe",
        choices=RECIPES,
        help="default: fine-tune with --from and its input, else default",
    )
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
    add(
        "--cache",
        type=whole_number(0),
        default=CACHE_MB,
        metavar="MB",
        help="decoded frames that each process keeps; default: %(default)s",
    )
    parser.set_defaults(run=run)


def add_also_option(parser: argparse.ArgumentParser, purpose: str) -> None:
    parser.add_argument(
        "--also",
        type=Path,
        action="append",
        default=[],
        metavar="DATASET",
        help=f"{purpose}; may be repeated",
    )


def run(args: argparse.Namespace) -> dict[str, Any]:
    from segsnn.sw.training.job import Job
    from segsnn.sw.training.trainer import train

    given = {name: getattr(args, name) for name in RECIPE_OPTIONS}
    changes = {name: value for name, value in given.items() if value is not None}
    if args.steps or args.epochs:
        changes |= {"steps": args.steps, "epochs": args.epochs}
    job = Job(
        dataset=args.dataset,
        out=args.out,
        recipe_name=args.recipe,
        changes=changes,
        sequences=args.sequences,
        also=tuple(args.also),
        bit_depth=args.bit_depth,
        class_map=args.class_map,
        start_from=args.start_from,
        time_steps=args.time_steps,
        input=args.input,
        layers=args.layers,
        seed=args.seed,
        checkpoint_every=args.checkpoint_every,
        workers=args.workers,
        cache_mb=args.cache,
    )
    if (outcome := train(job)) is None:
        return {}
    model, steps, resumed_at, miou = outcome
    weights = model.weight_count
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


def _shares(text: str) -> tuple[float, ...]:
    if min(shares := numbers(text)) <= 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not numbers above 0 joined by commas")
    return shares


def _rate(text: str) -> float:
    rate, *others = numbers(text)
    if others or not 0 < rate <= 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0 and at most 1")
    return rate
