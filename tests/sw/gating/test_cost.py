"""The host's CPU time for a frame of 640x440. With `-s`, these tests print the docs' figures."""

import time

import cv2
import numpy as np
import pytest

from segsnn.sw.api import EventSimulator, Gating, Segmenter
from segsnn.sw.sweep.plan import STOP_NOISE
from segsnn.sw.training.augment import add_noise
from tests.sw.gating.devices import Blank
from tests.sw.gating.drives import MODEL, read_split

ROUNDS = 3  # of which the quickest counts, as other programs disturb the caches


@pytest.fixture(scope="module")
def drive(real_data):
    frames, _ = read_split(real_data("camvid"), "val", slice(45))
    return [cv2.resize(pixels, (640, 440)) for pixels in frames]


@pytest.fixture(autouse=True)
def one_thread():
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    yield
    cv2.setNumThreads(threads)


def milliseconds(segmenter, frames, events):
    """For each frame."""

    def timed(pixels, since):
        began = time.process_time()
        segmenter.push(pixels, since)
        return 1e3 * (time.process_time() - began)

    def one_round():
        segmenter.restart()
        return list(map(timed, frames, events))

    return np.min([one_round() for _ in range(ROUNDS)], axis=0)


def resampled(events, count):
    chosen = np.random.default_rng(0).integers(max(len(events.x), 1), size=count * any(events.x))
    return events.x[chosen], events.y[chosen]


@pytest.mark.parametrize(("count", "most"), [(100_000, 4), (700_000, 7)])
def test_a_moving_frame_is_cheap(drive, count, most):
    events = [resampled(each, count) for each in map(EventSimulator(), drive[:20])]
    segmenter = Segmenter(Blank, model=MODEL, gating=Gating())
    spent = milliseconds(segmenter, drive[:20], events)[1:]
    print(f"\n{count:,} events: {spent.mean():.2f} ms, at worst {spent.max():.2f}")
    assert spent.mean() <= most


def test_a_halt_costs_almost_nothing(drive):
    rng = np.random.default_rng(0)
    frames = [*drive[:20], *(add_noise(rng, drive[19], STOP_NOISE) for _ in range(30))]
    segmenter = Segmenter(Blank, model=MODEL, gating=Gating())
    spent = milliseconds(segmenter, frames, list(map(EventSimulator(), frames)))[20:]
    print(f"\na halt: {spent.mean():.2f} ms, median {np.median(spent):.2f}, most {spent.max():.2f}")
    assert np.median(spent) < 0.5


def test_the_gate_makes_the_golden_device_faster(drive):
    events = list(map(EventSimulator(), drive))
    off, gated = (
        milliseconds(Segmenter(model=MODEL, gating=Gating(policy=policy)), drive, events).mean()
        for policy in ("off", "adaptive")
    )
    print(f"\ngolden: {off:.1f} ms with the gate off, {gated:.1f} with it: {off / gated:.2f}x")
    assert off / gated > 1.3  # how much more depends on the processor's vector instructions
