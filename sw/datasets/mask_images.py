"""Masks stored as images: of ids, of colours, or with a palette, which holds both."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import starmap
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from segsnn.golden.errors import InputError
from segsnn.sw.datasets.class_list import ClassList, display_colours
from segsnn.sw.datasets.labelled import IGNORED, Colour, Decoded, colour_code
from segsnn.sw.readers.files import reading
from segsnn.sw.readers.footage import check_pixel_count

BLACK, WHITE = (0, 0, 0), (255, 255, 255)
_LOSSY_FORMATS = ("JPEG", "MPO", "WEBP", "AVIF")
_MOST_COLOURS = 4096  # past which it is a photograph
_NEAR = 8  # grey levels, by which an editor may have rounded a colour


@dataclass(frozen=True)
class MaskImages:
    """What the ids and the colours in a data set's masks stand for: a class id, or `IGNORED`."""

    by_id: Mapping[int, int]
    by_colour: Mapping[Colour, Sequence[int]]  # a colour that classes share tells nothing
    greys_are_colours: bool = False

    @classmethod
    def of(cls, listed: ClassList, ignored_ids: Iterable[int] = ()) -> "MaskImages":
        ids = {name: index for index, name in enumerate(display_colours(listed))}
        by_colour: dict[Colour, list[int]] = {}
        for name, colours in listed.items():
            for colour in dict.fromkeys(colours):
                by_colour.setdefault(colour, []).append(ids.get(name, IGNORED))
        by_id = {index: index for index in ids.values()}
        return cls(by_id | dict.fromkeys((*ignored_ids, IGNORED), IGNORED), by_colour)

    def fitted_to(self, paths: Iterable[Path]) -> "MaskImages":
        """Greys are colours if every class has a grey, and the masks hold no other level."""
        greys = {colour[0]: ids for colour, ids in self.by_colour.items() if _is_grey(colour)}
        if not {*self.by_id.values()} <= {IGNORED}.union(*greys.values()):
            return self
        grey_masks = (image for image in map(_load, paths) if image.mode == "L")
        fits = all(greys.keys() >= {*_levels(image)} for image in grey_masks)
        return replace(self, greys_are_colours=fits)

    def __call__(self, path: Path) -> Decoded:
        image = _load(path)
        if image.mode in ("1", "P"):
            return self._read_palette(path, image)
        if len(image.getbands()) > 1 or (image.mode == "L" and self.greys_are_colours):
            return self._read_colours(path, image)
        classes = {level: self._class_of_id(path, level) for level in _levels(image)}
        return Decoded(_look_up(np.asarray(image), classes), {})

    def _read_palette(self, path: Path, image: Image.Image) -> Decoded:
        """Indices are ids, unless the colours say otherwise: editors reorder a palette at will."""
        indices = np.asarray(image, np.uint8)
        flat = bytes(image.getpalette() or (*BLACK, *WHITE)).ljust(3 * 256, b"\0")
        palette = list(zip(flat[::3], flat[1::3], flat[2::3], strict=True))
        used = {index: palette[index] for index in _levels(Image.fromarray(indices))}
        if used.get(IGNORED) == BLACK:  # only the padding of a short palette
            del used[IGNORED]
        if self._are_ids(used.values()) and not {*used.values()} <= {BLACK, WHITE}:
            classes = {index: self.by_id[colour[0]] for index, colour in used.items()}
        elif any(starmap(self._contradicts, used.items())):
            classes = {index: self._class_of_colour(path, used[index]) for index in used}
        else:
            classes = {index: self._class_of_id(path, index) for index in used}
        # A colour that the palette repeats says nothing about its index.
        legend = {colour: classes[i] for i, colour in used.items() if palette.index(colour) == i}
        return Decoded(_look_up(indices, {IGNORED: IGNORED} | classes), legend)

    def _read_colours(self, path: Path, image: Image.Image) -> Decoded:
        """Transparent pixels count as black."""
        pixels = np.asarray(image.convert("RGBA")).view(np.uint32).ravel()
        # A mask is made of long runs of one colour, so each run is looked up once.
        starts = np.flatnonzero(np.r_[True, pixels[1:] != pixels[:-1]])
        codes, code_of_run = np.unique(pixels[starts], return_inverse=True)
        found = codes.view(np.uint8).reshape(-1, 4)
        if len(found) > _MOST_COLOURS or not np.isin(found[:, 3], (0, 255)).all():
            raise InputError(f"{path} has blended colours: save masks without smoothing")
        colours = [(r, g, b) if alpha else BLACK for r, g, b, alpha in found.tolist()]
        if found[:, 3].all() and self._are_ids(colours):
            legend = {colour: self.by_id[colour[0]] for colour in colours}
        else:
            legend = {colour: self._class_of_colour(path, colour) for colour in colours}
        runs = np.array([legend[colour] for colour in colours], np.uint8)[code_of_run]
        mask = runs.repeat(np.diff(starts, append=len(pixels)))
        return Decoded(mask.reshape(image.height, image.width), legend)

    def _contradicts(self, index: int, colour: Colour) -> bool:
        """Whether a palette's entry has the colour, or nearly, of another class than its own."""
        near = (each for each in self.by_colour if math.dist(each, colour) <= _NEAR)
        classes = self.by_colour.get(colour) or [i for each in near for i in self.by_colour[each]]
        return bool(classes) and self.by_id.get(index) not in classes

    def _are_ids(self, colours: Collection[Colour]) -> bool:
        """Whether these are ids, saved as the three equal channels of a grey."""
        are_listed = all(colour in self.by_colour for colour in colours)
        return not are_listed and all(_is_grey(c) and c[0] in self.by_id for c in colours)

    def _class_of_id(self, path: Path, label_id: int) -> int:
        if label_id not in self.by_id:
            last = max(known for known in self.by_id if known != IGNORED)
            ignored = f", and {IGNORED} is ignored" if IGNORED in self.by_id else ""
            raise InputError(f"{path} holds label id {label_id}, but ids are 0 to {last}{ignored}")
        return self.by_id[label_id]

    def _class_of_colour(self, path: Path, colour: Colour) -> int:
        classes = self.by_colour.get(colour, ())
        if len(classes) > 1:
            raise InputError(f"{path} holds the colour {colour_code(colour)}, which classes share")
        if not classes:
            raise InputError(
                f"{path} is read by its RGB colours, but no class has {colour_code(colour)}. In "
                "classes.txt, each colour follows the name of its class, or else __ignore__"
            )
        return classes[0]


def _load(path: Path) -> Image.Image:
    with reading(path, "a mask"), Image.open(path) as image:
        check_pixel_count(path, *image.size)
        if image.format in _LOSSY_FORMATS:
            raise ValueError(f"{image.format} blurs labels; save masks as PNG")
        if image.mode == "F":
            raise ValueError("it holds floating-point numbers, not class ids")
        if getattr(image, "is_animated", False):
            raise ValueError("it holds several pictures")
        ImageOps.exif_transpose(image, in_place=True)
        return image


def _levels(image: Image.Image) -> list[int]:
    """The values that occur in an image of one channel."""
    if image.mode == "L":
        return [level for level, count in enumerate(image.histogram()) if count]
    return [int(level) for level in np.unique(np.asarray(image))]


def _look_up(values: NDArray[np.integer], classes: Mapping[int, int]) -> NDArray[np.uint8]:
    table = np.zeros(max(classes) + 1, np.uint8)
    table[list(classes)] = list(classes.values())
    return table.take(values)


def _is_grey(colour: Colour) -> bool:
    return len(set(colour)) == 1
