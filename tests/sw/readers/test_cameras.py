"""Event cameras' own files."""

import sys

import faery
import numpy as np
import pytest

from segsnn.sw.readers.recording import open_recordings
from tests.sw.helpers import write_events, write_images, write_video
from tests.sw.readers.inputs import COUNTED, counted, only, positions, steady_events


def write_camera_file(path, events, size, version="evt3"):
    x, y, t = np.array(events).T
    array = np.zeros(len(t), faery.EVENTS_DTYPE)
    array["x"], array["y"], array["t"] = x, y, t
    faery.events_stream_from_array(array, size).to_file(path, version=version, zero_t0=False)
    return path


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
    assert np.max(second, 0).tolist() == [959, 539]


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


def words(encoding, start=5000, undated=0):
    """`steady_events` of a 640x480 sensor, after some that have no time."""
    t, x, y = steady_events(640)
    t += start
    if encoding == "evt2":
        early = [1 << 28 | n << 22 | 500 << 11 | 100 for n in range(undated)]
        rows = [8 << 28 | t >> 6, 1 << 28 | (t & 63) << 22 | x << 11 | y]
    else:
        early = [word for n in range(undated) for word in (6 << 12 | n, 100, 2 << 12 | 500)]
        rows = [8 << 12 | t >> 12, 6 << 12 | t & 0xFFF, y, 2 << 12 | 1 << 11 | x]
    stored = np.array([*early, *np.stack(rows, 1).flat], "<u4" if encoding == "evt2" else "<u2")
    return stored.tobytes()


@pytest.fixture
def raw(tmp_path):
    def write(header, data):
        (path := tmp_path / "e.RAW").write_bytes(header.encode() + data)
        return path

    return write


@pytest.mark.parametrize(
    ("header", "encoding"),
    [
        ("% plugin_name hal_plugin_gen3_fx3\n% system_ID 21\n", "evt2"),
        ("% plugin_name hal_plugin_gen31_evk3\n", "evt3"),
        ("% format EVT3;endianness=little;height=480;width=640\n% end\n", "evt3"),
        ("% evt 2.0\r\n% Width 640\r\n% Height 480\r\n", "evt2"),
    ],
)
def test_what_a_header_tells(clip, raw, header, encoding):
    assert counted(only(clip, events=raw(header, words(encoding)))) == COUNTED


@pytest.mark.parametrize(
    "header", ["% geometry 640x480\n", "% plugin_name hal_plugin_gen31_evk3\n"]
)
def test_evt2_is_not_taken_for_evt3(clip, raw, refused, header):
    file = raw(header, words("evt2"))
    assert "give --encoding evt2" in refused(clip, "--events", file)
    assert "not of that kind" in refused(clip, "--events", file, "--encoding", "evt3")
    assert counted(only(clip, events=file, encoding="evt2")) == COUNTED


@pytest.mark.parametrize(("encoding", "start"), [("evt2", 3 * 10**9), ("evt3", 9 * 10**6)])
def test_events_before_the_first_time_are_dropped(clip, raw, encoding, start):
    file = raw(f"% evt {encoding[-1]}.0\n% geometry 640x480\n", words(encoding, start, undated=40))
    assert counted(only(clip, events=file)) == COUNTED


@pytest.mark.parametrize(
    ("header", "options", "cause"),
    [
        ("% evt 2.1\n% geometry 320x320\n% end\n", [], "is EVT 2.1"),
        ("% format EVT21;height=320;width=320\n", [], "is EVT 2.1"),
        ("% format HISTO3D;height=320;width=320\n", [], "is HISTO3D"),
        ("% evt 2.0\n% geometry 320x240\n", [], "events outside the sensor that it names"),
        ("% evt 2.0\n", ["--encoding", "evt3"], "says evt2"),
        ("% evt 2.0\n", ["--time-unit", "ns"], "are in us"),
    ],
)
def test_raw_files_that_cannot_be_read(clip, raw, refused, header, options, cause):
    message = refused(clip, "--events", raw(header, words("evt2")), *options)
    assert "e.RAW" in message and cause in message
