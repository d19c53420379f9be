"""`segsnn emulate`: a board's top level in simulation, for hosts to connect to."""

import argparse
import contextlib
import re
from typing import Any

from segsnn.golden.errors import InputError
from segsnn.sw.cli import Subparsers
from segsnn.sw.cli.build import add_board_argument


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser("emulate", help="simulate a whole board, until interrupted")
    add_board_argument(parser)
    parser.add_argument(
        "--listen",
        metavar="URL",
        help="udp://127.0.0.1:PORT or serial, as the board has (default: a free port, or serial)",
    )
    parser.add_argument(
        "--netlist", action="store_true", help="simulate Yosys's netlist; slow to build and to run"
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> dict[str, Any]:
    from segsnn.boards.catalog import find_board
    from segsnn.sim.emulator import EmulatedBoard, Server

    board, udp = find_board(args.board), None
    if board.transport == "udp":
        listen = (args.listen or "udp://127.0.0.1:0").lower().replace("localhost", "127.0.0.1")
        found = re.fullmatch(r"udp://(127(?:\.\d+){3}):(\d+)/?", listen)
        if not found:
            raise InputError(f"--listen {args.listen}: {board.name} takes udp://127.0.0.1:PORT")
        udp = (found[1], int(found[2]))
    elif (args.listen or "serial").lower() != "serial":
        raise InputError(f"--listen {args.listen}: {board.name} takes `serial`")
    try:
        server = Server(udp)
    except (OSError, OverflowError) as error:
        raise InputError(f"--listen {args.listen}: {error}") from None

    emulated = EmulatedBoard(board, netlist=args.netlist)
    print(server.url, flush=True)
    with contextlib.suppress(KeyboardInterrupt):  # the way to stop it
        server.serve(emulated)
    return {"url": server.url, "simulated_seconds": emulated.seconds}
