"""`segsnn bench`: measure every published speed figure."""

import argparse
import importlib
import os
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from segsnn.golden.errors import InputError
from segsnn.hw.limits import CORES, DEFAULT_CORE, MAX_HEIGHT, MAX_WIDTH
from segsnn.sw.cli import Subparsers, values
from segsnn.sw.cli.input_options import add_depth_option
from segsnn.sw.cli.values import whole_number
from segsnn.sw.models import DEFAULT_MODEL, EVENT_MODEL, SHIPPED

SECTIONS = {  # each is a function of that name in this module of `segsnn.sw.bench`
    "frame": "frame",
    "sizes": "core",
    "core": "core",
    "gates": "core",
    "engines": "core",
    "spikes": "core",
    "ethernet": "ethernet",
    "sim": "core",
    "host": "host",
    "driver": "driver",
    "golden": "peers",
    "classifier": "classifier",
    "startup": "features",
    "features": "features",
}
LINUX_ONLY = {"host", "driver"}  # they pin processes to cores, and read their peak memory


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser("bench", help="measure every published speed figure")
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)}; default: all")
    add("--out", type=Path, metavar="DIR", help="write report.md, and the plot of `spikes`")
    add("--input", type=Path, action="append", default=[], help="as for `run`; may be repeated")
    add(
        "--data",
        type=Path,
        metavar="DIR",
        help="a folder with dsec/, camvid/val/ or video/, and for `classifier` nir/ and nmnist/; "
        "default: $SEGSNN_DATA, unless there is "
        "an --input. With neither, the input is a generated drive",
    )
    add_depth_option(add)
    add(
        "--model",
        metavar="NAME|FILE",
        help=f"default: {DEFAULT_MODEL} or, where that does not fit the core, another shipped one",
    )
    add(
        "--core",
        choices=CORES,
        help=f"default: {DEFAULT_CORE}, and in `frame` and `sizes` each",
    )
    add(
        "--reaction",
        type=whole_number(0, 5000),
        default=300,
        metavar="MICROSECONDS",
        help="that the host takes to see a simulated board's answer; default: 300",
    )
    add("--device", metavar="URL", help="a board for `frame` to time, in place of simulated ones")
    add(
        "--size",
        type=values.pair,
        default=(MAX_WIDTH, MAX_HEIGHT),
        metavar="WxH",
        help=f"of every frame but those of `host`; default: {MAX_WIDTH}x{MAX_HEIGHT}",
    )
    add(
        "--count",
        type=whole_number(1, 200),
        default=10,
        metavar="N",
        help="frames of each input to simulate, which scales the other sections; default: 10",
    )
    add(
        "--host-frames",
        type=whole_number(2, 2000),
        default=200,
        metavar="N",
        help="of `host`, whose longest run has ten times as many; default: 200",
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> dict[str, Any]:
    for name in (name for name in args.sections if name not in SECTIONS):
        raise InputError(f"there is no section {name!r}, only {', '.join(SECTIONS)}")
    sections = [name for name in SECTIONS if name in (args.sections or SECTIONS)]

    from segsnn.sw.bench import report

    tables, seconds = [], {}
    with TemporaryDirectory(prefix="segsnn-bench-") as scratch:
        setup = _set_up(args, Path(scratch))
        if args.out:
            report.claim_folder(args.out)
        machine = report.describe_machine()
        preface = "Frames are {}x{}. ".format(*args.size)
        preface += "" if args.device else "Nothing ran on a physical board. "
        preface += (
            "" if setup.paths or setup.data else "No data was given, so all input is generated. "
        )
        print(preface := f"{preface}The machine is {machine}.", end="\n\n")
        for name in sections:
            if name in LINUX_ONLY and sys.platform != "linux":
                print(f"skipping {name}, which needs Linux", file=sys.stderr)
                continue
            print(f"measuring {name}", file=sys.stderr)
            began, module = time.perf_counter(), f"segsnn.sw.bench.{SECTIONS[name]}"
            for table in getattr(importlib.import_module(module), name)(setup):
                print(report.section(table), flush=True)
                tables.append(table)
            seconds[name] = round(time.perf_counter() - began, 1)
    if args.out:
        report.write_report(args.out, preface, tables)
    if args.out and "spikes" in sections:
        from segsnn.sw.bench.plot import plot_cycles

        (curve,) = (table.rows for table in tables if table.name == "spikes")
        plot_cycles(curve, args.out / report.PLOT)
    return {
        "generated": not (setup.paths or setup.data),
        "size": args.size,
        "machine": machine,
        "seconds": seconds,
        **{
            method: {table.name: table.rows for table in tables if table.method == method}
            for method in ("simulated", "timed")
        },
    }


def _set_up(args: argparse.Namespace, scratch: Path) -> Any:
    from segsnn.sim.pipe import SimulatedPipe
    from segsnn.sw.bench.setup import Setup, data_inputs
    from segsnn.sw.compiler import check_model
    from segsnn.sw.frames import check_frame_size
    from segsnn.sw.link import connect

    width, height = args.size
    check_frame_size(width, height, "--size")
    data = args.data or (None if args.input else os.environ.get("SEGSNN_DATA"))
    reads_frames = args.sections != ["classifier"]
    core = args.core or DEFAULT_CORE
    others = (name for name in SHIPPED if name not in (DEFAULT_MODEL, EVENT_MODEL))
    setup = Setup(
        models=[args.model] if args.model else [DEFAULT_MODEL, *others],
        core=core,
        cores={name: CORES[name] for name in ([args.core] if args.core else reversed(CORES))},
        bit_depth=args.bit_depth,
        paths=[*args.input, *(data_inputs(Path(data)) if data and reads_frames else [])],
        data=Path(data) if data else None,
        size=args.size,
        count=args.count,
        host_frames=args.host_frames,
        scratch=scratch,
        reaction=args.reaction / 1e6,
        device=args.device,
        simulator=lambda core: SimulatedPipe(CORES[core]),
        cable=partial(_cable, args.reaction / 1e6),
    )
    # What is bad is refused now, and not after minutes of measuring.
    setup = replace(setup, models=setup.models_that_fit(CORES[core]) or setup.models)
    if (kind := setup.model.input.kind) != "frames":
        raise InputError(f"--model: bench times models of frames, and {args.model} reads {kind}")
    check_model(setup.model, CORES[core])
    _ = setup.inputs
    if args.device:
        connect(args.device).close()
    return setup


def _cable(reaction: float, core: str) -> tuple[str, Any]:
    """To the first board with Ethernet that has this core, or else to one that is given it."""
    from segsnn.boards.catalog import BOARDS
    from segsnn.boards.clocks import CORE_CLOCK_HZ
    from segsnn.sim.emulator import EmulatedBoard
    from segsnn.sim.wires import udp_payload
    from segsnn.sw.bench.cable import Cable

    boards = [board for board in BOARDS.values() if board.transport == "udp"]
    boards.append(replace(boards[0], core=CORES[core], clock_hz=CORE_CLOCK_HZ[core]))
    board = next(board for board in boards if board.core == CORES[core])
    return board.name, Cable(EmulatedBoard(board), udp_payload, reaction)
