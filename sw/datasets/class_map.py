"""Class maps: new names for classes, so that those of a data set and of a model can be matched."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from segsnn.golden.errors import InputError
from segsnn.sw.datasets.standard_classes import standard_pairs
from segsnn.sw.readers.files import reading

NO_CLASS = "__ignore__"  # labelme's name for it
EVERY_OTHER = "*"


@dataclass(frozen=True)
class ClassMap:
    """It renames the classes of data sets and of models alike. Letter case never matters."""

    new_names: Mapping[str, str] = field(
        default_factory=dict
    )  # by any name in the map, in lower case
    path: Path | None = None

    def rename(self, name: str) -> str:
        return self.new_names.get(name.casefold(), self.new_names.get(EVERY_OTHER, name))

    def check_names(self, *class_lists: Sequence[str]) -> None:
        """Refuse a name that is in none of the lists: it is misspelt, and would do nothing."""
        known = dict.fromkeys(name.casefold() for name in chain(*class_lists))
        made = {new.casefold() for old, new in self.new_names.items() if old != new.casefold()}
        for name in self.new_names:
            if name not in known and name != EVERY_OTHER and name not in made:
                raise InputError(
                    f"{self.path}: no class is named {name!r}, only {', '.join(known)}"
                )

    def counterparts(self, names: Sequence[str], others: Sequence[str]) -> list[list[int]]:
        """For each of `names`, the ids of the `others` that it overlaps, the closest first.

        Where names alone leave a class without any, the built-in map is used too.
        """
        ours, theirs = self._by_old_name(names), self._by_old_name(others)
        found = {}
        for name, new in ours.items():
            namesakes = [other for other in theirs if theirs[other] == new]
            found[name] = sorted(namesakes, key=lambda other: (other != name, other != new))
        if not all(found.values()):
            redirected = {name for name in ours if found[name] and ours[name] != name}
            for name, other in standard_pairs(_lower(names), _lower(others)):
                if name in ours.keys() - redirected and other in theirs.keys() - found[name]:
                    found[name].append(other)
        return [list(map(_lower(others).index, found.get(name, ()))) for name in _lower(names)]

    def _by_old_name(self, names: Sequence[str]) -> dict[str, str]:
        """The new names of those that are not ignored, all in lower case."""
        renamed = {name: self.rename(name).casefold() for name in _lower(names)}
        return {old: new for old, new in renamed.items() if new != NO_CLASS}


BUILT_IN = ClassMap()


def read_class_map(path: Path | None) -> ClassMap:
    """Lines of `OLD, OLD -> NEW`, or of names that stay. No file gives the built-in map alone."""
    if path is None:
        return BUILT_IN
    new_names: dict[str, str] = {}
    for number, line in entries_of(path):
        left, *right = (_names(side) for side in re.split("->|→", line.partition(" #")[0]))
        if not left or [len(side) for side in right] not in ([], [1]):
            raise InputError(f"{path}: line {number}, {line!r}, is not OLD, OLD -> NEW")
        for old in left:
            new = right[0][0] if right else old
            if new == EVERY_OTHER:
                raise InputError(f"{path}: line {number}: * needs a new name, as in * -> other")
            if new_names.setdefault(old.casefold(), new).casefold() != new.casefold():
                raise InputError(f"{path}: line {number} gives {old!r} a second new name")
    if not new_names:
        raise InputError(f"{path} has no line of the form OLD, OLD -> NEW")
    for new in list(new_names.values()):  # `*` must leave these alone
        if new_names.setdefault(new.casefold(), new).casefold() != new.casefold():
            raise InputError(f"{path}: {new!r} is a new name, and is itself renamed")
    # Each new name in one spelling.
    return ClassMap({old: new_names[new.casefold()] for old, new in new_names.items()}, path)


def entries_of(path: Path) -> Iterator[tuple[int, str]]:
    """The lines of a text file that are neither blank nor comments, with their numbers."""
    with reading(path, "UTF-8 text"):
        lines = path.read_text("utf-8-sig").splitlines()
    for number, line in enumerate(map(str.strip, lines), 1):
        if line and not line.startswith("#"):
            yield number, line


def _names(text: str) -> list[str]:
    return [name for part in text.split(",") if (name := part.strip().strip('"'))]


def _lower(names: Sequence[str]) -> list[str]:
    return [name.casefold() for name in names]
