"""Images with masks of class ids, and classes matched by name."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, takewhile
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from segsnn.golden.errors import InputError
from segsnn.sw.datasets.class_map import BUILT_IN, NO_CLASS, ClassMap
from segsnn.sw.frames import Pixels, Size, resize, size_of
from segsnn.sw.readers.dsec import VIEW_SIZE, DsecSequence
from segsnn.sw.readers.images import image_footage

IGNORED = 255
Mask = NDArray[np.uint8]  # [height, width]
Colour = tuple[int, int, int]


@dataclass(frozen=True)
class Sample:
    image: Path
    mask: Path
    source: Path  # what `segsnn run` would be given, to reach this frame
    origin: str  # such as `zurich_city_01_a` or `CamVid train`: the same wherever the data set lies
    sequence: DsecSequence | None = None
    bit_depth: int | None = None  # of an image that is stored in 16 bits

    def read_image(self) -> Pixels:
        if self.sequence:
            return self.sequence.read_frame(self.image)
        footage = image_footage(self.image, self.bit_depth)
        if len(footage.names) > 1:
            raise InputError(f"{self.image} holds several pictures, but has one mask")
        return next(footage.loaders(range(1)))()

    def image_size(self) -> Size:
        return VIEW_SIZE if self.sequence else size_of(self.read_image())


class Decoded(NamedTuple):
    mask: Mask
    legend: Mapping[Colour, int]  # the class that each colour in the file was taken for


@dataclass(frozen=True, eq=False, kw_only=True)
class Dataset:
    """Paths only: nothing is decoded until it is asked for."""

    path: Path
    kind: str
    classes: tuple[str, ...]
    colours: tuple[Colour, ...]
    splits: Mapping[str, Sequence[Sample]]
    decode: Callable[[Path], Decoded]
    new_ids: Mask = field(default_factory=lambda: id_table({i: i for i in range(IGNORED)}))
    # Of the masks read so far, so that `check_masks` need not decode them again.
    legends: dict[Path, Mapping[Colour, int]] = field(default_factory=dict, repr=False)

    @classmethod
    def of(
        cls,
        path: Path,
        kind: str,
        classes: Mapping[str, Colour],
        splits: Mapping[str, Sequence[Sample]],
        decode: Callable[[Path], Decoded],
    ) -> "Dataset":
        return cls(
            path=path,
            kind=kind,
            classes=tuple(classes),
            colours=tuple(classes.values()),
            splits={split: samples for split, samples in splits.items() if samples},
            decode=decode,
        )

    def renamed(self, class_map: ClassMap) -> "Dataset":
        """With the map's names. Classes that get the same name become one."""
        names = [class_map.rename(name) for name in self.classes]
        classes = tuple(dict.fromkeys(name for name in names if name.casefold() != NO_CLASS))
        if len(classes) < 2:
            raise InputError(
                f"{class_map.path} leaves {self.path} fewer than two classes. "
                "A name alone on a line keeps that class apart from *"
            )
        return replace(
            self,
            classes=classes,
            colours=tuple(self.colours[names.index(name)] for name in classes),
            new_ids=id_table(shared_classes(names, classes)).take(self.new_ids),
        )

    def split(self, name: str) -> Sequence[Sample]:
        if name not in self.splits:
            only = ", ".join(self.splits)
            raise InputError(f"{self.path} has no {name} split with labels, only {only}")
        return self.splits[name]

    def sequence_name(self, sample: Sample) -> str:
        return sample.origin

    def read(self, sample: Sample) -> tuple[Pixels, Mask]:
        pixels = sample.read_image()
        return pixels, self.read_mask(sample, size_of(pixels))

    def read_fitted(self, sample: Sample) -> tuple[Pixels, Mask]:
        """The sample at the size that `segsnn run` would give the network."""
        pixels, mask = self.read(sample)
        pixels = resize(pixels)
        return pixels, resize_mask(mask, size_of(pixels))

    def read_mask(self, sample: Sample, size: Size | None = None) -> Mask:
        """Class ids and `IGNORED`, checked against the classes and the image's size."""
        mask, self.legends[sample.mask] = self.decode(sample.mask)
        size = size or sample.image_size()
        if size_of(mask) != size:
            ours, theirs = ("{}x{}".format(*sides) for sides in (size_of(mask), size))
            raise InputError(f"{sample.mask} is {ours}, but its image {sample.image} is {theirs}")
        return np.asarray(cv2.LUT(mask, self.new_ids))

    def check_masks(self, samples: Sequence[Sample], spares: Iterable[Sample] = ()) -> None:
        """Refuse masks that can each be read, but together show that the reading is wrong.

        `spares` are read only until a second class is found.
        """
        first_use: dict[Colour, tuple[int, Path]] = {}
        classes: set[int] = set()
        for sample in chain(samples, takewhile(lambda _: len(classes) < 2, spares)):
            path = sample.mask
            if len(classes) < 2 or path not in self.legends:
                mask, self.legends[path] = self.decode(path)
            if len(classes) < 2:
                classes.update(np.unique(mask[mask != IGNORED]).tolist())
            for colour, class_id in self.legends[path].items():
                earlier_id, earlier = first_use.setdefault(colour, (class_id, path))
                if earlier_id != class_id:
                    raise InputError(
                        f"{colour_code(colour)} is id {earlier_id} in {earlier}, but {class_id} in "
                        f"{path}. Give each class its colour in classes.txt: NAME #rrggbb"
                    )
        if len(classes) < 2:
            raise InputError(
                f"{samples[0].mask.parent}: the masks hold fewer than two classes. Ids count from "
                f"0, and {IGNORED} is ignored. For masks in black and white, give the classes "
                "those colours in classes.txt: NAME #000000 and NAME #ffffff"
            )


