import shutil

import cv2
import h5py
import numpy as np
import pytest
from PIL import Image

from segsnn.sw.readers import dsec
from segsnn.sw.readers.images import read_image
from segsnn.sw.readers.recording import open_recordings
from tests.sw.helpers import (
    COUNTS,
    EVENTS,
    OFFICIAL,
    OFFSET,
    TIMES,
    counts,
    cut,
    report,
    write_events,
    write_sequence,
)
from tests.sw.readers.inputs import only

ZIPS = (
    "{0}_images_rectified_left",
    "{0}_image_timestamps.txt",
    "{0}_events_left",
    "{0}_calibration",
)
BUNDLES = ("test_images", "test_images", "test_events", "test_calibration")
# Each layout, the folder that is one sequence in it, and its labels.
LAYOUTS = {
    "official": (OFFICIAL, "{0}", "{0}/11classes"),
    "a root per zip": (
        [f"{root}/{place}" for root, place in zip(BUNDLES, OFFICIAL, strict=True)],
        "test_images/{0}",
        "test_semantic_segmentation/test/{0}/11classes",
    ),
    "zips side by side": (ZIPS, ZIPS[0], "{0}/11classes"),
    "zips in a folder": ([f"{{0}}/{place}" for place in ZIPS], "{0}", "{0}/{0}/11classes"),
    "tonic": (
        (
            "{0}/images_rectified_left",
            "{0}/image_timestamps/{0}_image_timestamps.txt",
            "{0}/events_left",
            "{0}/calibration",
        ),
        "{0}",
        "{0}/11classes",
    ),
    "ESS": (
        ("{0}/images/left/ev_inf", "{0}/semantic/timestamps.txt", "{0}/events/left", None),
        "{0}",
        "{0}/semantic/left/11classes/data",
    ),
    "OpenESS": (
        ("{0}/images_aligned/left", "{0}/semantic/semantic_timestamps.txt", OFFICIAL[2], None),
        "{0}",
        "{0}/semantic/left/11classes",
    ),
}


@pytest.fixture
def sequence(tmp_path):
    return write_sequence(tmp_path / "données [DSEC] 2")


def test_real_event_counts(real_data):
    assert counts(only(real_data("dsec/interlaken_00_c"))) == [
        [0, 0, 0],
        [118_530, 44_337, 79_579],
        [115_459, 46_563, 86_782],
    ]


def test_the_warp_matches_the_published_event_view(real_data):
    (sequence,) = dsec.find_sequences(real_data("dsec/interlaken_00_c"))
    published = read_image(real_data("dsec-reference/000000_event_view.png")).astype(int)

    def sample(positions):
        source = cv2.perspectiveTransform(positions, sequence.calibration.homography)
        return cv2.remap(read_image(sequence.frames[0]), source.astype("f4"), None, cv2.INTER_CUBIC)

    # The published view is unrectified, so it shows the homography through the rectify map.
    unrectified = sample(dsec.read_rectify_map(sequence.require(dsec.RECTIFY_MAP)))
    assert np.abs(unrectified - published).mean() < 0.2
    rectified = sample(np.dstack(np.meshgrid(np.arange(640.0), np.arange(440.0))))
    assert np.abs(sequence.read_frame(sequence.frames[0]) - rectified.astype(int)).mean() < 0.2


@pytest.mark.parametrize(("layout", "home", "labels"), LAYOUTS.values(), ids=LAYOUTS)
def test_every_layout_as_a_sequence_and_as_a_root(tmp_path, layout, home, labels):
    names = ["city_00_a", "city_01_a"]
    for name in names:
        write_sequence(tmp_path / "train", name, layout)
        (tmp_path / "train" / labels.format(name)).mkdir(parents=True)
    assert [recording.name for recording in open_recordings(tmp_path)] == names
    folder = tmp_path / "train" / home.format(names[1])
    assert dsec.find_sequences(folder)[0].find(dsec.LABELS) == (
        tmp_path / "train" / labels.format(names[1])
    )
    recording = only(folder)
    assert counts(recording) == COUNTS
    for index, frame in enumerate(recording):
        assert (frame.name, frame.pixels.shape) == (f"{index:06d}", (440, 640, 3))
        assert frame.pixels[200, [285, 310], 0].tolist() == [50 * (index + 1), 0]


def test_a_renamed_sequence_with_the_calibration_zip_inside_it(tmp_path):
    write_sequence(tmp_path, layout=LAYOUTS["tonic"][0]).rename(folder := tmp_path / "mine [1]")
    (folder / "calibration").rename(folder / "mine [1]_calibration")
    (folder / "image_timestamps/._city_00_a_image_timestamps.txt").write_bytes(b"\0")
    assert counts(only(folder)) == COUNTS


def test_a_root_gives_a_folder_for_each_sequence(sequence, run, out):
    write_sequence(sequence.parent, "city_01_a")
    assert run(sequence.parent, "--frames", "1:").status == 0
    assert run(sequence.parent, "--frames", ":1").status == 0
    assert sorted(str(path.relative_to(out)) for path in out.glob("*/masks/*")) == [
        "city_00_a/masks/000000.png",
        "city_01_a/masks/000000.png",
    ]


def test_two_copies_of_a_sequence_are_refused(tmp_path, refused):
    for root in ("a", "b"):
        write_sequence(tmp_path / root)
    assert "city_00_a is both in" in refused(tmp_path)


