import pytest

from segsnn.golden.gate import Box
from segsnn.sw.scoring.operations import count_operations, energy_mj
from tests.sw.helpers import small_model


def test_equations_4_and_5_against_layers_worked_by_hand():
    # A view of 33x16 has 17x8 cells at 1/2 and 9x4 at 1/4.
    counts = count_operations(
        small_model(), [Box(7, 0, 40, 16)], {"stem": 100, "middle": 30, "scores": 0}
    )
    stem = 0 + 8 * 17 * 8 + 100
    middle = 100 * 1.5 * 1.5 * 8 + 8 * 9 * 4 + 30
    scores = 30 * 1 * 1 * 3 + 3 * 9 * 4 + 0
    assert (stem, middle, scores) == (1188, 2118, 198)
    assert counts == {
        "acc": 1188 + 2118 + 198,
        "mac": 1088 + 288 + 108,
        "pixel_mac": 17 * 8 * 8 * 27,
        "spikes": 130,
        "chances_to_fire": 1088 + 288,
    }
    assert energy_mj(counts) == pytest.approx((0.9 * 3504 + 4.6 * (1484 + 29376)) * 1e-9)
