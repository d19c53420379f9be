from dataclasses import replace

import numpy as np
import pytest
import torch

from segsnn.golden.architecture import LayerShape
from segsnn.golden.integer import IntegerNetwork
from segsnn.sw.training import augment, losses
from segsnn.sw.training.pruning import without_silent_layers
from segsnn.sw.training.work import engine_cycles
from tests.networks import SHAPES, random_model, textured
from tests.sw.datasets.scenes import COLOURS, scene


@pytest.mark.parametrize(
    ("kernel", "stride", "dilation"), [(3, 1, 1), (3, 2, 1), (3, 1, 4), (1, 1, 1), (1, 2, 1)]
)
def test_engine_cycles_equal_plain_loops(kernel, stride, dilation):
    trains = np.random.default_rng(0).random((2, 3, 8, 7, 9)) < 0.15  # source, step, channel, y, x
    counts, expected = trains.sum(axis=2), 0
    for step, row, x in np.ndindex(3, -(-7 // stride), 9):
        y = row * stride
        if kernel == 3:
            rows = [r for r in (y - dilation, y, y + dilation) if 0 <= r < 7]
            expected += max(1, *(counts[:, step, r, x].sum() for r in rows))
        else:
            expected += 1 if x % stride else max(1, *counts[:, step, y, x])
    shapes = LayerShape("a", (), 8), LayerShape("c", ("a", "b"), 33, kernel, stride, dilation)
    spikes = dict(zip("ab", torch.tensor(trains).float(), strict=True))
    assert engine_cycles(shapes, spikes) == 2 * expected


def test_lovasz_of_sure_predictions_is_one_minus_miou():
    labels = torch.tensor([[[0, 0, 0, 1, 1, 255]]])
    logits = 100 * torch.eye(3)[torch.tensor([[[0, 0, 1, 1, 1, 2]]])].permute(0, 3, 1, 2)
    assert losses.lovasz(logits, labels) == pytest.approx(1 - 2 / 3)


def test_batch_with_no_labels_costs_nothing():
    logits, labels = torch.zeros(1, 3, 2, 2, requires_grad=True), torch.full((1, 2, 2), 255)
    (losses.lovasz(logits, labels) + losses.cross_entropy(logits, labels, torch.ones(3))).backward()
    assert not logits.grad.any()


def test_crops_keep_mask_on_image_and_hold_their_class():
    rng = np.random.default_rng(0)
    for seed in range(30):
        pixels, mask = augment.crop(rng, *scene(seed, 320, 240), (48, 96), focus=2)
        nearest = np.abs(pixels[:, :, None] - COLOURS).sum(axis=3).argmin(axis=2)
        assert mask.shape == (96, 48)
        assert (nearest == mask).mean() > 0.97
        assert (mask == 2).any()


def test_a_silent_block_is_dropped_and_the_scores_stay():
    rng = np.random.default_rng(0)
    model, image = random_model(SHAPES["segsnnnet"], rng), textured(0, 64, 48)
    assert len(without_silent_layers(model, [image]).layers) == len(model.layers)
    reader, silent = model.layers[4:6]
    silenced = replace(silent, threshold=np.full_like(silent.threshold, 2047))
    model = replace(model, layers=(*model.layers[:5], silenced, *model.layers[6:]))
    pruned = without_silent_layers(model, [image])
    names = ({layer.name for layer in each.layers} for each in (model, pruned))
    assert set.difference(*names) == {reader.name, silent.name}
    assert np.array_equal(*(IntegerNetwork(each)(image).scores for each in (model, pruned)))
