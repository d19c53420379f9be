import numpy as np
import pytest
from PIL import Image

from segsnn.sw.api import Gating, Segmenter
from segsnn.sw.device.interface import RegionResult
from segsnn.sw.device.reference import GoldenDevice
from segsnn.sw.training.augment import add_noise
from tests.networks import textured
from tests.sw.gating.drives import pan
from tests.sw.helpers import report, small_model

STREET = textured(0, 320, 240)


def steadied(frames, classes, **gating):
    """The masks shown, where the network calls all of frame i `classes[i]`."""

    class Scripted(GoldenDevice):
        def segment(self, regions):
            masks = (np.full(each.shape[:2], self.answer, np.uint8) for each in regions)
            return [RegionResult(mask, {}, {}, None) for mask in masks]

    gating = Gating(**{"policy": "off"} | gating)
    segmenter, masks = Segmenter(Scripted, model=small_model(), gating=gating, steady=True), []
    for pixels, segmenter.device.answer in zip(frames, classes, strict=True):
        masks.append(segmenter.push(pixels).mask)
    return masks


@pytest.mark.parametrize(
    ("gating", "shown"),
    [({}, [0, 0, 0, 0, 0, 2]), ({"policy": "periodic", "refresh": 2}, [0, 0, 1, 1, 2, 2])],
)
def test_a_class_must_last_two_frames_unless_it_renews_a_reused_mask(gating, shown):
    masks = steadied([STREET] * 6, [0, 0, 1, 0, 2, 2], **gating)
    assert [np.unique(mask).tolist() for mask in masks] == [[each] for each in shown]


def test_a_new_object_is_shown_at_once_and_stays():
    entered = STREET.copy()
    entered[100:140, 150:170] = 5
    for mask, held in zip(steadied([STREET, entered, entered], [0, 1, 1])[1:], (0, 1), strict=True):
        assert (mask[100:140, 150:170] == 1).all()
        assert (mask[9:-9, 9:100] == held).all()


def test_what_enters_at_the_edge_is_shown_at_once():
    mask = steadied(pan(STREET, (10, 0), (300, 240))[:2], [0, 1])[1]
    assert mask[:, -8:].mean() > 0.95
    assert not mask[9:-9, 9:-40].any()


def test_a_cut_and_a_new_size_keep_nothing():
    frames = [STREET, textured(1, 320, 240), STREET[:200]]
    assert [np.unique(mask).tolist() for mask in steadied(frames, range(3))] == [[0], [1], [2]]


def test_the_command_line_steadies_as_the_api_does(run, tmp_path, out):
    frames = [add_noise(np.random.default_rng(seed), STREET, 2) for seed in range(3)]
    (folder := tmp_path / "frames").mkdir()
    for index, pixels in enumerate(frames):
        Image.fromarray(pixels).save(folder / f"{index}.png")
    assert run(folder, "--steady").status == 0
    assert report(out)["steady"] is True
    for steady in (True, False):
        *_, last = map(Segmenter(model=small_model(), steady=steady).push, frames)
        assert np.array_equal(Image.open(out / "masks/2.png"), last.mask) == steady
