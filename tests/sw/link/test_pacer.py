"""The rate at the ECPIX-5's pins, with a slow host and a stand-in that keeps a core's pace."""

from contextlib import closing

import numpy as np
import pytest

from segsnn.boards.clocks import CORE_CLOCK_HZ
from segsnn.sim.wires import udp_payload
from segsnn.sw.bench.cable import Cable
from segsnn.sw.link import Session
from tests.stand_in import COPIES_SHIFT, LAST, REST, emulated
from tests.sw.link.faults import FaultyTransport

REACTION = 300e-6
LINE_WORDS = 200  # two compact lines, which the core takes together


def frame(rng, lines, line_cycles, tail_cycles):
    """Words that take the stand-in about `line_cycles` a line, and the seconds that they take."""
    paces = (line_cycles * rng.uniform(0.8, 1.2, lines) / LINE_WORDS).repeat(LINE_WORDS)
    cycles = np.diff(paces.cumsum().astype(int), prepend=0)
    cycles[-2] += tail_cycles
    words = REST | np.maximum(cycles - 1, 0)
    words[LINE_WORDS - 1 :: LINE_WORDS] |= 1 << COPIES_SHIFT
    words[-1] |= LAST
    return words, cycles.sum() / CORE_CLOCK_HZ["full"]


def run(frames, faults=0.0, overlap=True):
    """After a first frame alone: the seconds, and the bytes sent for each one that had to be."""
    cable = Cable(emulated("ecpix5-85f"), udp_payload, REACTION)
    with closing(Session(FaultyTransport(cable, faults, seed=0), cable.clock)) as pipe:
        replies = pipe.exchange(frames[0].astype("<u4").tobytes(), 1)
        began, sent = cable.clock(), cable.sent_bytes
        pending = (pipe.submit(words.astype("<u4").tobytes(), 1) for words in frames[1:])
        for collect in list(pending) if overlap else pending:
            replies += collect()
        seconds, sent = cable.clock() - began, cable.sent_bytes - sent
    words = np.concatenate(frames)
    assert b"".join(replies) == words.cumsum()[words >> COPIES_SHIFT > 0].astype("<u4").tobytes()
    return seconds, sent / (4 * (len(words) - len(frames[0])))


@pytest.mark.parametrize(("lines", "line_cycles"), [(120, 1020), (90, 1400), (40, 4000)])
def test_a_slow_host_keeps_the_core_s_own_rate_and_sends_little_twice(lines, line_cycles):
    rng = np.random.default_rng(0)
    frames, seconds = zip(*(frame(rng, lines, line_cycles, 60_000) for _ in range(4)), strict=True)
    taken, sent = run(frames)
    assert taken - REACTION < 1.03 * sum(seconds[1:])
    assert sent < 1.1


def test_a_core_that_has_been_idle_is_not_flooded():
    rng = np.random.default_rng(0)
    frames, seconds = zip(*(frame(rng, 80, 2000, 20_000) for _ in range(3)), strict=True)
    taken, sent = run(frames, overlap=False)
    assert taken - 2 * REACTION < 1.05 * sum(seconds[1:])
    assert sent < 1.05


def test_a_slow_host_fills_the_wire_for_a_core_that_outruns_it():
    rng = np.random.default_rng(0)
    frames = [frame(rng, lines, 0, 0)[0] for lines in (100, 500)]
    taken, _ = run(frames)
    assert 32 * len(frames[1]) / (taken - REACTION) > 0.9e9  # bits a second


def test_wrong_guesses_and_faults_lose_no_word():
    rng = np.random.default_rng(0)
    paces = [(500, 1000), (4000, 60_000), (500, 0), (2000, 40_000)]
    _, sent = run([frame(rng, 40, *pace)[0] for pace in paces], faults=0.01)
    assert sent > 1.1
