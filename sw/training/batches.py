"""Training batches. Each depends only on the seed, the step and the process, so runs resume."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from tqdm import tqdm

from segsnn.golden.errors import InputError
from segsnn.hw.limits import MIN_SIDE
from segsnn.sw.datasets.labelled import (
    IGNORED,
    Dataset,
    Mask,
    Sample,
    ids_among,
    resize_mask,
    shared_classes,
)
from segsnn.sw.frames import Pixels, Size, resize, size_of
from segsnn.sw.training import augment
from segsnn.sw.training.processes import Team
from segsnn.sw.training.recipes import Recipe

CACHE_BYTES = 256 * 2**20  # of decoded frames, in each process
FOCUSED_SHARE = 0.5  # of crops are drawn around a class, each class as often as any other
ALSO_FROM = 0.3  # of the steps: a second data set, whose labels may be a model's, joins late
ALSO_SHARE = 1 / 12  # of the images from then on


class Batch(NamedTuple):
    images: Tensor  # uint8 [batch, height, width, 3]
    twins: Tensor  # the same images with other noise
    labels: Tensor  # uint8 [batch, height, width]


@dataclass(frozen=True, eq=False)
class Survey:
    pixels: NDArray[np.int64]  # [sample, class]
    typical_size: Size


def survey(dataset: Dataset, samples: Sequence[Sample], *, quiet: bool = False) -> Survey:
    """Read every file once, so that a bad one is found now and not hours into a run."""

    def measure(sample: Sample) -> tuple[NDArray[np.int64], Size]:
        pixels, mask = dataset.read_fitted(sample)
        if min(size_of(pixels)) < MIN_SIDE:
            raise InputError(f"{sample.image}: a side is under {MIN_SIDE} pixels")
        classes = len(dataset.classes)
        return np.bincount(mask.ravel(), minlength=classes)[:classes], size_of(pixels)

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        results = pool.map(measure, samples)
        bar = tqdm(results, "checking", len(samples), leave=False, disable=quiet or None)
        counts, sizes = zip(*bar, strict=True)
    if np.any(counts, axis=0).sum() < 2:
        raise InputError(
            f"{samples[0].mask.parent}: the masks hold fewer than two classes. "
            f"Ids count from 0, and {IGNORED} is ignored"
        )
    width, height = np.median(sizes, axis=0).astype(int).tolist()
    return Survey(np.array(counts), (width, height))


class Batches(torch.utils.data.Dataset[Batch]):
    """Indexed by step. `also` is a second data set, whose classes are among those of the first."""

    def __init__(
        self, dataset: Dataset, recipe: Recipe, seed: int, team: Team, also: Dataset | None = None
    ) -> None:
        self.dataset, self.samples, self.also = dataset, dataset.split("train"), also
        self.recipe, self.seed, self.rank, self.processes = recipe, seed, team.rank, team.size
        self._also_ids = ids_among(also or dataset, dataset.classes, dataset.path)
        self.found = survey(dataset, self.samples, quiet=team.rank > 0)
        self.found_also = survey(also, also.split("train"), quiet=team.rank > 0) if also else None
        self.steps = recipe.count_steps(len(self.samples), team.size)
        self._sky = shared_classes(["sky"], dataset.classes).get(0)
        self._cache: dict[int, tuple[Pixels, Mask]] = {}
        self._cached_bytes = 0

    def __getitem__(self, step: int) -> Batch:
        recipe = self.recipe
        rng = np.random.default_rng([self.seed, 0, step, self.rank])
        size = recipe.sizes[step % len(recipe.sizes)]
        if step / self.steps >= recipe.consistency_at:
            size = round(size[0] * recipe.twin_width), size[1]
        first = (step * self.processes + self.rank) * recipe.batch
        mixed = step >= ALSO_FROM * self.steps
        views = [self._view(rng, first + offset, size, mixed) for offset in range(recipe.batch)]
        images, labels = zip(*views, strict=True)
        noise = rng.integers(augment.MAX_NOISE + 1, size=recipe.batch) * recipe.augment
        noisy = [
            np.stack([augment.add_noise(rng, *pair) for pair in zip(images, levels, strict=True)])
            for levels in (noise, [2] * recipe.batch)
        ]
        return Batch(*map(torch.from_numpy, (*noisy, np.stack(labels))))

    def _view(
        self, rng: np.random.Generator, position: int, size: Size, mixed: bool
    ) -> tuple[Pixels, Mask]:
        epoch, place = divmod(position, len(self.samples))
        index = np.random.default_rng([self.seed, 1, epoch]).permutation(len(self.samples))[place]
        if mixed and self.also and rng.random() < ALSO_SHARE:
            index = len(self.samples) + rng.integers(len(self.also.split("train")))
        if not self.recipe.augment:
            pixels, mask = self._read(index)
            return resize(pixels, size), resize_mask(mask, size)
        focus = None
        if index < len(self.samples) and rng.random() < FOCUSED_SHARE:
            focus = rng.choice(np.flatnonzero(self.found.pixels.any(axis=0)))
            odds = np.sqrt(self.found.pixels[:, focus])
            index = rng.choice(len(odds), p=odds / odds.sum())
        width, height = map(min, size, self.found.typical_size)
        pixels, mask = augment.crop(rng, *self._read(index), (width, height), focus)
        return augment.relight(rng, pixels, mask, self._sky), mask

    def _read(self, index: int) -> tuple[Pixels, Mask]:
        """The second data set's samples are numbered after those of the first."""
        if index in self._cache:
            return self._cache[index]
        if self.also and index >= len(self.samples):
            pixels, mask = self.also.read_fitted(
                self.also.split("train")[index - len(self.samples)]
            )
            mask = self._also_ids.take(mask)
        else:
            pixels, mask = self.dataset.read_fitted(self.samples[index])
        if self._cached_bytes + pixels.nbytes + mask.nbytes <= CACHE_BYTES:
            self._cache[index] = pixels, mask
            self._cached_bytes += pixels.nbytes + mask.nbytes
        return pixels, mask
