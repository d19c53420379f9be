"""Short recordings of events: one, a folder of them, or a data set with a folder for each class."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.errors import InputError, Option
from segsnn.golden.inputs import SpikeInput
from segsnn.sw.classifying import nmnist
from segsnn.sw.frames import check_event_count
from segsnn.sw.readers.event_files import EVENT_READERS, open_event_file
from segsnn.sw.readers.files import list_folder
from segsnn.sw.readers.options import Formats
from segsnn.sw.readers.packets import Packet

SPLITS = ("test", "val", "train")
_SUFFIXES = (nmnist.SUFFIX, *EVENT_READERS)
_TEXT = (".txt", ".csv", ".tsv")  # may as well be notes that lie beside the recordings
_DEPTH = 2  # folders below the one that is given: a split, then a class


class Labelled(NamedTuple):
    split: str | None  # None if the folder holds the classes itself
    classes: dict[str, list[Path]]


def read_counts(
    path: Path,
    reads: SpikeInput,
    time_steps: int,
    formats: Formats = Formats(),  # noqa: B008
) -> NDArray[np.int32]:
    """A file's events by [time step, polarity, y, x]."""
    t, x, y, on = _read_events(path, formats, needs_polarity=reads.polarities > 1)
    if not len(t):
        raise InputError(f"{path} holds no events")
    try:
        return reads.counts(x, y, t, np.zeros(len(t)) if on is None else on, time_steps)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _read_events(path: Path, formats: Formats, *, needs_polarity: bool) -> Packet:
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(_not_recordings(path))
    if path.suffix.lower() == nmnist.SUFFIX:
        return nmnist.read_nmnist(path)
    file = open_event_file(path, formats)
    check_event_count(path, file.survey.events)
    if needs_polarity:
        file.check_polarity()
    t, x, y, on = zip(*file.packets(file.survey.span[0]), strict=True)
    polarities = np.concatenate(on) if needs_polarity else None
    return Packet(np.concatenate(t), np.concatenate(x), np.concatenate(y), polarities)


def find_recordings(path: Path) -> list[Path]:
    """That file, or those in that folder and the folders below it, in their natural order."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    files = _files_below(path, _DEPTH) if path.is_dir() else [path]
    kinds = Counter(suffix for file in files if (suffix := file.suffix.lower()) in _SUFFIXES)
    if not kinds:
        raise InputError(_not_recordings(path))
    commonest = max(kinds, key=lambda suffix: (suffix not in _TEXT, kinds[suffix]))
    wanted = {commonest} if commonest in _TEXT else kinds.keys() - _TEXT
    return [file for file in files if file.suffix.lower() in wanted]


def holds_nmnist(path: Path, depth: int = _DEPTH) -> bool:
    """Whether it is a `.bin` file, or a folder with those alone, but for notes."""
    if not path.is_dir():
        return path.suffix.lower() == nmnist.SUFFIX and path.is_file()
    entries = list_folder(path) if depth >= 0 else []
    data = [each for each in entries if each.suffix.lower() not in (*_TEXT, ".md")]
    return bool(data) and all(holds_nmnist(each, depth - 1) for each in data)


def open_labelled(folder: Path, splits: tuple[str, ...]) -> Labelled:
    """`folder/SPLIT/CLASS/*` for the first of `splits` that it has, or else `folder/CLASS/*`."""
    if folder.is_file():
        raise InputError(f"{folder} is a file, not a folder with a folder for each class")
    folders = list_folder(folder) if folder.exists() else []
    present = {each.name.lower(): each for each in folders if each.is_dir()}
    split = next((name for name in splits if name in present), None)
    if not split and (others := [present[name].name for name in SPLITS if name in present]):
        raise InputError(
            f"{folder} has no {splits[0].title()} folder, only {' and '.join(others)}: "
            "name that one to use it"
        )
    root = present[split] if split else folder
    classes: dict[str, list[Path]] = {}
    for file in find_recordings(root):
        if file.parent != root:
            classes.setdefault(file.relative_to(root).parts[0], []).append(file)
        elif file.suffix.lower() not in _TEXT:
            raise InputError(
                f"{file} has no class: it belongs in a folder of its class's name, "
                f"as in {Path(root, 'CLASS', file.name)}"
            )
    if not classes:
        raise InputError(_not_recordings(root))
    return Labelled(split, classes)


def class_ids(labelled: Labelled, classes: tuple[str, ...]) -> dict[Path, int]:
    """Each recording's place among `classes`, by its folder's name in any letter case."""
    ids = {name.casefold(): index for index, name in enumerate(classes)}
    ids |= {name: index for index, name in enumerate(classes)}
    found = {name: ids.get(name, ids.get(name.casefold(), -1)) for name in labelled.classes}
    if unknown := [name for name, index in found.items() if index < 0]:
        raise InputError(
            f"the folders {unknown} are named after none of the model's classes, {list(classes)}"
        )
    return {file: found[name] for name, files in labelled.classes.items() for file in files}


def _files_below(folder: Path, depth: int) -> list[Path]:
    found = []
    for entry in list_folder(folder):
        if not entry.is_dir():
            found.append(entry)
        elif depth:
            found += _files_below(entry, depth - 1)
    return found


def _not_recordings(path: Path) -> str:
    return (
        f"{path}: a classifier reads recordings of events ({', '.join(_SUFFIXES)}), and finds none "
        f"here. Frames need a {Option('model')} that segments"
    )
