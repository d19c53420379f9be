"""`segsnn build`: a board's bitstream."""

import argparse
import json
import re
from ipaddress import IPv4Address
from pathlib import Path
from typing import TYPE_CHECKING, Any

from segsnn.golden.errors import InputError
from segsnn.sw.cli import Subparsers
from segsnn.sw.cli.values import whole_number

if TYPE_CHECKING:
    from segsnn.boards.top import Board


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser("build", help="build a board's bitstream")
    add_board_argument(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: build/BOARD")
    parser.add_argument("--synth-only", action="store_true", help="stop after Yosys")
    parser.add_argument("--ip", type=_ip, help="the board's IPv4 address (default: 192.168.77.2)")
    parser.add_argument("--mac", type=_mac, help="its MAC address (default: 02:53:4e:4e:00:01)")
    parser.add_argument(
        "--seed", type=whole_number(0, 999_999_999), help="for placement (default: the board's own)"
    )
    parser.set_defaults(run=run)


def add_board_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "board",
        metavar="BOARD",
        help="ecpix5-85f, ulx3s-85f, colorlight-5a75b (revisions 8.0 and 8.2), "
        "colorlight-5a75b-r7 (revision 7.0), or a .py file that describes your own",
    )


def build_folder(board: "Board", given: Path | None) -> Path:
    return given or Path("build", board.name)


def built_board(folder: Path) -> str | None:
    """The board named in the folder's report, if `segsnn build` wrote one there."""
    from segsnn.boards.build import REPORT

    try:
        report = json.loads((folder / REPORT).read_bytes())
        return str(report["board"]) if "fmax_hz" in report else None
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None


def _ip(text: str) -> IPv4Address:
    try:
        ip = IPv4Address(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"not an IPv4 address: {error}") from None
    if ip.is_multicast or ip.is_unspecified or ip.is_loopback or ip.is_reserved:
        raise argparse.ArgumentTypeError(f"{ip} cannot be the address of a host on a network")
    return ip


def _mac(text: str) -> int:
    if not re.fullmatch(r"[0-9a-f][02468ace]([:-][0-9a-f]{2}){5}", text.lower()):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not six hex bytes, of which the first is even"
        )
    return int(re.sub("[:-]", "", text), 16)


def run(args: argparse.Namespace) -> dict[str, Any]:
    from segsnn.boards.build import BITSTREAM, OUTPUTS, build
    from segsnn.boards.catalog import find_board
    from segsnn.boards.ethernet import Address

    board = find_board(args.board)
    out = build_folder(board, args.out)
    given = {name: value for name in ("ip", "mac") if (value := getattr(args, name)) is not None}
    if given and board.transport != "udp":
        raise InputError(f"--{next(iter(given))}: {board.name} has no Ethernet")
    if built_board(out) != board.name:
        for path in (out / name for name in OUTPUTS):
            if path.exists():
                raise InputError(
                    f"{path} is not from a build for {board.name}: choose another --out"
                )

    from segsnn.hw.accelerator import Accelerator

    address = Address(**given)
    report = build(
        board,
        Accelerator(board.core),
        out,
        address=address,
        seed=args.seed,
        synth_only=args.synth_only,
    )
    print("{luts:,} LUTs, {brams} block RAMs, {dsps} multipliers".format(**report))
    if not args.synth_only:
        print(
            f"{out / BITSTREAM}: the core runs at {report['clock_hz'] / 1e6:.1f} MHz, "
            f"and closes timing up to {report['fmax_hz'] / 1e6:.1f} MHz"
        )
    return report
