"""Frames larger than the network's: their masks, regions and events."""

import numpy as np
import pytest
from PIL import Image

from segsnn.sw.api import UNRECORDED, Gating, Segmenter, open_recordings
from segsnn.sw.frames import Events, resize
from segsnn.sw.scaling import enlarge_mask, scale_events
from tests.sw.helpers import noise, report, small_model
from tests.sw.readers.inputs import steady_events, write_clip, write_columns


def test_an_enlarged_mask_keeps_each_pixel_and_invents_no_class():
    mask = np.random.default_rng(0).choice(np.uint8([0, 7, 30]), (20, 30))
    assert np.array_equal(enlarge_mask(mask, (90, 60))[1::3, 1::3], mask)
    assert set(enlarge_mask(mask, (101, 67)).flat) == {0, 7, 30}


@pytest.mark.parametrize("turns", range(4))
def test_a_staircase_becomes_a_slope(turns):
    stairs = np.rot90(np.tri(12, dtype=np.uint8), turns)
    enlarged = np.rot90(enlarge_mask(np.ascontiguousarray(stairs), (60, 60)), -turns)
    assert set(np.diff(enlarged[10:50].sum(1, int))) == {1}


def test_an_upright_edge_stays_where_it_is():
    mask = np.uint8([[1, 1, 2, 2]] * 4)
    assert np.array_equal(enlarge_mask(mask, (20, 20)), mask.repeat(5, 0).repeat(5, 1))


@pytest.mark.parametrize("large", [(641, 361), (1000, 563), (1920, 1080), (70_000, 360)])
def test_events_that_are_scaled_up_and_back_stay(large):
    events = Events(np.arange(640), np.arange(640) % 360)
    there = scale_events(events, (640, 360), large)
    assert np.array_equal(scale_events(there, large, (640, 360)), events)


@pytest.mark.parametrize("size", [(1920, 48), (17, 480), (3000, 20)])
def test_a_large_frame_is_segmented_as_the_fitted_one(size):
    pixels, segmenter = noise(0, *size), Segmenter(model=small_model())
    large, fitted = segmenter.push(pixels), segmenter.push(resize(pixels))
    assert large.mask.shape == size[::-1] and large.regions == [((0, 0, *size), 0, True)]
    assert np.array_equal(large.mask, enlarge_mask(fitted.mask, size))
    assert (large.views, large.spikes) == (fitted.views, fitted.spikes)


def test_events_and_regions_are_in_the_pixels_of_the_frame():
    gated = Segmenter(model=small_model(), gating=Gating(threshold=0, regions=(1, 2)))
    gated.push(pixels := noise(0, 1280, 48))
    result = gated.push(pixels, ([640, 1279.4, 1280, 700], [0, 47, 0, 48]))
    assert result.regions == [((0, 0, 640, 48), 0, False), ((640, 0, 1280, 48), 2, True)]
    assert result.views == [(300, 0, 640, 24)]
    assert len(gated.push(pixels, UNRECORDED).views) == 2


@pytest.mark.parametrize("recorded", [False, True])
def test_the_size_of_the_masks_changes_no_count(tmp_path, run, out, recorded):
    clip = write_clip(tmp_path / "a.mp4", (900, 60), count=3)
    file = write_columns(tmp_path / "e.h5", *steady_events(450, 30))
    events = [file, "--sensor-size", "450x30"] if recorded else ["simulate"]
    found = []
    for size, option in (((900, 60), []), ((640, 43), ["--size", "640x43"])):
        assert run(clip, *option, "--threshold", 0.001, "--events", *events).status == 0
        frames = report(out)["frames"]
        assert Image.open(out / "masks/000002.png").size == size
        assert frames[2]["regions"][-1]["box"][2:] == list(size)
        found.append([([r["events"] for r in f["regions"]], f["layers"]) for f in frames])
    assert found[0] == found[1] and any(found[0][1][0])


def test_a_recording_has_its_own_size_unless_it_is_fitted(tmp_path):
    clip = write_clip(tmp_path / "a.mp4", (1280, 48), count=2)
    for options, shape in (({}, (48, 1280)), ({"fit": True}, (24, 640))):
        (recording,) = open_recordings(clip, **options)
        results = Segmenter(model=small_model()).run(recording)
        assert {(f.pixels.shape[:2], r.mask.shape) for f, r in results} == {(shape, shape)}
