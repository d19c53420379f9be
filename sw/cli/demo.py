"""`segsnn demo`: `run --verify` on a generated drive."""

import argparse
from pathlib import Path
from typing import Any

from segsnn.sw.cli import Subparsers, device_options
from segsnn.sw.cli.run import segment
from segsnn.sw.gating.options import Gating

# The paper's threshold suits a real sensor, which sees all the motion between two frames.
GATING = Gating(threshold=0.1)


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser("demo", help="segment a generated drive, and verify it")
    parser.add_argument(
        "--out", type=Path, default=Path("segsnn-demo"), metavar="DIR", help="default: %(default)s"
    )
    device_options.add_device_options(parser)
    parser.set_defaults(run=run, verify=True, steady=False)
    parser.set_defaults(video=False, panels=False, show=False, confidence=False)


def run(args: argparse.Namespace) -> dict[str, Any]:
    from segsnn.sw.demo import demo_recording
    from segsnn.sw.event_input import event_gating

    # A model of events alone would see nothing in a refresh while the drive stands still.
    alone = device_options.open_model(args).input.kind == "events"
    return segment(args, [(demo_recording(), event_gating() if alone else GATING)])
