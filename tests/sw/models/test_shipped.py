"""The model card's claims, on a part of the frames that they were measured on."""

import numpy as np
import pytest
from PIL import Image

from segsnn.hw.limits import CORES, MAX_WIDTH
from segsnn.sw.api import EventSimulator, Segmenter, open_recordings
from segsnn.sw.compiler import Program
from segsnn.sw.datasets.layouts import open_dataset
from segsnn.sw.models import SHIPPED, open_model
from segsnn.sw.scoring.confusion import Confusion

DARK = 56  # mean grey level


@pytest.mark.parametrize(
    ("model", "core"), [("drive", "full"), ("events", "full"), *(("small", core) for core in CORES)]
)
def test_it_takes_whole_frames_on_its_cores(model, core):
    assert Program(open_model(model), CORES[core]).widest_region == MAX_WIDTH


@pytest.mark.parametrize(("model", "most"), [("drive", 0.02), ("small", 0.04)])
def test_drivable_pixels_are_road_at_night_and_the_upper_third_is_not(model, most, real_data):
    folder, segmenter = real_data("drivable"), Segmenter(model=model)
    (recording,) = open_recordings(folder / "images", frames=slice(None, None, 4))
    on_lanes, above = [], []
    for frame in (frame for frame in recording if frame.pixels.mean() < DARK):
        road = segmenter.push(frame.pixels).mask == segmenter.model.classes.index("road")
        lanes = np.asarray(Image.open(folder / f"masks/{frame.name}.png").convert("RGB")).any(2)
        on_lanes.append(road[lanes])
        above.append(road[: len(road) // 3])
    assert len(on_lanes) > 15
    assert np.concatenate(on_lanes).mean() > 0.95
    assert np.mean(above) < most


def test_the_empty_lane_of_a_highway_is_road_in_every_frame(real_data):
    segmenter = Segmenter()
    (clip,) = open_recordings(real_data("video/highway.mp4"), frames=slice(None, None, 8), fit=True)
    for _, result in segmenter.run(clip):
        assert (result.mask[270:350, 280:380] == segmenter.model.classes.index("road")).mean() > 0.9


@pytest.mark.parametrize(
    ("frame_step", "contrast", "least"), [(1, 0.2, 53), (2, 0.2, 50), (1, 0.1, 53), (1, 0.4, 50)]
)
def test_events_are_segmented_at_any_rate(frame_step, contrast, least, real_data, monkeypatch):
    levels = (np.log(np.arange(256) + 8) / contrast).astype(np.float32)
    monkeypatch.setattr(EventSimulator, "_LEVELS", levels)
    camvid, segmenter = open_dataset(real_data("camvid")), Segmenter(model="events")
    simulate, confusion = EventSimulator(), Confusion(segmenter.model.classes, camvid)
    for index, sample in enumerate(camvid.split("val")[::frame_step]):
        pixels, labels = camvid.read(sample)
        events = simulate(pixels)
        if index % 4 == 1:
            confusion.add(labels, segmenter.push(0 * pixels, (*events, events.on)).mask)
    print(f"every {frame_step} frames, contrast {contrast}: {confusion.miou:.1f} mIoU")
    assert confusion.miou > least


@pytest.mark.parametrize("model", SHIPPED)
def test_it_is_calibrated(model):
    assert open_model(model).logits_per_score


def test_a_file_named_like_a_shipped_model_is_reached_by_its_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "drive").write_text("notes")
    assert open_model("drive").classes[0] == "sky"
    with pytest.raises(ValueError, match="not a segsnn model"):
        open_model("./drive")
