"""What every reader needs of files: a listing, a time file, and errors that name the file."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

from segsnn.golden.errors import InputError


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Blame `path` for whatever a library raises: decoders share no exception type."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or error
        if isinstance(error, KeyError):
            cause = f"an entry is missing: {error}"
        raise InputError(f"{path}: cannot be read as {kind}: {cause}") from error


def list_folder(folder: Path) -> list[Path]:
    """Its entries without a file manager's litter, with `frame2` before `frame10`."""

    def natural(path: Path) -> tuple[list[int | str], str]:
        parts = re.split(r"(\d+)", path.stem.casefold())
        return [int(part) if i % 2 else part for i, part in enumerate(parts)], path.name

    litter = re.compile(r"\..*|thumbs\.db|desktop\.ini|__macosx", re.IGNORECASE)
    return sorted((p for p in folder.iterdir() if not litter.fullmatch(p.name)), key=natural)


def read_times(path: Path, frames: Path, count: int) -> list[int]:
    """One time in microseconds for each of the `count` frames in `frames`."""
    with reading(path, "UTF-8 text"):
        lines = path.read_text("utf-8-sig").splitlines()
    times = []
    for number, line in enumerate(lines, 1):
        text = line.strip(' \t",;')
        if text.isdecimal():
            times.append(int(text))
        elif text and not text.startswith("#"):
            raise InputError(f"{path}: line {number}, {line!r}, is not whole microseconds")
    if len(times) != count:
        raise InputError(f"{path} has {len(times)} times, but {frames} has {count} frames")
    for earlier, later in pairwise(times):
        if later <= earlier:
            raise InputError(f"{path}: times are out of order: {later} follows {earlier}")
    return times
