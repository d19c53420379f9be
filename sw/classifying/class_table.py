"""`classes.csv`, which `segsnn run` writes: each recording's class and scores."""

import os
from collections.abc import Sequence
from pathlib import Path

from segsnn.golden.atomic import atomic_write
from segsnn.golden.errors import InputError, Option
from segsnn.sw.classifying.classifier import Classification
from segsnn.sw.output.spreadsheet import csv_text

NAME = "classes.csv"
_HEADINGS = ("recording", "segsnn_class")  # by which an earlier run's table is known


def check_replaceable(folder: Path) -> None:
    if os.path.lexists(path := folder / NAME):
        start = ",".join(_HEADINGS).encode()
        with path.open("rb") as file:
            if file.read(len(start)) != start:
                raise InputError(
                    f"{Option('out')}: {path} is not an earlier run's, and would be lost"
                )


def write_classes(
    folder: Path, classes: Sequence[str], names: Sequence[str], results: Sequence[Classification]
) -> Path:
    headings = [*_HEADINGS, *(f"score_{name}" for name in classes)]
    rows = ([name, each.name, *each.scores] for name, each in zip(names, results, strict=True))
    with atomic_write(path := folder / NAME) as partial:
        partial.write_bytes(csv_text([headings, *rows]).encode("utf-8", "backslashreplace"))
    return path
