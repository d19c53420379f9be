"""Image files as RGB arrays. A file may hold several pictures: pages, or an animation."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import accumulate, groupby
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, ImageSequence
from PIL.TiffImagePlugin import TiffImageFile

from segsnn.golden.errors import InputError
from segsnn.sw.frames import Pixels
from segsnn.sw.readers.files import check_not_a_stream, list_folder, reading
from segsnn.sw.readers.footage import Footage, Loader, check_pixel_count, numbered, to_8_bits

IMAGE_SUFFIXES = {
    *(".png", ".apng", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".avif", ".ppm", ".pgm")
}
_ANIMATIONS = ("PNG", "WEBP", "AVIF")  # a JPEG's further pictures are previews and depth maps
_THUMBNAIL_OR_MASK = 0b101  # in a TIFF page's NewSubfileType


class _Picture(NamedTuple):
    name: str
    path: Path
    page: int | None  # none in a file of one picture


def read_image(path: Path, bit_depth: int | None = None) -> Pixels:
    """The image upright, as a viewer shows it. `bit_depth` is that of data stored in 16 bits."""
    with _open(path) as image:
        return _decode(path, image, bit_depth)


def list_images(folder: Path) -> list[Path]:
    """The folder's images in natural order. No two share a stem, which names the mask."""
    by_stem: dict[str, Path] = {}
    for path in list_folder(folder):
        if path.suffix.lower() in IMAGE_SUFFIXES and not path.is_dir():
            check_not_a_stream(path)
            if (twin := by_stem.setdefault(path.stem, path)) != path:
                raise InputError(
                    f"{twin} and {path} would share the mask {path.stem}.png: rename one"
                )
    return list(by_stem.values())


def image_footage(path: Path, bit_depth: int | None) -> Footage:
    """One file. Several pictures in it are named and timed as a video's frames are."""
    pictures = _pictures(path)
    loaders = partial(_loaders, pictures, bit_depth)
    if len(pictures) == 1:
        return Footage([path.stem], loaders)
    return Footage(numbered(len(pictures)), loaders, _animation_times(path, pictures))


def folder_footage(folder: Path, bit_depth: int | None) -> Footage:
    pictures = [picture for path in list_images(folder) for picture in _pictures(path)]
    names = [picture.name for picture in pictures]
    if shared := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{folder}: an image and a page would share the mask {shared[0]}.png")
    return Footage(names, partial(_loaders, pictures, bit_depth))


@contextmanager
def _open(path: Path) -> Iterator[Image.Image]:
    with reading(path, "an image"), Image.open(path) as image:
        check_pixel_count(path, *image.size)
        yield image


def _pictures(path: Path) -> list[_Picture]:
    pages = [0]
    with ExitStack() as stack:
        try:
            image = stack.enter_context(_open(path))
        except InputError:
            pass  # to be refused in its turn, if it is among the frames selected
        else:
            pages = _pages(image)
    if len(pages) == 1:
        return [_Picture(path.stem, path, pages[0] or None)]
    names = (f"{path.stem}_{number}" for number in numbered(len(pages)))
    return [_Picture(name, path, page) for name, page in zip(names, pages, strict=True)]


def _pages(image: Image.Image) -> list[int]:
    if isinstance(image, TiffImageFile):
        tags = (image.tag_v2 for _ in ImageSequence.Iterator(image))
        kinds = [each.get(ExifTags.Base.NewSubfileType, 0) for each in tags]
        return [page for page, kind in enumerate(kinds) if not kind & _THUMBNAIL_OR_MASK] or [0]
    if image.format in _ANIMATIONS:
        poster = int(image.info.get("default_image", False))  # shown only in place of the animation
        return list(range(poster, getattr(image, "n_frames", 1)))
    return [0]


def _animation_times(path: Path, pictures: Sequence[_Picture]) -> list[int] | None:
    durations = []
    with _open(path) as image:
        if image.format not in _ANIMATIONS:
            return None
        for picture in pictures[:-1]:
            image.seek(picture.page or 0)
            image.load()  # which is when WebP and AVIF learn it
            durations.append(round(1000 * image.info["duration"]))
    return list(accumulate(durations, initial=0)) if all(durations) else None


def _loaders(
    pictures: Sequence[_Picture], bit_depth: int | None, indices: range
) -> Iterator[Loader]:
    for path, group in groupby((pictures[index] for index in indices), lambda each: each.path):
        pages = [picture.page for picture in group if picture.page is not None]
        if not pages:
            yield partial(read_image, path, bit_depth)
            continue
        with _open(path) as image:  # in turn, since each picture of an animation builds on the last
            for page in pages:
                image.seek(page)
                check_pixel_count(path, *image.size)
                yield partial(np.asarray, _decode(path, image, bit_depth))


def _decode(path: Path, image: Image.Image, bit_depth: int | None) -> Pixels:
    if image.mode == "F":
        raise ValueError("floating-point pixels have no known range")
    if image.mode.startswith("I"):
        grey = np.asarray(ImageOps.exif_transpose(image))
        return np.dstack([to_8_bits(path, grey, bit_depth or _stated_depth(image))] * 3)
    if _has_16_bit_colour(image):  # of which Pillow would keep the high bytes alone
        image.load()  # for its refusal of a damaged file
        page, flags = image.tell(), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH
        _, (deep,) = cv2.imdecodemulti(np.memmap(path, mode="r"), flags, range=(page, page + 1))
        return to_8_bits(path, np.asarray(deep, np.uint16), bit_depth or _stated_depth(image))
    upright = ImageOps.exif_transpose(image)
    return np.asarray(upright if upright.mode == "RGB" else upright.convert("RGB"))


def _has_16_bit_colour(image: Image.Image) -> bool:
    """Only the arguments of Pillow's decoder tell: a raw mode, or a PPM's greatest value."""
    arguments = str([tile.args for tile in getattr(image, "tile", ())])
    return image.format in ("PNG", "TIFF", "PPM") and (";16" in arguments or "65535" in arguments)


def _stated_depth(image: Image.Image) -> int | None:
    """A TIFF may pack 12 bits a pixel, or state its greatest value."""
    if not isinstance(image, TiffImageFile):
        return None
    stored = int(np.max(image.tag_v2[ExifTags.Base.BitsPerSample]))
    greatest = int(np.max(image.tag_v2.get(ExifTags.Base.MaxSampleValue, 2**stored - 1)))
    return {2**bits - 1: bits for bits in (10, 12, 14)}.get(greatest)
