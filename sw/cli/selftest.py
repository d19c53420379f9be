"""`segsnn selftest`: hold a device to the golden model on small generated frames."""

import argparse
from typing import Any

from segsnn.hw.limits import MAX_HEIGHT, MAX_WIDTH, MIN_SIDE
from segsnn.sw.cli import Subparsers
from segsnn.sw.cli.device_options import add_device_options, open_segmenter
from segsnn.sw.gating.options import GATE_OFF, Gating


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser("selftest", help="check a board and its link, with no data")
    add_device_options(parser)
    parser.set_defaults(run=run, verify=True)


def run(args: argparse.Namespace) -> dict[str, Any]:
    import numpy as np

    random = np.random.default_rng(0)
    with open_segmenter(args) as segmenter:
        stages = (
            ("the smallest frame", MIN_SIDE, MIN_SIDE, GATE_OFF),
            ("a wide frame", MAX_WIDTH // segmenter.model.time_steps, 17, GATE_OFF),
            ("a tall frame", 19, MAX_HEIGHT, GATE_OFF),
            ("the paper's gate", 96, 32, Gating(policy="paper", threshold=0.5)),
            ("the adaptive gate", 96, 32, Gating(policy="adaptive", budget=0.5)),
        )
        print("ok: connected, and loaded the model", flush=True)
        for name, width, height, gating in stages:
            segmenter.restart(gating)
            # Noise makes most neurons fire somewhere, and so brings their weights into play.
            pixels = random.integers(256, size=(height, width, 3), dtype=np.uint8)
            for _ in range(1 if gating is GATE_OFF else 3):
                x, y = random.integers([[width // 2], [height]], size=(2, width * height // 3))
                segmenter.push(pixels, (x, y))
            print(f"ok: {name} equals the golden model", flush=True)
        return {"passed": [name for name, *_ in stages], "clock_hz": segmenter.clock_hz}
