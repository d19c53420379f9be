import numpy as np
import pytest

from segsnn.golden.colour import LUMA_STEPS, Compact, to_rgb
from segsnn.sw.device.driver import pixel_words
from segsnn.sw.device.pixel_forms import encode, to_compact


def test_a_frame_s_bytes():
    frame = np.zeros((440, 640, 3), np.uint8)
    sizes = [pixel_words(encode(frame, form)).nbytes for form in ("rgb", "ycbcr420", "compact")]
    assert sizes == [844_800, 422_400, 176_000]


def test_a_worked_example_of_compact_words():
    levels = sum(level << 3 * place for place, level in enumerate([0, 7, 1, 6, 2, 5, 3, 4]))
    blocks = [levels | 3 << 24 | 10 << 27, levels | 7 << 24 | 20 << 27, 10 << 27, 0]
    words = np.array([[[128 | 128 << 8 | 128 << 16 | 138 << 24, *blocks]]], np.uint32)
    image = to_rgb(Compact(words, (2, 9, 3)))
    assert image[:, :8, 0].tolist() == [
        [80, 85, 90, 95, 160, 194, 228, 255],
        [115, 110, 105, 100, 255, 255, 255, 255],
    ]
    assert image[:, 8:].tolist() == [[[94, 73, 80]]] * 2


@pytest.mark.parametrize(("width", "height"), [(16, 16), (17, 19), (47, 32), (640, 21)])
@pytest.mark.parametrize("contrast", [1, 6, 40, 256])
def test_compact_grey_is_within_half_of_the_step_that_its_contrast_needs(width, height, contrast):
    rng = np.random.default_rng(contrast)
    grey = rng.integers(contrast, size=(height, width)) + rng.integers(257 - contrast)
    pixels = grey.astype(np.uint8)[..., None].repeat(3, axis=2)
    step = next(step for step in LUMA_STEPS if 7.5 * step >= min(contrast + 6, 255))
    assert np.abs(to_rgb(to_compact(pixels)) - pixels.astype(int)).max() <= step // 2


def test_compact_keeps_the_colour_of_each_eight_by_two_pixels():
    colours = np.random.default_rng(0).integers(256, size=(9, 5, 3), dtype=np.uint8)
    pixels = colours.repeat(2, axis=0).repeat(8, axis=1)[:-1, :-3]
    assert np.abs(to_rgb(to_compact(pixels)) - pixels.astype(int)).max() <= 2


@pytest.mark.parametrize("form", ["ycbcr420", "compact"])
def test_a_view_of_a_frame_is_encoded_as_its_copy(form):
    frame = np.random.default_rng(0).integers(256, size=(40, 80, 3), dtype=np.uint8)
    frame.flags.writeable = False
    for view in (frame[2:34, 5:37], frame[:, :, ::-1], frame.transpose(1, 0, 2)[1:]):
        np.testing.assert_array_equal(*(to_rgb(encode(each, form)) for each in (view, view.copy())))
