from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from segsnn.golden.arithmetic import classify
from segsnn.golden.integer import IntegerNetwork
from segsnn.golden.model_file import save_model
from segsnn.sw.api import Gating, InputError, Segmenter
from segsnn.sw.confidence import pixel_scores
from tests.networks import textured
from tests.sw.gating.drives import pan
from tests.sw.helpers import contents, noise, report, small_model, write_images

LOGITS_PER_SCORE = 0.05
MODEL = replace(small_model(), logits_per_score=LOGITS_PER_SCORE)


def probabilities(pixels):
    """Of every class, by PyTorch's own interpolation."""
    scores = torch.from_numpy(IntegerNetwork(MODEL)(pixels).scores).double()
    padded = torch.nn.functional.pad(scores[None], (0, 1, 0, 1), "replicate")
    size = [MODEL.scale * side + 1 for side in scores.shape[1:]]
    (fine,) = torch.nn.functional.interpolate(padded, size, mode="bilinear", align_corners=True)
    height, width, _ = pixels.shape
    return (LOGITS_PER_SCORE * fine[:, :height, :width]).softmax(0).numpy()


@pytest.mark.parametrize("scale", [2, 16])
def test_scores_are_interpolated_as_for_the_mask(scale):
    scores = np.random.default_rng(scale).integers(-4096, 4096, (5, 4, 3), np.int32)
    height, width = 4 * scale - 1, 3 * scale
    fine = pixel_scores(scores, scale, slice(1, height), slice(3, width))
    assert np.array_equal(fine.argmax(0), classify(scores, scale, height, width)[1:, 3:])


def test_confidence_is_the_probability_of_the_masks_class():
    pixels = noise(0, 45, 31)
    result = Segmenter(model=MODEL, confidence=True, verify=True).push(pixels)
    assert result.confidence.dtype == np.float32
    assert result.confidence.std() > 0.02
    np.testing.assert_allclose(result.confidence, probabilities(pixels).max(0), atol=1e-5)
    plain = Segmenter(model=MODEL).push(pixels)
    assert plain.confidence is None and np.array_equal(plain.mask, result.mask)


def test_a_model_without_calibration_gives_none():
    with pytest.raises(InputError, match="confidence=True needs a calibrated model"):
        Segmenter(model=small_model(), confidence=True)


def test_a_large_frame_gets_confidence_of_its_own_size():
    pixels = textured(0, 640, 40)
    segmenter = Segmenter(model=MODEL, confidence=True)
    small, large = (segmenter.push(each) for each in (pixels, pixels.repeat(3, 0).repeat(3, 1)))
    assert large.confidence.shape == large.mask.shape == (120, 1920)
    np.testing.assert_allclose(large.confidence[1::3, 1::3], small.confidence, atol=1e-4)


def test_a_region_that_is_segmented_renews_only_its_own_confidence():
    segmenter = Segmenter(model=MODEL, gating=Gating(threshold=0.1), confidence=True)
    first = segmenter.push(noise(0, 96, 32))
    kept = first.confidence.copy()
    first.confidence[:] = -1  # it is the caller's
    second = segmenter.push(noise(1, 96, 32), (np.full(500, 90), np.full(500, 9)))
    assert np.array_equal(second.confidence[:, :64], kept[:, :64])
    (view,) = second.views
    fresh = probabilities(noise(1, 96, 32)[view.slices()]).max(0)
    np.testing.assert_allclose(second.confidence[:, 64:], fresh[:, 64 - view.x0 :], atol=1e-5)


def test_confidence_moves_with_a_reused_mask():
    segmenter = Segmenter(model=MODEL, gating=Gating(policy="periodic"), confidence=True)
    first, second = map(segmenter.push, pan(textured(0, 320, 240), (6, 0), (301, 239))[:2])
    assert not second.views and (second.mask != first.mask).mean() > 0.05
    assert (second.confidence[:, :-6] == first.confidence[:, 6:]).mean() > 0.8
    pairs = [
        set(zip(each.mask.flat, each.confidence.flat, strict=True)) for each in (first, second)
    ]
    assert pairs[1] <= pairs[0]


def test_a_steadied_pixel_has_the_confidence_of_the_class_that_is_shown():
    segmenter = Segmenter(model=MODEL, steady=True, confidence=True)
    frames = pan(textured(0, 320, 240), (3, 0), (300, 240))[:2]
    _, result = map(segmenter.push, frames)
    expected = probabilities(frames[1])
    assert (result.mask != expected.argmax(0)).any()
    shown = np.take_along_axis(expected, result.mask[None], 0)[0]
    np.testing.assert_allclose(result.confidence, shown, atol=1e-5)


def test_run_writes_confidence_and_a_later_run_removes_it(tmp_path, run, refused, out):
    images, model = write_images(tmp_path / "in", ["a.png", "b.png"]), tmp_path / "m.safetensors"
    assert "--confidence needs a calibrated model" in refused(images, "--confidence")
    assert not out.exists()
    save_model(MODEL, model)
    for _ in range(2):
        assert run(images, "--model", model, "--confidence").status == 0
        written = np.asarray(Image.open(out / "confidence/b.png"))
        assert np.abs(written - 255 * probabilities(noise(1)).max(0)).max() < 0.51
        assert report(out)["confidence"] and len(contents(out)) == 6
    assert run(images).status == 0
    assert {path.name for path in out.iterdir()} == {"masks", "overlay.png", "run.json"}

    (out / "confidence").mkdir()
    (out / "confidence/a.png").write_text("the user's")
    assert "would overwrite" in refused(images, "--model", model, "--confidence")