def test_the_current_folder_may_be_the_sequence(sequence, monkeypatch):
    monkeypatch.chdir(sequence)
    assert counts(only(".")) == COUNTS


def test_a_slice_starts_without_events_and_a_step_joins_intervals(sequence):
    assert counts(only(sequence, frames=slice(1, None))) == [[0, 0, 0], COUNTS[2]]
    assert counts(only(sequence, frames=slice(None, None, 2))) == [[0, 0, 0], [2, 1, 2]]


def test_litter_and_the_right_camera_change_nothing(sequence):
    for name in (".DS_Store", "._000001.png", "Thumbs.db", "preview.png"):
        (sequence / "images/left/rectified" / name).write_bytes(b"\0\5\26\7")
    (sequence / "events/right").mkdir()
    write_events(sequence / "events/right/events.h5", [(1, 10, 300)])
    (sequence.parent / "__MACOSX/city_00_a/images/left/rectified").mkdir(parents=True)
    assert counts(only(sequence.parent)) == COUNTS


@pytest.mark.parametrize(
    "form", ["\ufeff{}\r\n{}\r\n{}", "\n{}\n\n {} \n{}\n\n", '"{}",\r{},\r{},\r']
)
def test_time_files_as_people_save_them(sequence, form):
    (sequence / "images/timestamps.txt").write_bytes(form.format(*TIMES).encode())
    assert counts(only(sequence)) == COUNTS


@pytest.mark.parametrize("time_type", [np.int64, np.uint64])
def test_absolute_event_times_with_no_offset(sequence, time_type):
    absolute = [(x, y, t + OFFSET) for x, y, t in EVENTS]
    write_events(sequence / "events/left/events.h5", absolute, None, time_type)
    assert counts(only(sequence)) == COUNTS


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        (TIMES[:2], "has 2 times, but"),
        ([*TIMES, TIMES[2] + 1], "rectified has 3 frames"),
        (TIMES[::-1], "out of order"),
        ([time - OFFSET for time in TIMES], "do not overlap in time"),
        ([time + OFFSET for time in TIMES], "do not overlap in time"),
        (["5.18052E+10"] * 3, "line 1, '5.18052E+10', is not whole microseconds"),
    ],
)
def test_bad_times(sequence, refused, out, times, cause):
    (sequence / "images/timestamps.txt").write_text("\n".join(map(str, times)))
    message = refused(sequence)
    assert "timestamps.txt" in message and cause in message
    assert not out.exists()


def test_frames_are_not_paired_by_position_across_a_gap(sequence, refused):
    frames = sequence / "images/left/rectified"
    (frames / "000002.png").rename(frames / "000003.png")
    assert "skips from 000001 to 000003" in refused(sequence)


@pytest.mark.parametrize("damage", [cut, lambda path: cut(path, 0), lambda path: path.unlink()])
@pytest.mark.parametrize(
    "name", ["calibration/cam_to_cam.yaml", "events/left/rectify_map.h5", "images/timestamps.txt"]
)
def test_a_missing_or_cut_part_is_named(sequence, refused, out, name, damage):
    damage(sequence / name)
    assert name in refused(sequence)
    assert not out.exists()


def test_a_calibration_cut_inside_a_number(real_data, tmp_path):
    text = real_data("dsec/interlaken_00_c/calibration/cam_to_cam.yaml").read_text()
    (tmp_path / "cut.yaml").write_text(text[: text.index("0.9999369998948329") + 3])
    with pytest.raises(ValueError, match="R_rect1 is not a rotation"):
        dsec.read_calibration(tmp_path / "cut.yaml")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (cut, "truncated"),
        (lambda path: h5py.File(path, "w").close(), "has no events where DSEC"),
        (lambda path: write_events(path, [(640, 3, 300)]), "outside a 640x480 sensor"),
        (lambda path: write_events(path, [(1, 1, t) for t in (300, 9**6, *[400] * 9)]), "order"),
    ],
)
def test_bad_event_files(sequence, refused, damage, cause):
    damage(sequence / "events/left/events.h5")
    message = refused(sequence)
    assert "events.h5" in message and cause in message


def test_too_many_events_are_refused_unread(sequence, refused, monkeypatch):
    monkeypatch.setattr("segsnn.sw.frames.MAX_EVENTS", 4)
    assert "events.h5: more than the limit of 4 events" in refused(sequence)


def test_a_truncated_frame_leaves_the_masks_before_it(sequence, refused, out):
    cut(sequence / "images/left/rectified/000001.png")
    assert "000001.png: cannot be read as a whole PNG image" in refused(sequence)
    assert [frame["name"] for frame in report(out)["frames"]] == ["000000"]


def test_a_resized_frame_is_not_warped(sequence, refused):
    Image.new("RGB", (640, 480)).save(sequence / "images/left/rectified/000000.png")
    assert "000000.png is 640x480, but this sequence's frames must be 160x120" in refused(sequence)


def test_a_sequence_without_events_runs_with_the_gate_off(sequence, run, refused, out):
    shutil.rmtree(sequence / "events")
    assert "--gate needs events" in refused(sequence, "--gate", "paper")
    assert run(sequence, "--frames", ":1").status == 0
    assert report(out)["gate"]["policy"] == "off"
