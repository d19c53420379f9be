"""Images with masks of class ids, and classes matched by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from segsnn.golden.errors import InputError
from segsnn.sw.frames import Pixels, Size, resize, size_of
from segsnn.sw.readers.dsec import VIEW_SIZE, DsecSequence
from segsnn.sw.readers.files import reading
from segsnn.sw.readers.images import check_pixel_count, read_image

IGNORED = 255
Mask = NDArray[np.uint8]  # [height, width]
Colour = tuple[int, int, int]


@dataclass(frozen=True)
class Sample:
    image: Path
    mask: Path
    source: Path  # what `segsnn run` would be given, to reach this frame
    sequence: DsecSequence | None = None

    def read_image(self) -> Pixels:
        return self.sequence.read_frame(self.image) if self.sequence else read_image(self.image)

    def image_size(self) -> Size:
        return VIEW_SIZE if self.sequence else size_of(self.read_image())


@dataclass(frozen=True, eq=False, kw_only=True)
class Dataset:
    """Paths only: nothing is decoded until it is asked for."""

    path: Path
    kind: str
    classes: tuple[str, ...]
    colours: tuple[Colour, ...]
    splits: Mapping[str, Sequence[Sample]]
    unlabelled: int = IGNORED  # the id in its mask files, beside 255, of a pixel with no class

    def split(self, name: str) -> Sequence[Sample]:
        if name not in self.splits:
            raise InputError(f"{self.path} has no {name} split, only {', '.join(self.splits)}")
        return self.splits[name]

    def sequence_name(self, sample: Sample) -> str:
        """Such as `zurich_city_01_a` or `CamVid train`: the same wherever the data set lies."""
        if sample.sequence:
            return sample.sequence.name
        home = sample.source.relative_to(self.path).parts[0].casefold()
        return f"{self.kind if self.kind == 'CamVid' else self.path.resolve().name} {home}"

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
        path, size = sample.mask, size or sample.image_size()
        with reading(path, "a mask"), Image.open(path) as image:
            check_pixel_count(path, *image.size)
            ImageOps.exif_transpose(image, in_place=True)
            ids = np.asarray(image)
            if ids.ndim != 2 or image.mode == "F":
                raise ValueError(f"it is {image.mode}, not one channel of class ids")
            if image.format == "JPEG":
                raise ValueError("JPEG blurs class ids; save masks as PNG")
        if size_of(ids) != size:
            sizes = ["{}x{}".format(*sides) for sides in (size_of(ids), size)]
            raise InputError(f"{path} is {sizes[0]}, but its image {sample.image} is {sizes[1]}")
        ids = np.where(ids == self.unlabelled, np.uint8(IGNORED), ids)
        stray = ids[(ids < 0) | ((ids >= len(self.classes)) & (ids != IGNORED))]
        if stray.size:
            raise InputError(
                f"{path} holds label id {stray[0]}, but the {len(self.classes)} classes have ids "
                f"0 to {len(self.classes) - 1}, and {IGNORED} is ignored"
            )
        return ids.astype(np.uint8, copy=False)


def resize_mask(mask: Mask, size: Size) -> Mask:
    return np.asarray(cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST_EXACT))


def shared_classes(names: Sequence[str], others: Sequence[str]) -> dict[int, int]:
    """The id among `others` of each of `names` that is there, whatever its letter case."""
    ids = {name.casefold(): index for index, name in enumerate(others)}
    return {i: ids[name.casefold()] for i, name in enumerate(names) if name.casefold() in ids}


def ids_among(dataset: Dataset, classes: Sequence[str], owner: object) -> Mask:
    """A table from the ids in the masks of `dataset` to those of `classes`, which `owner` has."""
    ids = shared_classes(dataset.classes, classes)
    if len(ids) < len(dataset.classes):
        raise InputError(
            f"{owner} lacks classes of {dataset.path}, and classes are matched by name\n"
            f"  {owner}: {', '.join(classes)}\n  data set: {', '.join(dataset.classes)}"
        )
    return np.array([ids.get(index, IGNORED) for index in range(256)], np.uint8)
