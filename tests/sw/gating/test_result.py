from dataclasses import replace

import numpy as np
import pytest

from segsnn.golden.integer import IntegerNetwork
from segsnn.sw.api import Frame, Gating, InputError, Segmenter
from segsnn.sw.frames import NO_EVENTS
from segsnn.sw.scoring.confusion import Confusion
from segsnn.sw.scoring.evaluation import Evaluation
from tests.notebook_pages import ODD_NAMES_SHOWN, Page, with_odd_names
from tests.sw.helpers import noise, small_model

MODEL, PIXELS = small_model(), noise(0)
STRIPES = np.repeat(np.uint8([0, 2]), [12, 36]) * np.ones((32, 1), np.uint8)


@pytest.fixture(scope="module")
def result():
    return Segmenter(model=MODEL).push(PIXELS)


def test_the_repr_is_one_short_line(result):
    start = f"<FrameResult: 48x32, 1 of 1 regions segmented, {sum(result.spikes.values()):,} spikes"
    assert repr(result) == f"{start}>"
    assert repr(replace(result, cycles=12345)) == f"{start}, 12,345 cycles>"


def test_a_result_shows_its_mask_classes_and_layers(result):
    page = Page(replace(result, mask=STRIPES))
    classes, layers = page.tables
    assert [(row[0], *row[2:]) for row in classes] == [
        ("road", "384", "25.0%"),
        ("sky", "1,152", "75.0%"),
    ]
    shown = np.asarray(page.picture.resize((48, 32), 0))
    np.testing.assert_array_equal(shown, np.array(MODEL.colours)[STRIPES])
    train = IntegerNetwork(MODEL).spike_trains(PIXELS)["middle"]
    operations = f"{result.synaptic_ops['middle']:,}"
    assert layers[1][:4] == ["middle", f"{train.sum():,}", f"{train.mean():.1%}", operations]
    assert sum(float(row[4]) for row in layers) == pytest.approx(result.energy_mj, 0.01)


def test_a_users_names_stay_text():
    result = Segmenter(model=with_odd_names(MODEL)).push(PIXELS)
    page = Page(replace(result, mask=PIXELS[..., 0] % 3))
    assert page.has_only_its_own_markup()
    for table in page.tables:
        assert tuple(row[0] for row in table) == ODD_NAMES_SHOWN


def test_the_energy_is_that_of_eval(result):
    evaluation = Evaluation(Confusion(MODEL.classes, None))
    evaluation.add(MODEL, result, 1.0, None)
    assert result.energy_mj == evaluation.figures(None)["energy_mj_per_frame"] > 0


def test_a_reused_frame_takes_no_energy_and_still_shows():
    segmenter = Segmenter(model=MODEL, gating=Gating(threshold=1))
    segmenter.push(PIXELS)
    result = segmenter.push(PIXELS, NO_EVENTS)
    assert result.energy_mj == 0
    assert "0 of 3 regions segmented" in Page(result).text


def test_the_overlay_blends_each_pixel_with_its_colour(result):
    striped, colours = replace(result, mask=STRIPES), np.array(MODEL.colours)[STRIPES]
    overlay = striped.overlay(Frame("a", PIXELS, NO_EVENTS))
    np.testing.assert_allclose(np.asarray(overlay), 0.4 * PIXELS + 0.6 * colours, atol=0.51)
    np.testing.assert_array_equal(np.asarray(striped.overlay(PIXELS[::-1], 0)), PIXELS[::-1])
    np.testing.assert_array_equal(np.asarray(striped.overlay(PIXELS, opacity=1)), colours)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [([PIXELS[1:]], "frame"), ([PIXELS / 255], "frame"), ([PIXELS, 60], "opacity")],
)
def test_the_overlay_names_a_wrong_argument(result, arguments, named):
    with pytest.raises(InputError, match=f"^{named} must be"):
        result.overlay(*arguments)
