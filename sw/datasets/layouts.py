"""The labelled data sets that `train` and `eval` read: DSEC-Semantic, CamVid, a plain folder."""

import colorsys
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from PIL import Image

from segsnn.golden.errors import InputError
from segsnn.golden.model import MAX_CLASSES
from segsnn.sw.datasets.labelled import Colour, Dataset, Mask, Sample
from segsnn.sw.frames import Pixels
from segsnn.sw.output.pictures import palette_mask
from segsnn.sw.readers import dsec
from segsnn.sw.readers.files import list_folder, reading
from segsnn.sw.readers.images import list_images

SPLITS = ("train", "val", "test")

CAMVID_CLASSES = {
    "sky": (70, 130, 180),
    "building": (70, 70, 70),
    "pole": (153, 153, 153),
    "road": (128, 64, 128),
    "pavement": (244, 35, 232),
    "tree": (107, 142, 35),
    "sign": (220, 220, 0),
    "fence": (190, 153, 153),
    "car": (0, 0, 142),
    "pedestrian": (220, 20, 60),
    "bicyclist": (119, 11, 32),
}
DSEC_CLASSES = {
    "background": (0, 0, 0),
    "building": (70, 70, 70),
    "fence": (190, 153, 153),
    "person": (220, 20, 60),
    "pole": (153, 153, 153),
    "road": (128, 64, 128),
    "sidewalk": (244, 35, 232),
    "vegetation": (107, 142, 35),
    "car": (0, 0, 142),
    "wall": (102, 102, 156),
    "traffic sign": (220, 220, 0),
}
DSEC_SPLITS = {
    "train": [f"zurich_city_0{number}_a" for number in (0, 1, 2, 4, 5, 6, 7, 8)],
    "test": ["zurich_city_13_a", "zurich_city_14_c", "zurich_city_15_a"],
}
DSEC_SKIPPED_FRAMES = 6  # at the start of each sequence, as in published results

_CLASS_LINE = re.compile(r"(?P<name>.*?)(?:[\s,;]+#(?P<colour>[0-9a-fA-F]{6}))?")
_GOLDEN_RATIO = 0.618034


def open_dataset(path: str | Path, split: str = "test", chosen: Sequence[str] = ()) -> Dataset:
    """Recognise the layout under `path`, and pair every image with its mask.

    `chosen` names DSEC sequences that make up `split`, in place of the official splits.
    """
    path = Path(path)
    if not path.is_dir():
        raise InputError(f"{path}: {'not a' if path.exists() else 'no such'} folder")
    entries = _entries(path)
    plain = _is_plain(path)
    if plain and chosen:
        raise InputError(f"--sequences: only DSEC has them, and {path} is not DSEC")
    if "classes.txt" in entries:
        return _open_folder(path, entries)
    if plain:
        return _open_camvid(path, entries)
    if sequences := dsec.find_sequences(path):
        present = [sequence.name for sequence in sequences]
        for name in (name for name in chosen if name not in present):
            raise InputError(f"--sequences: {path} has no {name}, only {', '.join(present)}")
        return _open_dsec(path, sequences, {split: chosen} if chosen else DSEC_SPLITS)
    raise InputError(
        f"{path} is not a labelled data set: it has no DSEC sequence, no trainannot/ as CamVid "
        "has, and no classes.txt beside images/ and masks/"
    )


def is_labelled(path: Path) -> bool:
    return path.is_dir() and (_is_plain(path) or bool(labelled_sequences(path)))


def labelled_sequences(path: Path) -> set[str]:
    """The names of those of DSEC under `path`."""
    found = dsec.find_sequences(path) if path.is_dir() else []
    return {sequence.name for sequence in found if sequence.find(dsec.LABELS)}


def _is_plain(path: Path) -> bool:
    return bool(_entries(path).keys() & {"classes.txt", *(f"{split}annot" for split in SPLITS)})


