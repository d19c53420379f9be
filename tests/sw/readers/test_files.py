"""The order of a folder, and files that must not be opened."""

import os

import pytest

from segsnn.sw.readers.files import list_folder
from segsnn.sw.readers.recording import open_recordings
from tests.sw.helpers import write_images, write_sequence


@pytest.mark.parametrize(
    "names",
    [
        ["1.05", "1.1", "1.15", "1.2", "2", "10.0"],
        ["t_0.95s", "t_1s", "t_1.05s", "t_1.5s"],
        ["-10", "-2", "-0.5", "-0.25", "0", "5e-05", "0.001"],
        ["1468939993.067416", "1468939993.11", "1468939993.1551"],
        ["frame-1", "frame-2", "frame-10"],
        ["1.1", "1.2", "1.9", "1.10", "2.1"],
        ["2024.1.9", "2024.1.10", "2024.2.1"],
    ],
)
def test_names_that_are_numbers(tmp_path, names):
    for name in names:
        (tmp_path / f"{name}.png").touch()
    assert [path.stem for path in list_folder(tmp_path)] == names


@pytest.mark.parametrize("name", ["a", "a.mp4", "a.png", "a.aedat4"])
def test_a_pipe_as_a_recording(tmp_path, name):
    os.mkfifo(tmp_path / name)
    with pytest.raises(ValueError, match=f"{name} is a pipe"):
        open_recordings(tmp_path / name)


@pytest.mark.parametrize(
    ("option", "name"),
    [("--events", "e.h5"), ("--events", "e.raw"), ("--events", "e.txt"), ("--times", "t.txt")],
)
def test_a_pipe_as_an_option(tmp_path, clip, refused, option, name):
    os.mkfifo(tmp_path / name)
    assert f"{name} is a pipe" in refused(clip, option, tmp_path / name)


def test_a_pipe_among_images(tmp_path, refused, out):
    os.mkfifo(write_images(tmp_path / "in", ["1.png"]) / "2.png")
    assert "2.png is a pipe" in refused(tmp_path / "in")
    assert not out.exists()


@pytest.mark.parametrize(
    "part",
    [
        "images/left/rectified/000001.png",
        "images/timestamps.txt",
        "events/left/events.h5",
        "events/left/rectify_map.h5",
        "calibration/cam_to_cam.yaml",
    ],
)
def test_a_pipe_in_a_dsec_sequence(tmp_path, refused, part):
    sequence = write_sequence(tmp_path)
    (sequence / part).unlink()
    os.mkfifo(sequence / part)
    assert f"{part} is a pipe" in refused(sequence)
