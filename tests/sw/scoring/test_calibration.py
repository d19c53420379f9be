from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from segsnn.golden.integer import IntegerNetwork
from segsnn.golden.model_file import load_model, save_model
from segsnn.sw.confidence import pixel_scores
from segsnn.sw.datasets.layouts import open_dataset
from segsnn.sw.datasets.provenance import record_training
from segsnn.sw.scoring.calibration import calibration_error
from tests.sw.datasets.scenes import write_folder
from tests.sw.helpers import small_model

MODEL, TRUTH = small_model(), 0.03


@pytest.fixture
def data(tmp_path):
    """Labels drawn from the model's own softmax, at TRUTH logits a score, and some ignored."""
    root, rng = write_folder(tmp_path / "data", "\n".join(MODEL.classes)), np.random.default_rng(0)
    for path in (root / "val/images").iterdir():
        pixels = np.asarray(Image.open(path))
        scores = IntegerNetwork(MODEL)(pixels).scores
        logits = TRUTH * pixel_scores(scores, MODEL.scale, slice(0, 48), slice(0, 64))
        labels = (logits + rng.gumbel(size=logits.shape)).argmax(0).astype(np.uint8)
        labels[:9] = 255
        Image.fromarray(labels).save(root / "val/masks" / path.name)
    return root


def test_the_error_weighs_each_bin_by_its_pixels():
    confidence, right = np.float32([0.9, 0.9, 0.9, 0.5]), np.array([True, True, False, True])
    assert calibration_error(confidence, right) == pytest.approx(100 * (0.7 + 0.5) / 4)


def test_calibration_finds_the_scale_that_made_the_labels(data, segsnn, model_file, out):
    result = segsnn("calibrate", data, "--model", model_file, "--out", out)
    assert result["frames"] == 3 and result["calibration_error"] < 4
    assert load_model(out).logits_per_score == pytest.approx(TRUTH, rel=0.1)
    assert segsnn("calibrate", data, "--model", out, "--out", out, "--frames", ":1") == {
        "out": str(out),
        "frames": 1,
        "logits_per_score": pytest.approx(TRUTH, rel=0.2),
        "calibration_error": None,
    }


def test_another_file_is_not_overwritten(data, segsnn, model_file, out):
    out.write_text("the user's")
    assert "exists" in segsnn.refused("calibrate", data, "--model", model_file, "--out", out)
    assert out.read_text() == "the user's"


def test_frames_that_the_model_was_trained_on_are_refused(data, segsnn, out):
    dataset = open_dataset(data, "val")
    seen = replace(dataset, splits={"train": dataset.split("val")})
    save_model(replace(MODEL, provenance=record_training([seen], None)), out)
    assert "was trained on" in segsnn.refused("calibrate", data, "--model", out, "--out", out)
