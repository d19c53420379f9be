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
from segsnn.sw.readers.images import Pixels, Size, resize, size_of
from segsnn.sw.training import augment
from segsnn.sw.training.labelled import IGNORED, Dataset, Mask, Sample, resize_mask, shared_classes
from segsnn.sw.training.recipes import Recipe

CACHE_BYTES = 256 * 2**20  # of decoded frames, in each process
FOCUSED_SHARE = 0.5  # of crops are drawn around a class, each class as often as any other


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
        pixels, mask = _read_fitted(dataset, sample)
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
    """Indexed by step."""

    def __init__(
        self, dataset: Dataset, found: Survey, recipe: Recipe, seed: int, rank: int, processes: int
    ) -> None:
        self.dataset, self.samples, self.found = dataset, dataset.split("train"), found
        self.recipe, self.seed, self.rank, self.processes = recipe, seed, rank, processes
        self._sky = shared_classes(["sky"], dataset.classes).get(0)
        self._cache: dict[int, tuple[Pixels, Mask]] = {}
        self._cached_bytes = 0

    def __getitem__(self, step: int) -> Batch:
        recipe = self.recipe
        rng = np.random.default_rng([self.seed, 0, step, self.rank])
        size = recipe.sizes[step % len(recipe.sizes)]
        first = (step * self.processes + self.rank) * recipe.batch
        views = [self._view(rng, first + offset, size) for offset in range(recipe.batch)]
        images, labels = zip(*views, strict=True)
        noise = rng.integers(augment.MAX_NOISE + 1, size=recipe.batch) * recipe.augment
        noisy = [
            np.stack([augment.add_noise(rng, *pair) for pair in zip(images, levels, strict=True)])
            for levels in (noise, [2] * recipe.batch)
        ]
        return Batch(*map(torch.from_numpy, (*noisy, np.stack(labels))))

    def _view(self, rng: np.random.Generator, position: int, size: Size) -> tuple[Pixels, Mask]:
        epoch, place = divmod(position, len(self.samples))
        index = np.random.default_rng([self.seed, 1, epoch]).permutation(len(self.samples))[place]
        if not self.recipe.augment:
            pixels, mask = self._read(index)
            return resize(pixels, size), resize_mask(mask, size)
        focus = None
        if rng.random() < FOCUSED_SHARE:
            focus = rng.choice(np.flatnonzero(self.found.pixels.any(axis=0)))
            odds = np.sqrt(self.found.pixels[:, focus])
            index = rng.choice(len(odds), p=odds / odds.sum())
        width, height = map(min, size, self.found.typical_size)
        pixels, mask = augment.crop(rng, *self._read(index), (width, height), focus)
        return augment.relight(rng, pixels, mask, self._sky), mask

    def _read(self, index: int) -> tuple[Pixels, Mask]:
        if index in self._cache:
            return self._cache[index]
        pixels, mask = _read_fitted(self.dataset, self.samples[index])
        if self._cached_bytes + pixels.nbytes + mask.nbytes <= CACHE_BYTES:
            self._cache[index] = pixels, mask
            self._cached_bytes += pixels.nbytes + mask.nbytes
        return pixels, mask


def _read_fitted(dataset: Dataset, sample: Sample) -> tuple[Pixels, Mask]:
    """The sample at the size that `segsnn run` would give the network."""
    pixels, mask = dataset.read(sample)
    pixels = resize(pixels)
    return pixels, resize_mask(mask, size_of(pixels))
