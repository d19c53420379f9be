"""`segsnn export-nir`: write a model for other simulators and chips."""

import argparse
from pathlib import Path
from typing import Any

from segsnn.hw.limits import MAX_HEIGHT, MAX_WIDTH
from segsnn.sw.cli import Subparsers, values
from segsnn.sw.models import DEFAULT_MODEL, SHIPPED, open_model

_CHANNELS = {
    "frames": "red, green and blue",
    "events": "the levels of ON events, OFF events and their neighbourhood",
    "both": "the levels of ON and OFF events, and grey",
}


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser("export-nir", help="write a model as a NIR graph")
    add = parser.add_argument
    add(
        "model",
        nargs="?",
        default=DEFAULT_MODEL,
        metavar="MODEL",
        help=f"a file, or one of {', '.join(SHIPPED)}; default: {DEFAULT_MODEL}",
    )
    add("--out", type=Path, required=True, metavar="FILE", help="a new file")
    add(
        "--size",
        type=values.pair,
        default=(MAX_WIDTH, MAX_HEIGHT),
        metavar="WxH",
        help=f"of the images, which a NIR graph fixes; default: {MAX_WIDTH}x{MAX_HEIGHT}",
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> dict[str, Any]:
    from segsnn.sw.nir.exporter import export_nir
    from segsnn.sw.nir.settings import SNNTORCH_DT

    model = open_model(args.model)
    nodes = export_nir(model, args.out, size=args.size)
    width, height = args.size
    print(
        f"{args.out}: {len(nodes)} layers, for {width}x{height} images\n"
        f"  input: {_CHANNELS[model.input.kind]}, each - 128, for "
        f"{model.time_steps} time steps of {SNNTORCH_DT:g} s\n"
        f"  output: class scores at 1/{model.scale} size; sum them over the steps"
    )
    return {
        "out": str(args.out),
        "size": args.size,
        "time_steps": model.time_steps,
        "dt": SNNTORCH_DT,
        "scale": model.scale,
        "nodes": nodes,
    }
