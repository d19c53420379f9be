"""Missing events never count as a still scene."""

import numpy as np
import pytest
from PIL import Image

from segsnn.sw.frames import UNRECORDED
from tests.sw.helpers import report
from tests.sw.readers.inputs import only, picture, write_columns

MOVING = range(8)


@pytest.fixture
def scene(tmp_path):
    """Noisy frames 50 ms apart, with an event each 100 us of `spans`, which are in frames."""

    def write(places, *spans):
        random = np.random.default_rng(0)
        (folder := tmp_path / "in").mkdir()
        for index, place in enumerate(places):
            pixels = picture(place, (64, 48)) + random.normal(0, 3, (48, 64, 3))
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / f"{index}.png")
        np.savetxt(times := tmp_path / "times.txt", 50_000 * np.arange(len(places)), "%d")
        t = np.concatenate([np.arange(int(a * 50_000), int(b * 50_000), 100) for a, b in spans])
        events = write_columns(tmp_path / "e.h5", t, *random.integers(0, (64, 48), (len(t), 2)).T)
        return folder, events, times

    return write


def unrecorded(folder, events, times, **options):
    recording = only(folder, events=events, times=times, **options)
    return [int(frame.name) for frame in recording if frame.events is UNRECORDED]


@pytest.mark.parametrize(
    ("places", "spans", "frames"),
    [
        (MOVING, [(0.01, 6.99)], []),
        (MOVING, [(3, 7)], [1, 2, 3]),
        (MOVING, [(0, 5)], [6, 7]),
        (MOVING, [(0, 2), (5, 7)], [3, 4, 5]),
        (MOVING, [(0.9, 2.1), (4.9, 6.1)], [1, 3, 4, 5, 7]),
        (MOVING, [(0, 2.8), (4.2, 7)], [4]),
        (MOVING, [(index, index + 0.1) for index in range(7)], []),
        ([0, 1, 2, 2, 2, 2, 3, 4], [(0, 2), (5, 7)], []),
        ([0, 1, 2, 2, 3, 3, 4, 5], [(0, 2), (5, 7)], [4, 5]),
        ([0] * 8, [(2, 5)], [1, 2, 6, 7]),
    ],
    ids=[
        "whole",
        "late start",
        "early end",
        "gap",
        "most of an interval",
        "little of an interval",
        "a simulator's bursts",
        "still scene",
        "motion within a silence",
        "still, but not recorded",
    ],
)
def test_which_frames_are_unrecorded(scene, places, spans, frames):
    assert unrecorded(*scene(places, *spans)) == frames


def test_a_slice_that_starts_in_a_silence(scene, monkeypatch):
    monkeypatch.setattr("segsnn.sw.readers.hdf5.PACKET", 100)
    inputs = scene([0, 1, 2, 2, 2, 3, 4, 5], (0, 2), (6, 7))
    assert unrecorded(*inputs, frames=slice(3, None)) == [5, 6]


@pytest.mark.parametrize("gate", ["adaptive", "paper"])
def test_no_frame_keeps_a_stale_mask(scene, run, out, gate):
    folder, events, times = scene(MOVING, (2, 4), (6, 7))
    assert run(folder, "--events", events, "--times", times, "--gate", gate).status == 0
    frames = report(out)["frames"]
    assert all(region["segmented"] for index in (1, 2, 5, 6) for region in frames[index]["regions"])
    assert report(out)["summary"]["event_coverage"] == pytest.approx(3 / 7, abs=0.001)
