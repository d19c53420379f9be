"""Training batches. Each depends only on the seed, the step and the process, so runs resume."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from segsnn.golden.colour import to_rgb
from segsnn.sw.datasets.labelled import Mask, resize_mask, shared_classes
from segsnn.sw.device.pixel_forms import encode
from segsnn.sw.frames import Pixels, Size, resize, size_of
from segsnn.sw.training import augment
from segsnn.sw.training.mix import Source, survey
from segsnn.sw.training.processes import Team
from segsnn.sw.training.recipes import CACHE_MB, Recipe

TWIN_NOISE = 2  # grey levels
COMPACT_SHARE = 0.2  # of crops look as they would after `--pixels compact`


class Batch(NamedTuple):
    images: Tensor  # uint8 [batch, height, width, 3]
    labels: Tensor  # uint8 [batch, height, width]
    twins: Tensor | None  # the same images with other noise, once the recipe compares them


class Batches(torch.utils.data.Dataset[Batch]):
    """Indexed by step. The first source sets the classes, the frames' scale and an epoch."""

    def __init__(
        self,
        sources: Sequence[Source],
        recipe: Recipe,
        seed: int,
        team: Team,
        cache_mb: int = CACHE_MB,
    ) -> None:
        self.sources, self.recipe, self.seed, self.team = sources, recipe, seed, team
        self.dataset = sources[0].dataset
        classes = self.dataset.classes
        self.surveys = [survey(each, len(classes), quiet=team.rank > 0) for each in sources]
        shares = np.array(recipe.shares or [len(each.samples) ** 0.5 for each in sources])
        self.shares: NDArray[np.float64] = shares / shares.sum()
        self.steps = recipe.count_steps(len(sources[0].samples), team.size)
        self._sky, self._road = map(shared_classes(["sky", "road"], classes).get, range(2))
        self._cache: dict[tuple[int, int], tuple[Pixels, Mask]] = {}
        self._free_bytes = cache_mb * 2**20

    @property
    def class_shares(self) -> NDArray[np.float64]:
        """Of the labelled pixels of the mix."""
        each = [found.pixels.sum(axis=0) / found.pixels.sum() for found in self.surveys]
        return np.asarray(self.shares @ each)

    def __getitem__(self, step: int) -> Batch:
        recipe, team = self.recipe, self.team
        rng = np.random.default_rng([self.seed, 0, step, team.rank])
        size = recipe.sizes[step % len(recipe.sizes)]
        compared = step / self.steps >= recipe.consistency_at
        if compared:
            size = round(size[0] * recipe.twin_width), size[1]
        first = (step * team.size + team.rank) * recipe.batch
        to_first = recipe.finishing_share * (step / self.steps >= recipe.finish_at)
        shares = (1 - to_first) * self.shares + to_first * (np.arange(len(self.shares)) == 0)
        views = [self._view(rng, shares, first + offset, size) for offset in range(recipe.batch)]
        images, labels = (np.stack(part) for part in zip(*views, strict=True))
        levels = rng.integers(augment.MAX_NOISE + 1, size=recipe.batch) * recipe.augment
        noisy = [augment.add_noise(rng, *pair) for pair in zip(images, levels, strict=True)]
        twins = torch.from_numpy(augment.add_noise(rng, images, TWIN_NOISE)) if compared else None
        return Batch(torch.from_numpy(np.stack(noisy)), torch.from_numpy(labels), twins)

    def _view(
        self, rng: Generator, shares: NDArray, position: int, size: Size
    ) -> tuple[Pixels, Mask]:
        source = rng.choice(len(self.sources), p=shares)
        class_pixels = self.surveys[source].pixels
        epoch, place = divmod(position, len(class_pixels))
        index = np.random.default_rng([self.seed, 1, epoch]).permutation(len(class_pixels))[place]
        if not self.recipe.augment:
            pixels, mask = self._read(source, index)
            return resize(pixels, size), resize_mask(mask, size)
        focus = None
        if rng.random() < self.recipe.focused_share:
            focus = rng.choice(np.flatnonzero(class_pixels.any(axis=0)))
            odds = np.sqrt(class_pixels[:, focus])
            index = rng.choice(len(odds), p=odds / odds.sum())
        width, height = map(min, size, self.surveys[0].typical_size)
        pixels, mask = augment.crop(rng, *self._read(source, index), (width, height), focus)
        if not self.recipe.weather:
            return augment.relight(rng, pixels, mask, self._sky), mask
        pixels = augment.add_weather(rng, pixels, mask, self._road)
        pixels = augment.relight(rng, pixels, mask, self._sky)
        if rng.random() < COMPACT_SHARE:
            pixels = to_rgb(encode(pixels, "compact"))
        return pixels, mask

    def _read(self, source: int, index: int) -> tuple[Pixels, Mask]:
        if (source, index) in self._cache:
            return self._cache[source, index]
        pixels, mask = self.sources[source].read(self.sources[source].samples[index])
        pixels = resize(pixels, self._size_beside_first(pixels) if source else None)
        mask = resize_mask(mask, size_of(pixels))
        if pixels.nbytes + mask.nbytes <= self._free_bytes:
            self._cache[source, index] = pixels, mask
            self._free_bytes -= pixels.nbytes + mask.nbytes
        return pixels, mask

    def _size_beside_first(self, pixels: Pixels) -> Size:
        """As high as the first source's frames: a panorama then shows things at their size."""
        width, height = size_of(pixels)
        scale = min(1, self.surveys[0].typical_size[1] / height)
        return max(round(width * scale), 1), round(height * scale)
