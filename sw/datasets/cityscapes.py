"""Cityscapes, and KITTI's semantic frames, which have Cityscapes' labels."""

from pathlib import Path

from segsnn.golden.errors import InputError
from segsnn.sw.datasets.class_list import class_list_of
from segsnn.sw.datasets.class_map import NO_CLASS
from segsnn.sw.datasets.labelled import IGNORED, Dataset, Sample
from segsnn.sw.datasets.mask_images import MaskImages
from segsnn.sw.datasets.pairing import child, contents, images_by_name, pair_by_name, pair_folders
from segsnn.sw.datasets.standard_classes import CITYSCAPES_CLASSES

# From helpers/labels.py of cityscapesScripts. Its evaluation ignores the other label ids.
_LABEL_IDS = (7, 8, 11, 12, 13, 17, *range(19, 29), 31, 32, 33)
_VOID_COLOURS = (
    (0, 0, 0),  # unlabeled, ego vehicle, rectification border, out of roi, static
    (111, 74, 0),  # dynamic
    (81, 0, 81),  # ground
    (250, 170, 160),  # parking
    (230, 150, 140),  # rail track
    (180, 165, 180),  # guard rail
    (150, 100, 100),  # bridge
    (150, 120, 90),  # tunnel
    (0, 0, 90),  # caravan
    (0, 0, 110),  # trailer
)
_COLOURS = class_list_of(CITYSCAPES_CLASSES)
_TRAIN_ID_MASKS = MaskImages.of(_COLOURS)
_LABEL_ID_MASKS = MaskImages(
    dict.fromkeys(range(34), IGNORED) | {label: index for index, label in enumerate(_LABEL_IDS)},
    _TRAIN_ID_MASKS.by_colour,
)
_COLOUR_MASKS = MaskImages(
    _LABEL_ID_MASKS.by_id, MaskImages.of({**_COLOURS, NO_CLASS: _VOID_COLOURS}).by_colour
)

# In order of preference. Only ids tell a pole from a group of poles, which is ignored.
_KITTI_FOLDERS = {"semantic": _LABEL_ID_MASKS, "semantic_rgb": _COLOUR_MASKS}
_CITYSCAPES_ENDINGS = {
    "_gtFine_labelIds": _LABEL_ID_MASKS,
    "_gtFine_labelTrainIds": _TRAIN_ID_MASKS,
    "_gtFine_color": _COLOUR_MASKS,
}
_CITYSCAPES_SPLITS = ("train", "val")  # the masks of `test` mark only what is to be ignored


def is_kitti(path: Path) -> bool:
    return "image_2" in contents(_kitti_home(path))


def open_kitti(path: Path) -> Dataset:
    """Its `testing` frames have no labels."""
    home = _kitti_home(path)
    for name, reader in _KITTI_FOLDERS.items():
        if masks := contents(home).get(name):
            samples = pair_folders(child(home, "image_2"), masks, "KITTI training")
            return Dataset.of(path, "KITTI", CITYSCAPES_CLASSES, {"train": samples}, reader)
    raise InputError(f"{home} has KITTI's image_2/, but neither semantic/ nor semantic_rgb/")


def is_cityscapes(path: Path) -> bool:
    return _unpacked(path, "gtFine").is_dir()


def open_cityscapes(path: Path) -> Dataset:
    images, masks = _unpacked(path, "leftImg8bit"), _unpacked(path, "gtFine")
    cities = [
        (split, city)
        for split in _CITYSCAPES_SPLITS
        for city in contents(child(images, split)).values()
        if city.is_dir()
    ]
    if not cities:
        raise InputError(f"{images} has no cities in train/ or val/, and only those have labels")
    splits: dict[str, list[Sample]] = {}
    folders = [child(child(masks, split), city.name) for split, city in cities]
    ending = _mask_ending(folders[0])
    for (split, city), folder in zip(cities, folders, strict=True):
        pairs = pair_by_name(
            city, images_by_name(city, "_leftImg8bit"), folder, images_by_name(folder, ending)
        )
        origin = f"Cityscapes {city.name}"
        splits.setdefault(split, []).extend(Sample(*pair, city, origin) for pair in pairs)
    return Dataset.of(path, "Cityscapes", CITYSCAPES_CLASSES, splits, _CITYSCAPES_ENDINGS[ending])


def _kitti_home(path: Path) -> Path:
    return contents(path).get("training", path)


def _unpacked(path: Path, name: str) -> Path:
    """A part of Cityscapes, which may still lie in a folder named after its archive."""
    return child(contents(path).get(f"{name}_trainvaltest".casefold(), path), name)


def _mask_ending(folder: Path) -> str:
    for ending in _CITYSCAPES_ENDINGS:
        if images_by_name(folder, ending):
            return ending
    raise InputError(f"{folder} has no masks whose names end in {' or '.join(_CITYSCAPES_ENDINGS)}")
