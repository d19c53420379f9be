import numpy as np
import pytest

from segsnn.sw.gating.masks import Movable
from segsnn.sw.gating.motion import THUMBNAIL


@pytest.mark.parametrize("kind", [np.uint8, np.float32])
@pytest.mark.parametrize("outside", [None, 255])
@pytest.mark.parametrize("size", [(640, 440), (17, 19), (131, 46)])
@pytest.mark.parametrize("shift", [(0, 0), (3, -1), (-9, 6), (700, 0), (-700, -500), (700, 500)])
def test_a_shift_moves_every_pixel_alike(kind, outside, size, shift):
    mask = np.random.default_rng(0).integers(32, size=size[::-1]).astype(kind)
    flow = np.full((*THUMBNAIL[::-1], 2), np.divide(shift, size) * THUMBNAIL, np.float32)
    rows, columns = np.indices(mask.shape) + np.reshape(shift[::-1], (2, 1, 1))
    nearest = rows.clip(0, size[1] - 1), columns.clip(0, size[0] - 1)
    expected = mask[nearest]
    if outside is not None:
        expected[(rows != nearest[0]) | (columns != nearest[1])] = outside
    assert np.array_equal(Movable(mask, outside).moved(flow), expected)
