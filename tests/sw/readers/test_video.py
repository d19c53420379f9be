"""Video files, and the events that may go with them."""

import sys

import av
import faery
import numpy as np
import pytest

from segsnn.sw.readers.events import EventSimulator
from segsnn.sw.readers.recording import open_recordings
from tests.sw.helpers import contents, cut, report, write_events, write_images, write_video


def write_camera_file(path, events, size, version="evt3"):
    x, y, t = np.array(events).T
    array = np.zeros(len(t), faery.EVENTS_DTYPE)
    array["x"], array["y"], array["t"] = x, y, t
    faery.events_stream_from_array(array, size).to_file(path, version=version, zero_t0=False)
    return path


def positions(path, **options):
    (recording,) = open_recordings(path, **options)
    return [np.stack(frame.events, -1).tolist() for frame in recording]


@pytest.mark.parametrize("name", ["drive.mp4", "vidéo 1.MKV", "12:30.avi"])
def test_frames_are_named_by_their_place_in_the_video(tmp_path, name):
    (recording,) = open_recordings(write_video(tmp_path / name), frames=slice(-5, None, 2))
    found = {frame.name: round(frame.pixels[:, :16].mean() / 5) for frame in recording}
    assert found == {"000035": 35, "000037": 37, "000039": 39}


def test_a_phone_video_is_turned_upright(tmp_path):
    (recording,) = open_recordings(write_video(tmp_path / "phone.mp4", 90), frames=slice(1))
    (frame,) = recording
    assert frame.pixels.shape == (64, 48, 3)
    assert frame.pixels[40:].mean() < 10 < frame.pixels[:24].mean()  # anticlockwise


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.mp4", {}), ("a.mov", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {})],
)
def test_a_truncated_video_is_refused_at_once(tmp_path, refused, out, name, options):
    assert f"{name}: cannot be read as a video" in refused(
        cut(write_video(tmp_path / name, **options))
    )
    assert not out.exists()


def test_real_video(real_data):
    (recording,) = open_recordings(real_data("video/highway.mp4"))
    assert len(recording) == 221
    assert next(iter(recording)).pixels.shape == (360, 640, 3)


@pytest.mark.parametrize("version", ["evt2", "evt3"])
def test_events_start_with_the_video_and_are_scaled_to_it(tmp_path, version):
    events = [(0, 0, 7_000_000), (127, 95, 7_039_999), (21, 10, 7_040_000), (5, 5, 7_130_000)]
    file = write_camera_file(tmp_path / "events.raw", events, (128, 96), version)
    found = positions(write_video(tmp_path / "a.mp4"), events=file, frames=slice(6))
    assert found == [[], [[0, 0], [63, 47]], [[10, 5]], [], [[2, 2]], []]


def test_events_of_another_shape_are_refused(tmp_path, refused):
    file = write_camera_file(tmp_path / "events.raw", [(1, 1, 1)], (1280, 720))
    message = refused(write_video(tmp_path / "a.mp4"), "--events", file)
    assert "events.raw is from a 1280x720 sensor" in message and "64x48 frames" in message


def test_images_need_times_to_go_with_events(tmp_path, refused):
    folder = write_images(tmp_path / "in", ["1.png", "2.png", "3.png"])
    write_events(file := tmp_path / "events.h5", [(1, 2, 10), (3, 4, 20), (47, 31, 29)], 1000)
    assert "give --times" in refused(folder, "--events", file)
    (times := tmp_path / "times.txt").write_text("1015\n1025\n1030\n")
    assert positions(folder, events=file, times=times) == [[], [[3, 4]], [[47, 31]]]


def test_real_evt3_events_whose_header_gives_no_size(real_data):
    video, file = real_data("video/highway.mp4"), real_data("events/driving_evt3.raw")
    first, second, third = positions(video, events=file, frames=slice(3))
    assert (len(first), len(second), len(third)) == (0, 219_596, 0)
    assert np.max(second, 0).tolist() == [639, 359]


def test_real_aedat4_brings_its_frames(real_data, refused, tmp_path):
    path = real_data("events/street_davis346.aedat4")
    (recording,) = open_recordings(path)
    assert [frame.pixels.shape for frame in recording] == [(260, 346, 3)] * 4
    t = faery.events_stream_from_file(path).to_array()["t"].astype(np.int64)
    wanted = np.histogram(t - 1589163147365215, np.arange(4) * 40_000 - 0.5)[0]
    assert [len(frame.events.x) for frame in recording] == [0, *wanted]
    (tmp_path / "cut.aedat4").write_bytes(path.read_bytes()[:250_000])
    assert "cut.aedat4: cannot be read" in refused(tmp_path / "cut.aedat4")


def test_a_missing_extra_gives_the_command_that_installs_it(tmp_path, refused, monkeypatch):
    monkeypatch.setitem(sys.modules, "faery", None)
    (tmp_path / "a.aedat4").touch()
    assert "pip install faery" in refused(tmp_path / "a.aedat4")


def test_simulated_events_follow_log_intensity_and_keep_the_remainder():
    simulate = EventSimulator()

    def events(level):
        pixels = np.full((4, 6, 3), 92, np.uint8)
        pixels[1, 5] = level
        return np.stack(simulate(pixels), -1).tolist()

    # With the dark level these are 100, 115, 130, 200 and 100, and an event is a factor of 1.22.
    assert [len(events(level)) for level in (92, 107, 122, 192)] == [0, 0, 1, 2]
    assert events(90) == [[5, 1]] * 3


def test_results_say_that_events_are_simulated(tmp_path, run, out):
    result = run(write_video(tmp_path / "a.mp4"), "--events", "simulate", "--frames", "-2:")
    assert "gate adaptive on simulated events" in result.stdout
    assert report(out)["events"] == "simulated"


def test_a_run_as_a_video(run, refused, tmp_path, out):
    folder = write_images(tmp_path / "in", [f"{index}.png" for index in range(3)])
    assert run(folder, "--events", "simulate", "--threshold", 1000, "--video").status == 0
    with av.open(out / "video.mp4") as file:
        pictures = [frame.to_ndarray(format="rgb24").astype(int) for frame in file.decode(video=0)]
    assert [picture.shape[1] for picture in pictures] == [3 * 640] * 3
    events = [picture[50:400, 660:1260, 1].mean() for picture in pictures]
    assert events[0] < 5 < 50 < events[1]
    outlines = [picture[100:300, 1281].mean(axis=0) for picture in pictures]
    assert outlines[0][2] < 90 < 200 < outlines[0][0]  # yellow where segmented
    assert np.abs(outlines[1] - outlines[0]).max() > 40

    before = contents(out)
    cut(folder / "2.png")
    assert "2.png" in refused(folder, "--video")
    assert contents(out).items() >= before.items()
    assert not list(out.rglob(".*"))
    assert run(folder, "--frames", ":1").status == 0
    assert not (out / "video.mp4").exists()
    (out / "video.mp4").write_text("mine")
    assert "no run made" in refused(folder, "--frames", ":1", "--video")
