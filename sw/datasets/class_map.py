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

    new_names: Mapping[str, str] = field(default_factory=dict)  # by old name, in lower case
    path: Path | None = None

    def rename(self, name: str) -> str:
        for new_name in self.new_names.values():
            if new_name.casefold() == name.casefold():
                return new_name
        return self.new_names.get(name.casefold(), self.new_names.get(EVERY_OTHER, name))

    def check_names(self, *class_lists: Sequence[str]) -> None:
        """Refuse a name that is in none of the lists: it is misspelt, and would do nothing."""
        known = dict.fromkeys(name.casefold() for name in chain(*class_lists))
        for name in self.new_names:
            if name not in known and name != EVERY_OTHER:
                raise InputError(
                    f"{self.path}: no class is named {name!r}, only {', '.join(known)}"
                )

    def counterparts(self, names: Sequence[str], others: Sequence[str]) -> list[list[int]]:
        """For each of `names`, the ids of the `others` that it overlaps, the closest first.

        Where names alone leave a class without any, the built-in map is used too.
        """
        names, others = ([name.casefold() for name in side] for side in (names, others))
        new_others = [self.rename(other).casefold() for other in others]
        by_name: dict[str, list[str]] = {}
        for name in names:
            if (new := self.rename(name).casefold()) != NO_CLASS:
                same = (o for o, renamed in zip(others, new_others, strict=True) if renamed == new)
                by_name[name] = sorted(same, key=lambda other: other not in (name, new))
        found = {name: list(by_name.get(name, ())) for name in names}
        if not all(by_name.values()):
            for name, other in standard_pairs(names, others):
                overruled = by_name.get(name) and self.rename(name).casefold() != name
                if name in by_name and not overruled and other not in found[name]:
                    found[name].append(other)
        return [[others.index(other) for other in found[name]] for name in names]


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
    for new in new_names.values():
        if new_names.get(new.casefold(), new).casefold() != new.casefold():
            raise InputError(f"{path}: {new!r} is a new name, and is itself renamed")
    return ClassMap(new_names, path)


def entries_of(path: Path) -> Iterator[tuple[int, str]]:
    """The lines of a text file that are neither blank nor comments, with their numbers."""
    with reading(path, "UTF-8 text"):
        lines = path.read_text("utf-8-sig").splitlines()
    for number, line in enumerate(map(str.strip, lines), 1):
        if line and not line.startswith("#"):
            yield number, line


def _names(text: str) -> list[str]:
    return [name for part in text.split(",") if (name := part.strip().strip('"'))]
