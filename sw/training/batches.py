"""Training batches. Each depends only on the seed, the step and the process, so runs resume."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from segsnn.golden.inputs import FrameInput, ModelInput
from segsnn.sw.datasets.labelled import Mask, resize_mask
from segsnn.sw.frames import Pixels, Size, resize, size_of
from segsnn.sw.training import augment
from segsnn.sw.training.mix import Source, survey
from segsnn.sw.training.processes import Team
from segsnn.sw.training.recipes import CACHE_MB, Recipe
from segsnn.sw.training.views import Scene, Viewer

TWIN_NOISE = 2  # grey levels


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
        model_input: ModelInput = FrameInput(),  # noqa: B008
    ) -> None:
        self.sources, self.recipe, self.seed, self.team = sources, recipe, seed, team
        self.dataset = sources[0].dataset
        classes = self.dataset.classes
        self.viewer = Viewer(model_input, classes)
        self.viewer.check(sample for each in sources for sample in each.samples)
        self.surveys = [survey(each, len(classes), quiet=team.rank > 0) for each in sources]
        shares = np.array(recipe.shares or [len(each.samples) ** 0.5 for each in sources])
        self.shares: NDArray[np.float64] = shares / shares.sum()
        self.steps = recipe.count_steps(len(sources[0].samples), team.size)
        self._cache: dict[tuple[int, int], Scene] = {}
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
        progress = step / self.steps
        compared = progress >= recipe.consistency_at
        if compared:
            size = round(size[0] * recipe.twin_width), size[1]
        first = (step * team.size + team.rank) * recipe.batch
        views = [self._view(rng, progress, first + offset, size) for offset in range(recipe.batch)]
        images, labels = (np.stack(part) for part in zip(*views, strict=True))
        if recipe.augment and self.viewer.reads_colour:  # events bring their own noise
            levels = rng.integers(augment.MAX_NOISE + 1, size=recipe.batch)
            noisy = np.stack(
                [augment.add_noise(rng, *each) for each in zip(images, levels, strict=True)]
            )
        else:
            noisy = images
        twins = torch.from_numpy(augment.add_noise(rng, images, TWIN_NOISE)) if compared else None
        return Batch(torch.from_numpy(noisy), torch.from_numpy(labels), twins)

    def _view(
        self, rng: Generator, progress: float, position: int, size: Size
    ) -> tuple[Pixels, Mask]:
        finishing = progress >= self.recipe.finish_at
        to_first = self.recipe.finishing_share * finishing
        unaltered = self.recipe.unaltered_share * finishing
        shares = (1 - to_first) * self.shares + to_first * (np.arange(len(self.shares)) == 0)
        source = rng.choice(len(self.sources), p=shares)
        class_pixels = self.surveys[source].pixels
        epoch, place = divmod(position, len(class_pixels))
        index = np.random.default_rng([self.seed, 1, epoch]).permutation(len(class_pixels))[place]
        if not self.recipe.augment:
            return self.viewer.whole(rng, self._read(source, index), size)
        focus = None
        if rng.random() < self.recipe.focused_share:
            focus = rng.choice(np.flatnonzero(class_pixels.any(axis=0)))
            odds = np.sqrt(class_pixels[:, focus])
            index = rng.choice(len(odds), p=odds / odds.sum())
        width, height = map(min, size, self.surveys[0].typical_size)
        scene = self._read(source, index)
        if source and progress >= self.recipe.mend_nights_at:
            scene = self.viewer.with_night_sky(scene)
        if source == 0 and unaltered and rng.random() < unaltered:
            return self.viewer.true_to_life(rng, scene, (width, height), focus)
        return self.viewer.random(rng, scene, (width, height), focus, self.recipe)

    def _read(self, source: int, index: int) -> Scene:
        if (source, index) in self._cache:
            return self._cache[source, index]
        sample = self.sources[source].samples[index]
        pixels, mask = self.sources[source].read(sample)
        pixels = resize(pixels, self._size_beside_first(pixels) if source else None)
        scene = self.viewer.scene(sample, pixels, resize_mask(mask, size_of(pixels)))
        if scene.nbytes <= self._free_bytes:
            self._cache[source, index] = scene
            self._free_bytes -= scene.nbytes
        return scene

    def _size_beside_first(self, pixels: Pixels) -> Size:
        """As high as the first source's frames: a panorama then shows things at their size."""
        width, height = size_of(pixels)
        scale = min(1, self.surveys[0].typical_size[1] / height)
        return max(round(width * scale), 1), round(height * scale)
