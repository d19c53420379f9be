"""Image files as RGB arrays."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from segsnn.golden.errors import InputError
from segsnn.sw.frames import Pixels
from segsnn.sw.readers.files import list_folder, reading

IMAGE_SUFFIXES = {
    ".png",
    ".jpg",
    ".jpeg",
    ".bmp",
    ".tif",
    ".tiff",
    ".webp",
    ".avif",
    ".ppm",
    ".pgm",
}
MAX_PIXELS = 8192 * 8192


class Footage(NamedTuple):
    """Frames yet to be decoded. `loaders` gives one for each index; any thread may call it."""

    names: Sequence[str]
    loaders: Callable[[range], Iterator[Callable[[], Pixels]]]
    times: Sequence[int] | None = None  # microseconds


def check_pixel_count(path: Path, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{path}: {width}x{height} is over the limit of {MAX_PIXELS:,} pixels")


def to_rgb(image: Image.Image) -> Pixels:
    """8-bit RGB from any integer mode. Alpha is dropped."""
    if image.mode == "F":
        raise ValueError("floating-point pixels have no known range")
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey instead of scaling it
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def read_image(path: Path) -> Pixels:
    """The image upright, as a viewer shows it."""
    with reading(path, "an image"), Image.open(path) as image:
        check_pixel_count(path, *image.size)
        ImageOps.exif_transpose(image, in_place=True)
        return to_rgb(image)


def list_images(folder: Path) -> list[Path]:
    """The folder's images in natural order. No two share a stem, which names the mask."""
    by_stem: dict[str, Path] = {}
    for path in list_folder(folder):
        is_image = path.suffix.lower() in IMAGE_SUFFIXES and not path.is_dir()
        if is_image and (twin := by_stem.setdefault(path.stem, path)) != path:
            raise InputError(f"{twin} and {path} would share the mask {path.stem}.png: rename one")
    return list(by_stem.values())


def image_footage(paths: Sequence[Path], read: Callable[[Path], Pixels] = read_image) -> Footage:
    return Footage(
        [path.stem for path in paths], lambda indices: (partial(read, paths[i]) for i in indices)
    )
