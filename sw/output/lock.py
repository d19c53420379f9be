"""One command at a time in a folder of results."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from segsnn.golden.errors import InputError, Option

LOCK = ".segsnn-lock"


@contextmanager
def locked_folder(folder: Path) -> Iterator[None]:
    """Make the folder and keep other commands out. If it is new and stays empty, it goes again.

    The system frees the lock of a process that is killed.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{Option('out')}: {folder} is a file, not a folder")
    new_folders = [each for each in (folder, *folder.parents) if not each.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(
            f"{Option('out')}: {folder} is in use by another segsnn command: "
            "wait for it, or choose another folder"
        ) from None
    try:
        with lock:
            try:
                yield
            finally:
                # While it is still held: later, the file could be another command's lock.
                with suppress(OSError):
                    (folder / LOCK).unlink()
    finally:
        with suppress(OSError):
            for each in new_folders:
                each.rmdir()
