"""`segsnn flash`: load a bitstream with openFPGALoader."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from segsnn.golden.errors import InputError
from segsnn.sw.cli import Subparsers
from segsnn.sw.cli.build import add_board_argument, build_folder, built_board


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser("flash", help="load a built bitstream into a board")
    add_board_argument(parser)
    parser.add_argument(
        "--build", type=Path, metavar="DIR", help="the --out of the build (default: build/BOARD)"
    )
    parser.add_argument(
        "--persistent",
        action="store_true",
        help="overwrite the board's flash memory; by default only the FPGA's SRAM is loaded",
    )
    parser.add_argument(
        "--programmer",
        metavar="NAME",
        help="openFPGALoader's name for the board (default: each of its revisions in turn)",
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> dict[str, Any]:
    from segsnn.boards.build import BITSTREAM

    board, folder = args.board, build_folder(args.board, args.build)
    bitstream = folder / BITSTREAM
    if built_board(folder) != board.name or not bitstream.is_file():
        raise InputError(
            f"{folder} holds no bitstream for {board.name}: "
            f"run `segsnn build {board.name}`, or name its folder with --build"
        )
    tool = shutil.which("openFPGALoader")
    if not tool:
        raise RuntimeError(
            "openFPGALoader is not on PATH. Install it with `apt install openfpgaloader` or "
            "`brew install openfpgaloader`, or see https://trabucayre.github.io/openFPGALoader/"
        )
    target = "--write-flash" if args.persistent else "--write-sram"
    # A board's revisions have different USB chips, so the wrong name just finds no cable.
    for programmer in [args.programmer] if args.programmer else board.programmers:
        command = [tool, "--board", programmer, target, str(bitstream.absolute())]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        print(" ".join(command), done.stdout + done.stderr, sep="\n", file=sys.stderr)
        if not done.returncode:
            print(f"Loaded {bitstream} into the board's {'flash' if args.persistent else 'SRAM'}")
            return {"command": command}
    raise RuntimeError(
        "openFPGALoader failed: check the board's USB cable and power, and that "
        "openFPGALoader's udev rules are installed"
    )
