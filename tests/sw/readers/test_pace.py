from fractions import Fraction

import numpy as np
import pytest

from segsnn.sw.readers.pace import Pace, Timeline

PLAYED = np.arange(250) / 25


@pytest.mark.parametrize(
    ("arrivals", "live"),
    [
        (PLAYED, True),
        (PLAYED + np.random.default_rng(0).uniform(0, 0.04, 250), True),
        (np.maximum(PLAYED, 3), True),  # after a backlog
        (np.ceil(PLAYED), True),  # in bursts
        (PLAYED * 0, False),
        (PLAYED / 2, False),
        (PLAYED * 2, False),
        (2.0 * (PLAYED >= 2), False),  # a pause just as long as what came before it
    ],
)
def test_a_stream_is_live_if_it_comes_as_it_plays(arrivals, live):
    assert any(map(Pace().is_live, arrivals, PLAYED)) == live


def test_stamps_that_are_missing_or_start_again():
    stamps = [7, 7.1, 7.5, None, 9, 0, 0.3, 500]
    times = list(map(Timeline(Fraction(10)), stamps))
    assert times == pytest.approx([0, 0.1, 0.5, 0.6, 0.7, 0.8, 1.1, 1.2])
