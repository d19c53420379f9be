"""The supported boards, and those that users describe in files of their own."""

import runpy
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from segsnn.boards.colorlight import COLORLIGHT, COLORLIGHT_R7
from segsnn.boards.ecpix5 import ECPIX5
from segsnn.boards.top import PIN_FUNCTIONS, Board
from segsnn.boards.ulx3s import ULX3S
from segsnn.golden.errors import InputError

BOARDS = {board.name: board for board in (ECPIX5, ULX3S, COLORLIGHT, COLORLIGHT_R7)}


def find_board(name: str) -> Board:
    """A supported board by its name, or the one that a Python file defines. The file is run."""
    if name.lower().endswith(".py"):
        return _load_board(Path(name))
    if name.lower() not in BOARDS:
        raise InputError(f"{name!r} is neither a .py file nor one of {', '.join(BOARDS)}")
    return BOARDS[name.lower()]


def _load_board(path: Path) -> Board:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    with _blaming(path):
        values = runpy.run_path(str(path)).values()
    boards = {id(value): value for value in values if isinstance(value, Board)}
    own = [board for board in boards.values() if board not in BOARDS.values()]
    if len(own) != 1:
        raise InputError(f"{path} must define one Board of its own, and defines {len(own)}")
    if own[0].name.lower() in BOARDS:
        raise InputError(f"{path}: {own[0].name} is a supported board's name, so choose another")
    # These are called later, while the design is built.
    functions = {name: _blaming(path, name)(getattr(own[0], name)) for name in PIN_FUNCTIONS}
    return replace(own[0], **functions)


@contextmanager
def _blaming(path: Path, field: str | None = None) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the file is the user's own program
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f"line {frame.lineno}" for frame in frames if frame.filename == str(path)]
        place = ", ".join(filter(None, [str(path), field, *lines[-1:]]))
        cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise InputError(f"{place}: {cause}") from None
