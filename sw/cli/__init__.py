"""The `segsnn` command.

Each command is a module with `add_parser(subparsers)`, which sets `run` to a function of the
parsed options. That function prints a summary for people and returns the result for `--json`.
Modules import heavy libraries only inside it, so that `--help` is quick.
"""

import argparse
import contextlib
import errno
import importlib
import json
import sys
import warnings
from collections.abc import Sequence
from importlib import metadata
from typing import NoReturn, TypeAlias

from segsnn.golden.errors import InputError, command_line_message
from segsnn.sw.cli.signals import ended_by_sigterm

Subparsers: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"

COMMANDS: list[str] = [  # in the order of --help
    "demo",
    "run",
    "evaluate",
    "sweep",
    "train",
    "calibrate",
    "inspect",
    "import_nir",
    "export_nir",
    "label",
    "build",
    "flash",
    "emulate",
    "selftest",
    "bench",
    "export_verilog",
    "compile",
]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Without the usage, whose dozen lines would bury the cause."""
        self.exit(2, f"{self.prog}: error: {message} (see `{self.prog} --help`)\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="segsnn", description="Segment driving video with a spiking network on an FPGA."
    )
    parser.add_argument(
        "--version", action="version", version=f"segsnn {metadata.version('segsnn')}"
    )
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in COMMANDS:
        importlib.import_module(f"{__name__}.{name}").add_parser(subparsers)
    parser.set_defaults(json=False)
    for command in (parser, *subparsers.choices.values()):
        command.add_argument(
            "--json",
            action="store_true",
            default=argparse.SUPPRESS,
            help="print the result as JSON, and the summary on standard error",
        )
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Return 0 on success, 2 for wrong usage or bad input, and 1 otherwise."""
    args = build_parser().parse_args(argv)
    # Our own limit on an image's pixels is the lower, and says so itself.
    warnings.filterwarnings("ignore", "Image size .* exceeds limit")
    summary_stream = sys.stderr if args.json else sys.stdout
    try:
        with ended_by_sigterm(), contextlib.redirect_stdout(summary_stream):
            result = args.run(args)
    except InputError as error:
        return _fail(command_line_message(error), 2)
    except OSError as error:
        if error.filename is not None:
            return _fail(f"{error.filename}: {error.strerror}", 2)
        return _fail(error, 2 if error.errno == errno.ENOSPC else 1)
    except RuntimeError as error:
        return _fail(command_line_message(error), 1)
    except KeyboardInterrupt:
        return _fail("interrupted", 1)
    if args.json:
        print(json.dumps(result))
    return 0


def _fail(message: object, status: int) -> int:
    # Amaranth would list each block of a design that was left half made.
    warnings.filterwarnings("ignore", ".* created but never used")
    print(f"segsnn: {message}", file=sys.stderr)
    return status
