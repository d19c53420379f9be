"""`segsnn selftest`: hold a device to the golden model on small generated frames."""

import argparse
from typing import Any

from segsnn.sw.cli import Subparsers
from segsnn.sw.cli.device_options import add_device_options, open_segmenter


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser("selftest", help="check a board and its link, with no data")
    add_device_options(parser, default_model="a random network that fills the core")
    parser.set_defaults(run=run, verify=True, model=None)


def run(args: argparse.Namespace) -> dict[str, Any]:
    from segsnn.sw.selftest import filling_model, run_stages

    passed = []
    with open_segmenter(args, None if args.model else filling_model) as segmenter:
        print("ok: connected, and loaded the model", flush=True)
        for name in run_stages(segmenter):
            print(f"ok: {name} equals the golden model", flush=True)
            passed.append(name)
        return {"passed": passed, "clock_hz": segmenter.clock_hz}
