"""The options that choose a gate."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from segsnn.golden.errors import InputError
from segsnn.sw.cli.values import pair
from segsnn.sw.gating import options as gating
from segsnn.sw.gating.options import Gating

if TYPE_CHECKING:
    from segsnn.golden.model import Model
    from segsnn.sw.cli.input_options import Input

EVENTLESS = ("off", "periodic")


def add_gate_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("gate").add_argument
    add(
        "--gate", choices=gating.POLICIES, help="default: adaptive where there are events, else off"
    )
    add(
        "--budget",
        type=float,
        metavar="X",
        help=f"adaptive: the share of the work to do; default: {gating.BUDGET}, but 1 for a "
        "model of events alone",
    )
    add(
        "--threshold",
        type=float,
        metavar="X",
        help="paper, which it selects: events a pixel above which a region is segmented; "
        f"default: {gating.PAPER_THRESHOLD}",
    )
    add(
        "--refresh",
        type=int,
        metavar="N",
        help=f"segment a whole frame at least every N; default: {gating.ADAPTIVE_REFRESH} if "
        f"adaptive, else {gating.PAPER_REFRESH}",
    )
    add(
        "--reuse",
        choices=gating.REUSES,
        help="masks follow optical flow; default: move, but copy if paper",
    )
    add("--regions", type=pair, metavar="RxC", help="default: adaptive 1x8, paper 1x3, else 1x1")
    add(
        "--overlap",
        type=int,
        metavar="PX",
        help=f"what the network sees beyond a region; default: {Gating.overlap}",
    )
    add(
        "--steady",
        action="store_true",
        help="steady a video's masks: a class must last two frames, unless the object is new",
    )


def choose_gating(args: argparse.Namespace, recording: Input, model: Model) -> Gating:
    from segsnn.golden.inputs import EventInput
    from segsnn.sw.event_input import event_gating

    names = ("regions", "overlap", "threshold", "refresh", "budget", "reuse")
    given = {name: getattr(args, name) for name in names if getattr(args, name) is not None}
    asking = ["gate"] if args.gate else sorted(given.keys() - {"regions", "overlap"})
    if not recording.events and args.gate not in EVENTLESS:
        for name in asking:
            periodic = ", or --gate periodic" * (name in ("refresh", "reuse"))
            raise InputError(
                f"--{name} needs events, and none were found for {recording.name} "
                "(DSEC's are in events/left/events.h5): give --events FILE or --events simulate"
                + periodic
            )
    # Events that `eval` simulates for the model's sake alone turn no gate on.
    gated = asking or args.events or recording.events == "recorded"
    policy: gating.Policy | None = args.gate or (None if gated else "off")
    if not isinstance(model.input, EventInput):
        return Gating(policy=policy, **given)
    if args.reuse == "move":
        raise InputError("--reuse move follows the frames, and this model reads events alone")
    return event_gating(policy=policy, **given)
