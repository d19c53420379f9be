"""What the network is shown of a labelled frame: its pixels, its events, or both."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from segsnn.golden.colour import to_rgb
from segsnn.golden.inputs import Counts, FrameInput, ModelInput
from segsnn.sw.datasets.labelled import Mask, Sample, closest_classes, resize_mask
from segsnn.sw.device.pixel_forms import encode
from segsnn.sw.event_input import channels
from segsnn.sw.frames import Pixels, Size, resize, size_of
from segsnn.sw.readers.dsec_counts import check_events, read_counts
from segsnn.sw.training import augment
from segsnn.sw.training.augment import Window
from segsnn.sw.training.camera_motion import simulate_counts
from segsnn.sw.training.mix import Source
from segsnn.sw.training.recipes import Recipe

COMPACT_SHARE = 0.2  # of crops look as they would after `--pixels compact`
NIGHT_LEVEL = 56  # a frame's mean grey level, at most
UNLIT_LEVEL = 24


class Scene(NamedTuple):
    pixels: Pixels
    mask: Mask
    counts: Counts | None  # of recorded events, if there are any and the network reads them

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self if part is not None)


class Viewer:
    """The first layer's input, with its labels. Events that were not recorded are simulated."""

    def __init__(self, model_input: ModelInput, classes: Sequence[str]) -> None:
        def ids(*names: str) -> list[int]:
            return list(closest_classes(names, classes).values())

        self.input = model_input
        self.reads_colour = isinstance(model_input, FrameInput)
        self._sky, self._road, self._tree = (
            next(iter(ids(name)), None) for name in ("sky", "road", "tree")
        )
        self._ground = ids("road", "pavement")
        self._traffic = ids("car", "pedestrian", "bicyclist")

    def check(self, samples: Iterable[Sample]) -> None:
        """Refuse sequences that lack the events which the network reads."""
        if not self.reads_colour:
            for sequence in {
                each.origin: each.sequence for each in samples if each.sequence
            }.values():
                check_events(sequence)

    def scene(self, sample: Sample, pixels: Pixels, mask: Mask) -> Scene:
        if self.reads_colour or not sample.sequence:
            return Scene(pixels, mask, None)
        counts = read_counts(sample.sequence, sample.image)
        return Scene(pixels, mask, augment.whole_window(counts).cut(counts, size_of(pixels)))

    def with_night_sky(self, scene: Scene) -> Scene:
        """A teacher takes much of a black sky for trees, and a steady network then all of it."""
        grey = cv2.cvtColor(scene.pixels, cv2.COLOR_RGB2GRAY)
        if self._sky is None or self._tree is None or cv2.mean(grey)[0] > NIGHT_LEVEL:
            return scene
        mask, above = scene.mask.copy(), slice(len(grey) // 3)
        unlit = cv2.blur(grey[above], (9, 9)) < UNLIT_LEVEL
        mask[above][unlit & (mask[above] == self._tree)] = self._sky
        return scene._replace(mask=mask)

    def plain(self, source: Source, samples: Iterable[Sample]) -> Iterator[tuple[Pixels, Mask]]:
        """Inputs at the size that `segsnn run` would take, the same each time, and whole masks."""
        rng = np.random.default_rng(0)
        for sample in samples:
            pixels, mask = source.read(sample)
            pixels = resize(pixels)
            scene = self.scene(sample, pixels, resize_mask(mask, size_of(pixels)))
            yield self.whole(rng, scene, size_of(pixels))[0], mask

    def whole(self, rng: Generator, scene: Scene, size: Size) -> tuple[Pixels, Mask]:
        pixels, mask = resize(scene.pixels, size), resize_mask(scene.mask, size)
        window = augment.whole_window(scene.mask)
        return self._input(rng, scene, window, pixels, mask), mask

    def random(
        self, rng: Generator, scene: Scene, size: Size, focus: int | None, recipe: Recipe
    ) -> tuple[Pixels, Mask]:
        """A crop in other light, which holds a pixel of class `focus` if given."""
        window = augment.random_window(rng, scene.mask, size, focus)
        pixels, mask = _cut(scene, window, size)
        if recipe.night_share and self._sky is not None and rng.random() < recipe.night_share:
            pixels = augment.add_night(rng, pixels, mask, self._sky)
        elif recipe.weather:
            pixels = augment.add_weather(rng, pixels, mask, self._road)
        pixels = augment.relight(rng, pixels, mask, self._sky)
        if recipe.weather and self.reads_colour and rng.random() < COMPACT_SHARE:
            pixels = to_rgb(encode(pixels, "compact"))
        return self._input(rng, scene, window, pixels, mask), mask

    def true_to_life(
        self, rng: Generator, scene: Scene, size: Size, focus: int | None
    ) -> tuple[Pixels, Mask]:
        """A crop in its own light, at nearly its own size."""
        window = augment.random_window(rng, scene.mask, size, focus, augment.SLIGHT_ZOOM)
        pixels, mask = _cut(scene, window, size)
        return self._input(rng, scene, window, pixels, mask), mask

    def _input(
        self, rng: Generator, scene: Scene, window: Window, pixels: Pixels, mask: Mask
    ) -> Pixels:
        """`pixels` and `mask` are cut from that window of the scene."""
        if self.reads_colour:
            return pixels
        if scene.counts is None:
            ground, traffic = self._ground, self._traffic
            counts = simulate_counts(rng, pixels, mask, window, ground=ground, traffic=traffic)
        else:
            counts = window.cut(scene.counts, size_of(pixels))
        return channels(self.input, pixels, counts)


def _cut(scene: Scene, window: Window, size: Size) -> tuple[Pixels, Mask]:
    return window.cut(scene.pixels, size, cv2.INTER_CUBIC), window.cut(scene.mask, size)
