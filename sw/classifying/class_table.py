"""`classes.csv`, which `segsnn run` writes: each recording's class and scores."""

import csv
import os
from collections.abc import Sequence
from pathlib import Path

from segsnn.golden.atomic import atomic_write
from segsnn.golden.errors import InputError, Option
from segsnn.sw.classifying.classifier import Classification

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
    with (
        atomic_write(path := folder / NAME) as partial,
        partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow([*_HEADINGS, *(f"score_{name}" for name in classes)])
        for name, result in zip(names, results, strict=True):
            writer.writerow([name, result.name, *result.scores])
    return path