def read_classes(path: Path) -> dict[str, Colour]:
    """A name on each line, in the order of the ids, and after it perhaps a colour, `#rrggbb`."""
    with reading(path, "UTF-8 text"):
        lines = path.read_text("utf-8-sig").splitlines()
    classes: dict[str, Colour] = {}
    for number, line in enumerate(lines, 1):
        match = _CLASS_LINE.fullmatch(line.strip())
        if not match or not match["name"] or match["name"].startswith("#"):
            continue
        name = match["name"]
        if re.search(r"[#\0]|^\d+[\s,;:]", name):
            raise InputError(f"{path}: line {number}, {line!r}, is not NAME or NAME #rrggbb")
        if name.casefold() in map(str.casefold, classes):
            raise InputError(f"{path}: line {number} names {name!r} a second time")
        spread = colorsys.hsv_to_rgb(len(classes) * _GOLDEN_RATIO % 1, 0.75, 230)
        red, green, blue = bytes.fromhex(match["colour"]) if match["colour"] else map(round, spread)
        classes[name] = red, green, blue
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise InputError(f"{path} names {len(classes)} classes, not 2 to {MAX_CLASSES}")
    return classes


def write_folder(path: Path, like: Dataset, frames: Iterable[tuple[str, Pixels, Mask]]) -> None:
    """A plain data set with the classes of `like`. It opens only once it is complete."""
    for part in ("images", "masks"):
        (path / part).mkdir(parents=True)
    for name, pixels, mask in frames:
        Image.fromarray(pixels).save(path / "images" / f"{name}.png")
        palette_mask(mask, like.colours).save(path / "masks" / f"{name}.png")
    pairs = zip(like.classes, like.colours, strict=True)
    lines = (f"{name} #{bytes(colour).hex()}\n" for name, colour in pairs)
    (path / "classes.txt").write_text("".join(lines), "utf-8")


def _entries(folder: Path) -> dict[str, Path]:
    return {entry.name.casefold(): entry for entry in list_folder(folder)}


def _open_folder(path: Path, entries: dict[str, Path]) -> Dataset:
    classes = read_classes(entries["classes.txt"])
    homes = {split: entries[split] for split in SPLITS if split in entries} or {"train": path}
    splits = {}
    for split, home in homes.items():
        parts = _entries(home)
        splits[split] = _pair(*(parts.get(name, home / name) for name in ("images", "masks")))
    return _dataset(path, "folder", classes, splits)


def _open_camvid(path: Path, entries: dict[str, Path]) -> Dataset:
    splits = {
        split: _pair(entries.get(split, path / split), entries[f"{split}annot"])
        for split in SPLITS
        if f"{split}annot" in entries
    }
    return _dataset(path, "CamVid", CAMVID_CLASSES, splits, unlabelled=len(CAMVID_CLASSES))


def _open_dsec(
    path: Path, sequences: Sequence[dsec.DsecSequence], wanted: Mapping[str, Sequence[str]]
) -> Dataset:
    splits: dict[str, list[Sample]] = {}
    for sequence in sequences:
        for split in (split for split, names in wanted.items() if sequence.name in names):
            folder = sequence.require(dsec.LABELS)
            masks = [mask for mask in list_images(folder) if mask.stem.isdecimal()]
            pairs = _match(sequence.frame_folder, sequence.frames, folder, masks)
            above = (sequence.frame_folder, *sequence.frame_folder.parents)
            home = next(place for place in above if place.name.startswith(sequence.name))
            splits.setdefault(split, []).extend(
                Sample(image, mask, home, sequence)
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
    return _dataset(path, kind, DSEC_CLASSES, splits)


def _dataset(
    path: Path,
    kind: str,
    classes: dict[str, Colour],
    splits: dict[str, list[Sample]],
    **options: int,
) -> Dataset:
    return Dataset(
        path=path,
        kind=kind,
        classes=tuple(classes),
        colours=tuple(classes.values()),
        splits={split: samples for split, samples in splits.items() if samples},
        **options,
    )


def _pair(images: Path, masks: Path) -> list[Sample]:
    for folder in (images, masks):
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder")
    pairs = _match(images, list_images(images), masks, list_images(masks))
    return [Sample(image, mask, images) for image, mask in pairs]


def _match(
    image_folder: Path, images: Sequence[Path], mask_folder: Path, masks: Sequence[Path]
) -> list[tuple[Path, Path]]:
    """Pair by name, never by position."""
    if not images:
        raise InputError(f"{image_folder} holds no images")
    by_stem = {mask.stem: mask for mask in masks}
    pairs = []
    for image in images:
        if (mask := by_stem.pop(image.stem, None)) is None:
            raise InputError(f"{image} has no mask {image.stem}.png in {mask_folder}")
        pairs.append((image, mask))
    if by_stem:
        raise InputError(f"{next(iter(by_stem.values()))} has no image in {image_folder}")
    return pairs
