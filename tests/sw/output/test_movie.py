from contextlib import nullcontext
from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
import pytest
from PIL import Image

from segsnn.sw.output.movie import Movie
from segsnn.sw.output.tint import OPACITY
from tests.sw.helpers import small_model
from tests.sw.readers.inputs import only, picture, write_clip


@pytest.mark.parametrize(
    ("times", "shown"),
    [
        (None, [0, 0.04, 0.08, 0.12]),
        ([10**12, 10**12 + 10_000, 10**12 + 500_000, 10**12 + 530_000], [0, 0.01, 0.5, 0.53]),
        ([5, 6, 7, 100_005], [0, 0, 0, 0.1]),
        ([5], [0]),
    ],
)
def test_each_picture_is_shown_at_its_own_time(tmp_path, times, shown):
    movie = Movie(nullcontext(tmp_path / "v.mp4"), SimpleNamespace(rate=Fraction(25), times=times))
    for _ in shown:
        movie.add(np.zeros((17, 33, 3), np.uint8))
    movie.finish()
    with av.open(tmp_path / "v.mp4") as video:
        assert times or video.streams.video[0].average_rate == 25
        assert [frame.time for frame in video.decode()] == pytest.approx(shown, abs=1e-4)


def shown(path):
    with av.open(path) as video:
        return [frame.to_ndarray(format="rgb24") for frame in video.decode()]


@pytest.mark.parametrize("size", [(800, 48), (801, 48), (50, 35)])
def test_the_video_is_the_input_under_its_mask(tmp_path, run, out, size):
    Image.fromarray(picture(3, size)).save(tmp_path / "a.png")
    assert run("--video", tmp_path / "a.png").status == 0
    colours = np.array(small_model().colours)[np.asarray(Image.open(out / "masks/a.png"))]
    (found,) = shown(out / "video.mp4")
    assert found.shape == colours.shape == (*size[::-1], 3)
    assert np.abs(found - OPACITY * colours - (1 - OPACITY) * picture(3, size)).mean() < 6


def test_the_video_has_the_rate_of_the_input(tmp_path, run, out):
    assert run(write_clip(tmp_path / "a.mp4", (48, 32)), "--video").status == 0
    assert only(out / "video.mp4").times == only(tmp_path / "a.mp4").times
    with av.open(out / "video.mp4") as video:
        assert video.streams.video[0].average_rate == 20


def test_pictures_of_another_size_are_fitted_into_the_first(tmp_path):
    movie = Movie(nullcontext(tmp_path / "v.mp4"), SimpleNamespace(rate=Fraction(25), times=None))
    for width in (64, 32):
        movie.add(np.full((32, width, 3), 200, np.uint8))
    movie.finish()
    row = shown(tmp_path / "v.mp4")[1][16, :, 0]
    assert row[[4, 32, 60]] == pytest.approx([0, 200, 0], abs=5)
