"""From labelled data sets and unlabelled footage to a data set of model labels."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from segsnn.golden.errors import InputError
from segsnn.sw.datasets.labelled import Dataset
from segsnn.sw.frames import Frame, resize
from segsnn.sw.readers import dsec
from segsnn.sw.readers.files import list_folder
from segsnn.sw.readers.images import list_images
from segsnn.sw.readers.recording import Recording, open_recordings
from segsnn.sw.readers.video import VIDEO_SUFFIXES
from segsnn.sw.scoring.confusion import Confusion
from segsnn.sw.teacher.folder import TaughtFolder
from segsnn.sw.teacher.teacher import Teacher
from segsnn.sw.training.mix import VALIDATION_FRAMES, Source, digest, evenly


class Outcome(NamedTuple):
    frames: int
    resumed_at: int
    val_miou: float | None  # the teacher's, on the first data set; None without a val split


def label_footage(
    sources: Sequence[Source],
    footage: Path,
    out: Path,
    *,
    frames: slice,
    backbone: str,
    bit_depth: int | None = None,
) -> Outcome:
    """Label with the classes of the first source, or resume the same job."""
    like = sources[0].dataset
    recordings = [
        _with_prefix(recording, above)
        for above, path in _inputs(footage, skipped=out.resolve())
        for recording in open_recordings(
            path, frames=frames, events=None, bit_depth=bit_depth, fit=True
        )
    ]
    names = [name for recording in recordings for name in recording.names]
    if not names:
        raise InputError(f"{footage} holds no images or videos, at any depth")
    for name, count in Counter(map(str.casefold, names)).most_common(1):
        if count > 1:
            raise InputError(f"{footage}: {count} frames would be named {name}: rename one")
    settings = {
        "backbone": backbone,
        "classes": like.classes,
        "data sets": [[s.dataset.kind, len(s.samples), digest(s.ids.tobytes())] for s in sources],
        "frames": digest("\0".join(names).encode()),
    }
    folder = TaughtFolder(out, like, settings)
    with folder.claimed():
        teacher = Teacher(backbone, like)
        if not folder.load_decoder(teacher.decoder):
            teacher.fit(sources)
            folder.save_decoder(teacher.decoder)
        resumed_at = sum(map(folder.has, names))
        frames_left = (each for recording in recordings for each in _unlabelled(recording, folder))
        bar = tqdm(frames_left, "teacher: labelling", len(names), initial=resumed_at, disable=None)
        for frame in bar:
            folder.add(frame.name, frame.pixels, teacher.label(frame.pixels))
        folder.complete()
    return Outcome(len(names), resumed_at, _score(teacher, like))


def _inputs(path: Path, skipped: Path, above: str = "") -> Iterator[tuple[str, Path]]:
    """Each video, DSEC folder and folder of images, after the names of the folders above it."""
    plain_folder = path.is_dir() and not dsec.find_sequences(path)
    if not plain_folder or list_images(path):
        yield above, path
    here = path.resolve()
    for entry in list_folder(path) if plain_folder else ():
        leads_back = entry.resolve() in (skipped, here, *here.parents)
        if (entry.is_dir() or entry.suffix.lower() in VIDEO_SUFFIXES) and not leads_back:
            yield from _inputs(entry, skipped, f"{above}{here.name}_")


def _with_prefix(recording: Recording, above: str) -> Recording:
    """With frames whose names differ from those of other recordings."""
    names = [f"{above}{recording.name}_{name}" for name in recording.footage.names]
    return replace(recording, footage=recording.footage._replace(names=names))


def _unlabelled(recording: Recording, folder: TaughtFolder) -> Iterator[Frame]:
    """Only the stretch from the first such frame to the last is read."""
    if places := [place for place, name in enumerate(recording.names) if not folder.has(name)]:
        stretch = replace(recording, indices=recording.indices[places[0] : places[-1] + 1])
        yield from (frame for frame in stretch if not folder.has(frame.name))


def _score(teacher: Teacher, dataset: Dataset) -> float | None:
    confusion = Confusion(dataset.classes, dataset)
    for sample in evenly(dataset.splits.get("val", ()), VALIDATION_FRAMES):
        pixels, labels = dataset.read(sample)
        confusion.add(labels, teacher.label(resize(pixels), confidence=0))
    return confusion.miou
