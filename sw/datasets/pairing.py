"""Finding a data set's folders, and the mask of each image."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from segsnn.golden.errors import InputError
from segsnn.sw.datasets.labelled import Sample
from segsnn.sw.readers.files import list_folder
from segsnn.sw.readers.images import list_images


def contents(folder: Path) -> dict[str, Path]:
    """By name, in lower case. What is not a folder has none."""
    return {path.name.casefold(): path for path in list_folder(folder)} if folder.is_dir() else {}


def child(folder: Path, name: str) -> Path:
    """`folder / name`, in whatever letter case it has there."""
    entries = folder.iterdir() if folder.is_dir() and not (folder / name).exists() else ()
    return next(
        (path for path in entries if path.name.casefold() == name.casefold()), folder / name
    )


def images_by_name(folder: Path, ending: str = "") -> dict[str, Path]:
    """The images whose stems have this ending, by the rest of the stem."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    found = (path for path in list_images(folder) if path.stem.endswith(ending))
    return {path.stem.removesuffix(ending): path for path in found}


def pair_folders(images: Path, masks: Path, origin: str) -> list[Sample]:
    pairs = pair_by_name(images, images_by_name(images), masks, images_by_name(masks))
    return [Sample(image, mask, images, origin) for image, mask in pairs]


def pair_by_name(
    image_folder: Path, images: Mapping[str, Path], mask_folder: Path, masks: Mapping[str, Path]
) -> Sequence[tuple[Path, Path]]:
    if not images:
        raise InputError(f"{image_folder} holds no images")
    for name, image in images.items():
        if name not in masks:
            raise InputError(f"{image} has no mask named {name} in {mask_folder}")
    for name, mask in masks.items():
        if name not in images:
            raise InputError(f"{mask} has no image in {image_folder}")
    return [(image, masks[name]) for name, image in images.items()]
