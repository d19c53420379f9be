"""Writing a file so that its name never holds a part of it."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_PARTIAL = ".segsnn-partial-"


@contextmanager
def atomic_write(path: Path, *, sync: bool = True) -> Iterator[Path]:
    """Yield a path to write and close, which then replaces `path` in one step.

        with atomic_write(path) as partial:
            partial.write_bytes(data)

    It is hidden, lies beside `path` and has its suffix, by which libraries choose a format.
    After an error it is gone and `path` is as it was. `sync` waits for the disk, so that this
    also holds after a power cut.
    """
    partial = path.with_name(f"{_PARTIAL}{secrets.token_hex(4)}{path.suffix}")
    try:
        yield partial
        if sync:
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        is_about_it = not error.filename or str(partial) in (error.filename, error.filename2)
        if error.errno and is_about_it:
            cause = f"cannot be written: {os.strerror(error.errno)}"
            raise OSError(error.errno, cause, str(path)) from error
        raise
    finally:
        if os.path.lexists(partial):
            partial.unlink()


def remove_partial_files(folder: Path) -> None:
    """Clear what killed writers left. The caller must be the folder's only writer."""
    for partial in folder.glob(f"{_PARTIAL}*"):
        partial.unlink()
