"""`segsnn export-verilog`: the core and the gate with AXI4-Stream ports."""

import argparse
import os
from pathlib import Path
from typing import Any

from segsnn.golden.atomic import atomic_write
from segsnn.golden.errors import InputError
from segsnn.golden.text import printable
from segsnn.hw.limits import Limits
from segsnn.sw import models
from segsnn.sw.cli import Subparsers, core_options
from segsnn.sw.output.checksum import is_unedited, with_checksum


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "export-verilog", help="write the gateware as Verilog with AXI4-Stream ports"
    )
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR")
    add("--model", metavar="NAME|FILE", help="a model that must fit; default: any shipped one")
    core_options.add_core_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> dict[str, Any]:
    from importlib import metadata

    from segsnn.boards.cache import cached, gateware_key
    from segsnn.hw.accelerator import Accelerator
    from segsnn.hw.axi import MODULE, axi_verilog

    limits = core_options.chosen_limits(args)
    widest_regions = _models_that_fit(args.model, limits)
    path = args.out / f"{MODULE}.v"
    if os.path.lexists(path) and not is_unedited(path):
        raise InputError(f"--out: {path} is not an export, or was edited: choose another folder")
    args.out.mkdir(parents=True, exist_ok=True)

    def convert(folder: Path) -> None:
        (folder / path.name).write_text(axi_verilog(Accelerator(limits)))

    converted = cached("verilog", [MODULE, limits, gateware_key("segsnn.hw")], convert)
    command = f"export-verilog {core_options.as_typed(args.core, limits)}"
    origin = f"// segsnn {metadata.version('segsnn')}, BSD-2-Clause: {command}\n"
    body = origin.encode() + (converted / path.name).read_bytes()
    with atomic_write(path) as partial:
        partial.write_bytes(with_checksum(body))
    print(f"{path}: the top module is {MODULE}")
    for name, widest in widest_regions.items():
        print(printable(f"{name} fits, in regions up to {widest} pixels wide"))
    report = {
        "verilog": str(path),
        "module": MODULE,
        "core": args.core,
        **core_options.depths(limits),
    }
    return report | {"widest_regions": widest_regions}


def _models_that_fit(chosen: str | None, limits: Limits) -> dict[str, int]:
    """The widest region of the chosen model, or of each shipped one that fits. One must."""
    from segsnn.sw.inspection import fit

    names = list(models.SHIPPED) if chosen is None else [chosen]
    fits = {name: fit(models.open_model(name), limits) for name in names}
    if widest := {name: each["widest_region"] for name, each in fits.items() if each["fits"]}:
        return widest
    if chosen is not None:
        raise InputError(f"--model: {chosen} does not fit this core: {fits[chosen]['reason']}")
    reasons = "".join(f"\n  {name}: {each['reason']}" for name, each in fits.items())
    raise InputError(
        f"no shipped model fits this core: enlarge it, or name one that does with --model{reasons}"
    )
