"""The options that give a core's size and the depths of its memories."""

import argparse
from dataclasses import replace

from segsnn.golden.errors import InputError
from segsnn.hw.limits import CORES, DEFAULT_CORE, Limits

DEPTH_FLAGS = {
    "weight_words": ["--weight-words"],
    "ring_lines": ["--ring-lines", "--pool-lines"],
    "score_words": ["--score-words"],
}


def add_core_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--core", choices=CORES, default=DEFAULT_CORE, help="the core's size; default: %(default)s"
    )
    group = parser.add_argument_group("memory depths, by default those of --core")
    for name, flags in DEPTH_FLAGS.items():
        group.add_argument(*flags, dest=name, type=int, metavar="N")


def chosen_limits(args: argparse.Namespace) -> Limits:
    given = {name: depth for name in DEPTH_FLAGS if (depth := getattr(args, name)) is not None}
    try:
        return replace(CORES[args.core], **given)
    except ValueError as error:
        field, rule = str(error).split(" ", 1)
        raise InputError(f"{'/'.join(DEPTH_FLAGS[field])} {rule}") from None


def depths(limits: Limits) -> dict[str, int]:
    return {name: getattr(limits, name) for name in DEPTH_FLAGS}


def as_typed(core: str, limits: Limits) -> str:
    """The options that give these limits."""
    flags = (f"{DEPTH_FLAGS[name][0]} {depth}" for name, depth in depths(limits).items())
    return " ".join([f"--core {core}", *flags])
