"""`segsnn export-verilog`: the core and the gate with AXI4-Stream ports."""

import argparse
import hashlib
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from segsnn.golden.atomic import atomic_write
from segsnn.golden.errors import InputError
from segsnn.golden.text import printable
from segsnn.hw.limits import CORES, DEFAULT_CORE, Limits
from segsnn.sw import models
from segsnn.sw.cli import Subparsers

DEPTH_FLAGS = {
    "weight_words": ["--weight-words"],
    "ring_lines": ["--ring-lines", "--pool-lines"],
    "score_words": ["--score-words"],
}


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "export-verilog", help="write the gateware as Verilog with AXI4-Stream ports"
    )
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR")
    add("--core", choices=CORES, default=DEFAULT_CORE, help="its size; default: %(default)s")
    add("--model", metavar="NAME|FILE", help="a model that must fit; default: any shipped one")
    depths = parser.add_argument_group("memory depths, by default those of --core")
    for name, flags in DEPTH_FLAGS.items():
        depths.add_argument(*flags, dest=name, type=int, metavar="N")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> dict[str, Any]:
    from importlib import metadata

    from segsnn.boards.cache import cached, gateware_key
    from segsnn.hw.accelerator import Accelerator
    from segsnn.hw.axi import MODULE, axi_verilog

    limits = _limits(args)
    widest_regions = _models_that_fit(args.model, limits)
    path = args.out / f"{MODULE}.v"
    if os.path.lexists(path) and not _is_unchanged_export(path):
        raise InputError(f"--out: {path} is not an export, or was edited: choose another folder")
    args.out.mkdir(parents=True, exist_ok=True)

    def convert(folder: Path) -> None:
        (folder / path.name).write_text(axi_verilog(Accelerator(limits)))

    converted = cached("verilog", [MODULE, limits, gateware_key("segsnn.hw")], convert)
    depths = {name: getattr(limits, name) for name in DEPTH_FLAGS}
    options = " ".join(f"{DEPTH_FLAGS[name][0]} {depth}" for name, depth in depths.items())
    command = f"export-verilog --core {args.core} {options}"
    origin = f"// segsnn {metadata.version('segsnn')}, BSD-2-Clause: {command}\n"
    body = origin.encode() + (converted / path.name).read_bytes()
    with atomic_write(path) as partial:
        partial.write_bytes(_checksum_line(body) + body)
    print(f"{path}: the top module is {MODULE}")
    for name, widest in widest_regions.items():
        print(printable(f"{name} fits, in regions up to {widest} pixels wide"))
    report = {"verilog": str(path), "module": MODULE, "core": args.core, **depths}
    return report | {"widest_regions": widest_regions}


def _limits(args: argparse.Namespace) -> Limits:
    depths = {name: depth for name in DEPTH_FLAGS if (depth := getattr(args, name)) is not None}
    try:
        return replace(CORES[args.core], **depths)
    except ValueError as error:
        field, rule = str(error).split(" ", 1)
        raise InputError(f"{'/'.join(DEPTH_FLAGS[field])} {rule}") from None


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


def _checksum_line(body: bytes) -> bytes:
    return f"// SHA-256 of the other lines: {hashlib.sha256(body).hexdigest()}\n".encode()


def _is_unchanged_export(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.readline() == _checksum_line(file.read())
