"""Recognises the labelled data sets that `train` and `eval` read."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from segsnn.golden.errors import InputError, Option
from segsnn.sw.datasets import camvid, cityscapes, own_folder
from segsnn.sw.datasets.class_list import class_list_of, display_colours, read_class_list
from segsnn.sw.datasets.labelled import Colour, Dataset, Sample
from segsnn.sw.datasets.mask_images import MaskImages
from segsnn.sw.datasets.pairing import child, contents, images_by_name, pair_by_name
from segsnn.sw.datasets.standard_classes import DSEC_CLASSES
from segsnn.sw.readers import dsec

_LAYOUTS = (
    (own_folder.is_own_folder, own_folder.open_own_folder),
    (camvid.is_camvid, camvid.open_camvid),
    (cityscapes.is_cityscapes, cityscapes.open_cityscapes),
    (cityscapes.is_kitti, cityscapes.open_kitti),
)

DSEC_SPLITS = {
    "train": [f"zurich_city_0{number}_a" for number in (0, 1, 2, 4, 5, 6, 7, 8)],
    "test": ["zurich_city_13_a", "zurich_city_14_c", "zurich_city_15_a"],
}
DSEC_SKIPPED_FRAMES = 6  # at the start of each sequence, as in published results


def open_dataset(
    path: str | Path,
    split: str = "test",
    chosen: Sequence[str] = (),
    *,
    bit_depth: int | None = None,
) -> Dataset:
    """Recognise the layout under `path`, and pair every image with its mask.

    `chosen` names DSEC sequences that make up `split`, in place of the official splits.
    `bit_depth` is that of images stored in 16 bits.
    """
    path = Path(path)
    if not path.is_dir():
        raise InputError(f"{path}: {'not a' if path.exists() else 'no such'} folder")
    for recognises, opens in _LAYOUTS:
        if recognises(path):
            if chosen:
                raise InputError(
                    f"{Option('sequences')}: only DSEC has them, and {path} is not DSEC"
                )
            return _with_bit_depth(opens(path), bit_depth)
    if sequences := dsec.find_sequences(path):
        present = [sequence.name for sequence in sequences]
        for name in (name for name in chosen if name not in present):
            raise InputError(
                f"{Option('sequences')}: {path} has no {name}, only {', '.join(present)}"
            )
        return _open_dsec(path, sequences, {split: chosen} if chosen else DSEC_SPLITS)
    if "images" in contents(path) or "images" in contents(child(path, "train")):
        raise InputError(
            f"{path} has no classes.txt. It names a class on each line, in the order of the ids, "
            "and for masks in colour gives the colours too: road #ff0000 #0000ff"
        )
    raise InputError(
        f"{path} is not a labelled data set: it has no classes.txt beside images/ and masks/, no "
        "JSON of labelme's, no DSEC sequence, no trainannot/ as CamVid has, no gtFine/ as "
        "Cityscapes has, and no image_2/ as KITTI has"
    )


def is_labelled(path: Path) -> bool:
    return any(recognises(path) for recognises, _ in _LAYOUTS) or bool(labelled_sequences(path))


def labelled_sequences(path: Path) -> set[str]:
    """The names of those of DSEC under `path`."""
    found = dsec.find_sequences(path) if path.is_dir() else []
    return {sequence.name for sequence in found if sequence.find(dsec.LABELS)}


def read_classes(path: Path) -> dict[str, Colour]:
    """A name on each line, in the order of the ids, and after it perhaps a colour, `#rrggbb`."""
    return display_colours(read_class_list(path))


def _with_bit_depth(dataset: Dataset, bit_depth: int | None) -> Dataset:
    splits = {
        split: [replace(sample, bit_depth=bit_depth) for sample in samples]
        for split, samples in dataset.splits.items()
    }
    return replace(dataset, splits=splits)


def _open_dsec(
    path: Path, sequences: Sequence[dsec.DsecSequence], wanted: Mapping[str, Sequence[str]]
) -> Dataset:
    splits: dict[str, list[Sample]] = {}
    for sequence in sequences:
        for split in (split for split, names in wanted.items() if sequence.name in names):
            folder = sequence.require(dsec.LABELS)
            masks = {n: mask for n, mask in images_by_name(folder).items() if n.isdecimal()}
            frames = {frame.stem: frame for frame in sequence.frames}
            pairs = pair_by_name(sequence.frame_folder, frames, folder, masks)
            above = (sequence.frame_folder, *sequence.frame_folder.parents)
            home = next(place for place in above if place.name.startswith(sequence.name))
            splits.setdefault(split, []).extend(
                Sample(image, mask, home, sequence.name, sequence)
                for image, mask in pairs
                if int(image.stem) >= DSEC_SKIPPED_FRAMES
            )
    if not any(splits.values()):
        names = ", ".join(name for names in wanted.values() for name in names)
        raise InputError(
            f"{path} has no labelled frames, past the first {DSEC_SKIPPED_FRAMES}, of "
            f"DSEC-Semantic's sequences: {names}"
        )
    present = {sequence.name for sequence in sequences}
    missing = [name for split in splits for name in wanted[split] if name not in present]
    kind = f"DSEC (without {', '.join(missing)})" if missing else "DSEC"
    reader = MaskImages.of(class_list_of(DSEC_CLASSES))
    return Dataset.of(path, kind, DSEC_CLASSES, splits, reader)