def colour_code(colour: Colour) -> str:
    return f"#{bytes(colour).hex()}"


def id_table(new_ids: Mapping[int, int], default: int = IGNORED) -> Mask:
    """To look a mask's ids up in."""
    return np.array([new_ids.get(index, default) for index in range(256)], np.uint8)


def resize_mask(mask: Mask, size: Size) -> Mask:
    return np.asarray(cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST_EXACT))


def shared_classes(names: Sequence[str], others: Sequence[str]) -> dict[int, int]:
    """The id among `others` of each of `names` that is there, whatever its letter case."""
    ids = {name.casefold(): index for index, name in enumerate(others)}
    return {i: ids[name.casefold()] for i, name in enumerate(names) if name.casefold() in ids}


def closest_classes(
    names: Sequence[str], others: Sequence[str], class_map: ClassMap = BUILT_IN
) -> dict[int, int]:
    """The id among `others` of each of `names` that is there, by its name or through the map."""
    found = class_map.counterparts(names, others)
    return {index: ids[0] for index, ids in enumerate(found) if ids}


def ids_among(
    dataset: Dataset, classes: Sequence[str], owner: object, class_map: ClassMap = BUILT_IN
) -> Mask:
    """A table from the ids in the masks of `dataset` to those of `classes`, which `owner` has."""
    ids = closest_classes(dataset.classes, classes, class_map)
    lacking = [
        name
        for index, name in enumerate(dataset.classes)
        if index not in ids and class_map.rename(name).casefold() != NO_CLASS
    ]
    if lacking:
        raise InputError(
            f"{owner} lacks classes of {dataset.path}: {', '.join(lacking)}. Classes are matched "
            f"by name, and a class map renames them, in lines such as `{lacking[0]} -> "
            f"{classes[0]}` or `{lacking[0]} -> {NO_CLASS}`\n"
            f"  {owner}: {', '.join(classes)}\n  data set: {', '.join(dataset.classes)}"
        )
    return id_table(ids)
