"""`run --show`. A canvas in memory stands in for the display."""

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from segsnn.sw.output import window
from segsnn.sw.output.tint import tinted
from tests.sw.helpers import listed, noise, report, small_model, write_images, write_video
from tests.sw.readers.senders import piped

pytestmark = pytest.mark.filterwarnings("ignore:.*non-interactive")


@pytest.fixture(autouse=True)
def no_display():
    pyplot.switch_backend("agg")


@pytest.fixture
def on_drawing(monkeypatch):
    """Call it with what is to happen to the figure each time that it is drawn."""
    monkeypatch.setattr(FigureCanvasAgg, "required_interactive_framework", "headless")
    monkeypatch.setattr(window, "SHARE_OF_TIME_DRAWING", 1)
    return lambda act: monkeypatch.setattr(FigureCanvasAgg, "flush_events", lambda c: act(c.figure))


def test_a_missing_display_is_refused_at_once(tmp_path, refused, out):
    assert "--show needs a display" in refused(write_images(tmp_path / "in", ["a.png"]), "--show")
    assert not out.exists()


def test_each_frame_is_shown_under_its_mask(tmp_path, run, out, on_drawing):
    shown = []
    on_drawing(lambda figure: shown.append(figure.axes[0].images[0].get_array()))
    assert run(write_images(tmp_path / "in", ["0.png", "1.png"]), "--show").status == 0
    masks = [np.asarray(Image.open(out / f"masks/{index}.png")) for index in range(2)]
    assert np.array_equal(
        shown, [tinted(noise(i), masks[i], small_model().colours) for i in (0, 1)]
    )
    assert not pyplot.get_fignums()


def test_closing_the_window_ends_a_stream(tmp_path, run, out, on_drawing):
    data = write_video(tmp_path / "a.ts").read_bytes()
    on_drawing(pyplot.close)
    assert run(piped(tmp_path / "pipe", lambda file: file.write(data)), "--show").status == 0
    assert listed(out) == ["000000"] and report(out)["complete"]
