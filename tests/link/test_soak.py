"""Long runs of the link alone: SEGSNN_SLOW=1 pytest tests/link/test_soak.py"""

import random

import pytest

from segsnn.boards.catalog import BOARDS
from segsnn.sim.emulator import EmulatedBoard, serving
from tests.link.faults import malformed_samples, slow
from tests.link.test_link import converse
from tests.stand_in import StandIn


@slow
@pytest.mark.parametrize("name", BOARDS)
def test_fuzz(name):
    board, rng = EmulatedBoard(BOARDS[name], StandIn()), random.Random(3)
    for _ in range(20):
        for _ in range(1000):
            board.play(malformed_samples(rng, board))
        with serving(board) as url:
            converse(url)
