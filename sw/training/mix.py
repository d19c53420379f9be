"""Several data sets as one, with the classes of the first."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from tqdm import tqdm

from segsnn.golden.errors import InputError
from segsnn.hw.limits import MIN_SIDE
from segsnn.sw.datasets.class_map import BUILT_IN, ClassMap
from segsnn.sw.datasets.labelled import Dataset, Mask, Sample, ids_among
from segsnn.sw.frames import Pixels, Size, size_of

Item = TypeVar("Item")

VALIDATION_FRAMES = 32  # for a quick score; a trained model's final one is on the whole split


@dataclass(frozen=True, eq=False)
class Source:
    """A split of a data set, and a table from its class ids to those that are learnt."""

    dataset: Dataset
    samples: Sequence[Sample]
    ids: Mask

    def read(self, sample: Sample) -> tuple[Pixels, Mask]:
        pixels, mask = self.dataset.read(sample)
        return pixels, np.asarray(cv2.LUT(mask, self.ids))


@dataclass(frozen=True, eq=False)
class Survey:
    pixels: NDArray[np.int64]  # [sample, class], at the size that `segsnn run` would take
    typical_size: Size
    labels_digest: str


def sources_of(datasets: Sequence[Dataset], class_map: ClassMap = BUILT_IN) -> list[Source]:
    """Their `train` splits. The classes are those of the first, as the map renames them."""
    first = datasets[0].renamed(class_map)
    return [Source(first, first.split("train"), ids_among(first, first.classes, first.path))] + [
        Source(each, each.split("train"), ids_among(each, first.classes, first.path, class_map))
        for each in datasets[1:]
    ]


def survey(source: Source, classes: int, *, quiet: bool = False) -> Survey:
    """Read every file once, so that a bad one is found now and not hours into a run."""
    dataset = source.dataset
    own_ids = np.arange(len(dataset.classes))

    def measure(sample: Sample) -> tuple[NDArray[np.int64], Size]:
        pixels, mask = dataset.read_fitted(sample)
        if min(size_of(pixels)) < MIN_SIDE:
            raise InputError(f"{sample.image}: a side is under {MIN_SIDE} pixels")
        return np.bincount(mask.ravel(), minlength=len(own_ids))[own_ids], size_of(pixels)

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        results = pool.map(measure, source.samples)
        bar = tqdm(results, "checking", len(source.samples), leave=False, disable=quiet or None)
        counts, sizes = map(np.array, zip(*bar, strict=True))
    dataset.check_masks(source.samples)
    pixels = counts @ (source.ids[own_ids, None] == np.arange(classes))
    if not pixels.any():
        raise InputError(f"{dataset.path}: the class map leaves none of its pixels a class")
    width, height = np.median(sizes, axis=0).astype(int).tolist()
    return Survey(pixels, (width, height), digest(counts.tobytes()))


def evenly(items: Sequence[Item], most: int) -> Sequence[Item]:
    return items[:: max(-(-len(items) // most), 1)]


def digest(data: bytes) -> str:
    """Enough to tell whether a resumed run has the same input."""
    return hashlib.sha256(data).hexdigest()[:16]
