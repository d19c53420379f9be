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
        "--unprotect", action="store_true", help="lift the flash memory's write protection first"
    )
    parser.add_argument(
        "--programmer",
        metavar="NAME",
        help="openFPGALoader's name for the board (default: each of its revisions in turn)",
    )
    parser.add_argument(
        "--cable",
        metavar="NAME",
        help="openFPGALoader's name for the JTAG adapter (default: the board's own, or ft232)",
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> dict[str, Any]:
    from segsnn.boards.build import BITSTREAM
    from segsnn.boards.catalog import find_board

    if args.unprotect and not args.persistent:
        raise InputError("--unprotect needs --persistent: only the flash memory is protected")
    board = find_board(args.board)
    folder = build_folder(board, args.build)
    bitstream = folder / BITSTREAM
    if built_board(folder) != board.name or not bitstream.is_file():
        raise InputError(
            f"{folder} holds no bitstream for {board.name}: "
            f"run `segsnn build {args.board}`, or name its folder with --build"
        )
    tool = shutil.which("openFPGALoader")
    if not tool:
        raise RuntimeError(
            "openFPGALoader is not on PATH. Install it with `apt install openfpgaloader` or "
            "`brew install openfpgaloader`, or see https://trabucayre.github.io/openFPGALoader/"
        )
    options = ["--write-flash" if args.persistent else "--write-sram", str(bitstream.absolute())]
    if args.unprotect:
        options.append("--unprotect-flash")
    if cable := args.cable or board.cable:
        options += ["--cable", cable]
    # A board's revisions have different USB chips, so the wrong name just finds no cable.
    for programmer in [args.programmer] if args.programmer else board.programmers:
        command = [tool, "--board", programmer, *options]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        print(" ".join(command), done.stdout + done.stderr, sep="\n", file=sys.stderr)
        if not done.returncode:
            print(f"Loaded {bitstream} into the board's {'flash' if args.persistent else 'SRAM'}")
            return {"command": command}
        if "--unprotect-flash" in done.stdout + done.stderr:
            raise RuntimeError("the board's flash memory is write-protected: add --unprotect")
    adapter = f"the JTAG adapter (--cable {cable})" if cable else "the board's USB cable"
    raise RuntimeError(
        f"openFPGALoader failed: check {adapter}, the board's power, and that "
        "openFPGALoader's udev rules are installed"
    )
