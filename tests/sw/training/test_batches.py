from dataclasses import replace

import numpy as np
import pytest
import torch

from segsnn.golden.inputs import FrameInput
from segsnn.sw.datasets.layouts import open_dataset
from segsnn.sw.training.batches import Batches
from segsnn.sw.training.mix import sources_of
from segsnn.sw.training.processes import Team
from segsnn.sw.training.recipes import RECIPES
from segsnn.sw.training.views import Scene, Viewer
from tests.sw.datasets.scenes import write_folder, write_pairs

ALONE = Team(0, 1, torch.device("cpu"))


def batches_of(folders, cache_mb=256, **changes):
    sources = sources_of([open_dataset(folder) for folder in folders])
    return Batches(sources, replace(RECIPES["default"], **changes), 0, ALONE, cache_mb)


@pytest.mark.parametrize(
    ("shares", "finish_at", "expected"),
    [((3, 1), 1, 0.25), ((1, 9), 1, 0.9), ((1, 9), 0, 0.45), ((), 1, 2 / 3)],
)
def test_data_sets_are_drawn_at_their_shares_and_matched_by_name(
    folder, tmp_path, shares, finish_at, expected
):
    other = write_folder(tmp_path / "other", "CAR\nroad\nsky\n")  # so its skies are called car
    write_pairs(other / "train/images", other / "train/masks", 32)
    batches = batches_of(
        [folder, other], shares=shares, finish_at=finish_at, augment=False, sizes=((64, 48),)
    )
    corners = torch.cat([batches[step].labels[:, 0, -1] for step in range(60)])
    assert (corners == 2).float().mean() == pytest.approx(expected, abs=0.07)


def test_a_batch_does_not_depend_on_the_cache_or_on_earlier_batches(folder):
    cached, uncached = batches_of([folder]), batches_of([folder], cache_mb=0)
    for step in range(40):
        cached[step]
    np.testing.assert_array_equal(cached[7].images, uncached[7].images)
    assert not uncached._cache


def test_the_finish_leaves_the_first_data_sets_light_alone(folder):
    batches = batches_of([folder], steps=20, finish_at=0.5, consistency_at=1, unaltered_share=1)

    def spread_of_the_road(steps):
        views = (view for step in steps for view in zip(*batches[step][:2], strict=True))
        return np.std([image[mask == 1].float().median() for image, mask in views])

    assert spread_of_the_road(range(10, 20)) < 2 < 10 < spread_of_the_road(range(10))


@pytest.mark.parametrize(("level", "mended"), [(10, True), (40, False), (90, False)])
def test_only_unlit_trees_high_in_a_night_frame_become_sky(level, mended):
    pixels, mask = np.full((60, 80, 3), level, np.uint8), np.ones((60, 80), np.uint8)
    mask[:, :40] = 0
    viewer = Viewer(FrameInput(), ["sky", "tree"])
    sky = viewer.with_night_sky(Scene(pixels, mask, None)).mask == 0
    assert sky[:20].all() == mended
    assert sky.sum() == 60 * 40 + 20 * 40 * mended
