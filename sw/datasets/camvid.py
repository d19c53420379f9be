"""CamVid in 11 classes, as SegNet's authors split it."""

from pathlib import Path

from segsnn.sw.datasets.class_list import class_list_of
from segsnn.sw.datasets.labelled import Dataset
from segsnn.sw.datasets.mask_images import MaskImages
from segsnn.sw.datasets.pairing import child, pair_folders
from segsnn.sw.datasets.standard_classes import CAMVID_CLASSES

_MASKS = MaskImages.of(class_list_of(CAMVID_CLASSES), ignored_ids=[len(CAMVID_CLASSES)])


def is_camvid(path: Path) -> bool:
    return bool(_mask_folders(path))


def open_camvid(path: Path) -> Dataset:
    splits = {
        split: pair_folders(child(path, split), masks, f"CamVid {split}")
        for split, masks in _mask_folders(path).items()
    }
    return Dataset.of(path, "CamVid", CAMVID_CLASSES, splits, _MASKS)


def _mask_folders(path: Path) -> dict[str, Path]:
    folders = {split: child(path, f"{split}annot") for split in ("train", "val", "test")}
    return {split: folder for split, folder in folders.items() if folder.exists()}
