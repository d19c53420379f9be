"""What every reader needs of files: a listing in order, and errors that name the file."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path

from segsnn.golden.errors import InputError

_LITTER = re.compile(r"\..*|thumbs\.db|desktop\.ini|__macosx", re.IGNORECASE)
_INTEGER = re.compile(r"(\d+)")
# A dash after a letter or digit joins words, and a number with two points is a date or a version.
_DECIMAL = re.compile(
    r"((?:(?<![^_=])-)?(?<!\d)(?<!\d\.)\d+(?:\.\d+)?(?:e[-+]\d\d\b)?(?!\.?\d)|\d+)"
)


def check_not_a_stream(path: Path) -> None:
    """Opening a pipe would wait for its writer, on a thread that no signal reaches."""
    if not (path.is_file() or path.is_dir()) and path.exists():
        raise InputError(f"{path} is a pipe or a device, not a file: save its data to a file first")


@contextmanager
def reading(path: Path, kind: str, cause: str | None = None) -> Iterator[None]:
    """`blaming`, for a file that is about to be opened."""
    check_not_a_stream(path)
    with blaming(path, kind, cause):
        yield


@contextmanager
def blaming(source: Path | str, kind: str, cause: str | None = None) -> Iterator[None]:
    """Blame `source` for whatever a library raises: decoders share no exception type.

    `cause` stands in for the words of a library whose own mean nothing to a user.
    """
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:  # a panic in a Rust library is no `Exception`
        raise InputError(f"{source}: cannot be read as {kind}: {_cause(error, cause)}") from error


def _cause(error: BaseException, stand_in: str | None) -> object:
    if isinstance(error, FileNotFoundError | PermissionError | IsADirectoryError) and error.errno:
        return os.strerror(error.errno)
    if stand_in:
        return stand_in
    if isinstance(error, KeyError):
        return f"an entry is missing: {error}"
    return getattr(error, "strerror", None) or error


def list_folder(folder: Path) -> list[Path]:
    """Its entries without a file manager's litter: `f2` before `f10`, and `1.05` before `1.1`."""
    paths = [path for path in folder.iterdir() if not _LITTER.fullmatch(path.name)]
    # Where `1.1` lies beside `1.10`, the point parts two counters, and decimals tell fewer apart.
    readings = ([_natural(path.stem, number) for path in paths] for number in (_DECIMAL, _INTEGER))
    keys = max(readings, key=lambda keys: len(set(keys)))
    return [path for _, path in sorted(zip(keys, paths, strict=True))]


def _natural(name: str, number: re.Pattern[str]) -> tuple[Decimal | str, ...]:
    parts = number.split(name.casefold())
    return tuple(Decimal(part) if place % 2 else part for place, part in enumerate(parts))
