from contextlib import nullcontext
from fractions import Fraction

import av
import pytest
from PIL import Image

from segsnn.sw.output.movie import Clock, Movie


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
    movie = Movie(nullcontext(tmp_path / "v.mp4"), Clock(Fraction(25), times))
    for _ in shown:
        movie.add(Image.new("RGB", (33, 17)))
    movie.finish()
    with av.open(tmp_path / "v.mp4") as video:
        assert times or video.streams.video[0].average_rate == 25
        assert [frame.time for frame in video.decode()] == pytest.approx(shown, abs=1e-4)
