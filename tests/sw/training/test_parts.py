from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from segsnn.golden.integer import IntegerNetwork
from segsnn.sw.training import augment, losses
from segsnn.sw.training.pruning import without_silent_layers
from tests.networks import SHAPES, random_model, textured
from tests.sw.datasets.scenes import COLOURS, scene


def test_lovasz_of_sure_predictions_is_one_minus_miou():
    labels = torch.tensor([[[0, 0, 0, 1, 1, 255]]])
    logits = 100 * torch.eye(3)[torch.tensor([[[0, 0, 1, 1, 1, 2]]])].permute(0, 3, 1, 2)
    assert losses.lovasz(logits, labels) == pytest.approx(1 - 2 / 3)


def test_lovasz_is_close_to_that_of_an_exact_sort():
    torch.manual_seed(0)
    logits, labels = 2 * torch.randn(2, 4, 20, 30), torch.randint(3, (2, 20, 30))
    exact = []
    for class_id in range(3):
        truth = (labels == class_id).flatten().double()
        errors, order = (truth - logits.softmax(1)[:, class_id].flatten()).abs().sort(0, True)
        hits = truth.sum() - truth[order].cumsum(0)
        iou_loss = 1 - hits / (truth.sum() + (1 - truth[order]).cumsum(0))
        exact.append(errors @ iou_loss.diff(prepend=torch.zeros(1)))
    assert losses.lovasz(logits, labels) == pytest.approx(np.mean(exact), abs=1e-3)


def test_batch_with_no_labels_costs_nothing():
    logits, labels = torch.zeros(1, 3, 2, 2, requires_grad=True), torch.full((1, 2, 2), 255)
    (losses.lovasz(logits, labels) + losses.cross_entropy(logits, labels, torch.ones(3))).backward()
    assert not logits.grad.any()


def test_crops_keep_mask_on_image_and_hold_their_class():
    rng = np.random.default_rng(0)
    for seed in range(30):
        whole = scene(seed, 320, 240)
        window = augment.random_window(rng, whole[1], (48, 96), focus=2)
        pixels, mask = (
            window.cut(whole[0], (48, 96), cv2.INTER_CUBIC),
            window.cut(whole[1], (48, 96)),
        )
        nearest = np.abs(pixels[:, :, None] - COLOURS).sum(axis=3).argmin(axis=2)
        assert mask.shape == (96, 48)
        assert (nearest == mask).mean() > 0.97
        assert (mask == 2).any()


def test_at_night_the_sky_is_darker_than_a_road_that_it_outshone_by_day():
    rng, (pixels, mask) = np.random.default_rng(0), scene(0)
    pixels[mask == 1] = 150
    nights = np.mean([augment.add_night(rng, pixels, mask, sky=0) for _ in range(20)], axis=0)
    assert 2 * nights[mask == 0].mean() < nights[mask == 1].mean() < 100


def test_weather_changes_some_crops_and_leaves_the_frame_alone():
    rng, (pixels, mask) = np.random.default_rng(0), scene(0)
    before = pixels.copy()
    views = [augment.add_weather(rng, pixels, mask, road=1) for _ in range(200)]
    assert 0.25 < np.mean([(view != pixels).any() for view in views]) < 0.5
    assert any((view == view[..., :1]).all() for view in views)  # grey
    np.testing.assert_array_equal(pixels, before)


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
