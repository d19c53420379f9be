"""A user's own data set: images with masks or with labelme's files, perhaps in splits."""

from pathlib import Path
from typing import NamedTuple

from segsnn.golden.errors import InputError
from segsnn.sw.datasets import labelme
from segsnn.sw.datasets.class_list import check_class_count, display_colours, read_class_list
from segsnn.sw.datasets.labelled import Dataset
from segsnn.sw.datasets.mask_images import MaskImages
from segsnn.sw.datasets.pairing import child, contents, pair_folders

_SPLIT_FOLDERS = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation"),
    "test": ("test", "testing"),
}


class _Home(NamedTuple):
    """Where the files of one split lie."""

    images: Path
    labels: Path
    is_labelme: bool

    @property
    def exists(self) -> bool:
        return self.images.is_dir() and self.labels.is_dir()


def is_own_folder(path: Path) -> bool:
    return "classes.txt" in contents(path) or any(h.is_labelme for h in _homes(path).values())


def open_own_folder(path: Path) -> Dataset:
    homes, entries = _homes(path), contents(path)
    splits = {}
    for split, (images, labels, is_labelme) in homes.items():
        pair = labelme.pair_label_files if is_labelme else pair_folders
        part = "images" if images in (path, entries.get("images")) else split
        splits[split] = pair(images, labels, f"{path.resolve().name} {part}")
    samples = [sample for split in splits.values() for sample in split]
    if not any(home.is_labelme for home in homes.values()):
        listed = read_class_list(entries["classes.txt"])
        masks = MaskImages.of(listed).fitted_to(sample.mask for sample in samples)
        return Dataset.of(path, "folder", display_colours(listed), splits, masks)
    for home in (home for home in homes.values() if not home.is_labelme):
        raise InputError(f"{home.labels} has masks, but another split has labelme's JSON")
    if file := entries.get("classes.txt") or entries.get("labels.txt"):
        listed = read_class_list(file)
    else:
        check_class_count(path, listed := labelme.classes_drawn(samples))
    drawings = labelme.LabelFiles(listed, samples)
    return Dataset.of(path, "labelme", display_colours(listed), splits, drawings)


def _homes(path: Path) -> dict[str, _Home]:
    """Files outside the splits are no part of any: the splits may have been copied from them."""
    homes = {}
    for split, names in _SPLIT_FOLDERS.items():
        places = [_home_in(child(path, name)) for name in names]
        places += [_home_in(path, name) for name in names]
        if found := [home for home in places if home.exists]:
            homes[split] = found[0]
        elif child(path, split).is_dir():
            homes[split] = places[0]  # to be refused for what it lacks
    return homes or {"train": _home_in(path)}


def _home_in(folder: Path, subfolder: str = "") -> _Home:
    images, masks = (child(child(folder, name), subfolder) for name in ("images", "masks"))
    if labelme.has_label_files(masks):
        return _Home(images, masks, True)
    if not masks.is_dir():
        for place in (images,) if subfolder else (images, folder):
            if labelme.has_label_files(place):
                return _Home(images if images.is_dir() else place, place, True)
    return _Home(images, masks, False)
