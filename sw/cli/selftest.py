"""`segsnn selftest`: hold a device to the golden model on small generated inputs."""

import argparse
from itertools import chain
from typing import Any

from segsnn.hw.limits import CORES
from segsnn.sw.cli import Subparsers
from segsnn.sw.cli.device_options import add_device_options, connected, open_model


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser("selftest", help="check a board and its link, with no data")
    add_device_options(parser, default_model="a random network that fills the core")
    parser.set_defaults(run=run, model=None)


def run(args: argparse.Namespace) -> dict[str, Any]:
    from segsnn.sw.device.driver import identify
    from segsnn.sw.pipeline import Segmenter
    from segsnn.sw.selftest.networks import filling_model
    from segsnn.sw.selftest.stages import feature_stages, frame_stages

    given, passed = open_model(args) if args.model else None, []
    with connected(args) as device:
        limits = CORES[args.core] if callable(device) else identify(device)
        model = given or filling_model(limits)
        segmenter = Segmenter(device, model=model, verify=True, pixels=args.pixels)
        print("ok: connected, and loaded the model", flush=True)
        for name in chain(frame_stages(segmenter), feature_stages(device, limits)):
            print(f"ok: {name} equals the golden model", flush=True)
            passed.append(name)
    return {"passed": passed, "clock_hz": segmenter.clock_hz}
