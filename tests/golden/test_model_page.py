import numpy as np

from segsnn.golden.model_page import BAR_COLOURS, ROW
from segsnn.sw.models import open_model
from tests.notebook_pages import ODD_NAMES_SHOWN, Page, with_odd_names
from tests.sw.helpers import small_model


def test_reprs_are_one_short_line():
    model = small_model()
    assert repr(model) == "<Model: 3 layers, 816 weights, T = 1, 3 classes>"
    assert repr(model.layers[0]) == "<Layer 'stem': 3 to 8 channels, 3x3, stride 2, dilation 1>"
    assert len(repr(open_model())) < 80


def test_a_model_shows_its_layers_and_classes():
    page = Page(small_model())
    layers, classes = page.tables
    assert layers == [
        ["stem", "8", "3x3", "2", "1", "1/2", "216", "pixels"],
        ["middle", "8", "3x3", "2", "1", "1/4", "576", "stem"],
        ["scores", "3", "1x1", "1", "1", "1/4", "24", "middle"],
    ]
    assert [row[:2] for row in classes] == [["0", "road"], ["1", "car"], ["2", "sky"]]
    assert page.root.find(".//span").get("style") == "color: #ff0000"
    colour = list(bytes.fromhex(BAR_COLOURS[4][1:]))
    stem, middle, scores = (np.asarray(page.picture)[ROW // 2 :: ROW] == colour).all(2).sum(1)
    assert stem == 0 and abs(8 * scores - 3 * middle) < 16 < scores


def test_a_users_names_stay_text():
    page = Page(with_odd_names(small_model()))
    layers, classes = page.tables
    assert page.has_only_its_own_markup()
    assert tuple(row[0] for row in layers) == tuple(row[1] for row in classes) == ODD_NAMES_SHOWN
    assert "<b>: <i>" in page.text
