"""The layouts of events in HDF5."""

import numpy as np
import pytest

from tests.sw.helpers import cut
from tests.sw.readers.inputs import COUNTED, counted, only, steady_events, write_columns, write_hdf5

EPOCH = 1_504_645_177  # seconds


def v2e(t, x, y):
    return {"events": np.stack([t, x, y, t % 2], 1).astype("u4")}


def e2vid(t, x, y):
    return {"events/ts": t / 1e6, "events/xs": x.astype("i2"), "events/ys": y.astype("i2")}


def mvsec(t, x, y):
    return {"davis/left/events": np.stack([x, y, EPOCH + t / 1e6, t % 2 * 2 - 1], 1)}


def m3ed(t, x, y):
    return {"prophesee/left/t": t, "prophesee/left/x": x.astype("u2"), "prophesee/left/y": y}


@pytest.mark.parametrize("layout", [v2e, e2vid, mvsec, m3ed])
def test_each_layout(tmp_path, clip, layout, monkeypatch):
    monkeypatch.setattr("segsnn.sw.readers.hdf5.PACKET", 30)
    file = write_hdf5(tmp_path / "e.hdf5", layout(*steady_events()))
    assert counted(only(clip, events=file)) == COUNTED
    assert counted(only(clip, events=file, frames=slice(2, None))) == COUNTED[:3]


@pytest.mark.parametrize(
    ("layout", "entries", "attributes"),
    [
        (e2vid, {}, {"sensor_resolution": [240, 320]}),
        (mvsec, {"davis/left/image_raw": np.zeros((2, 240, 320), "u1")}, {}),
        (m3ed, {"prophesee/left/calib/resolution": [320, 240]}, {}),
    ],
)
def test_a_size_that_the_file_states(tmp_path, clip, layout, entries, attributes):
    file = write_hdf5(tmp_path / "e.h5", layout(*steady_events(320)) | entries, **attributes)
    assert counted(only(clip, events=file)) == COUNTED


def test_events_stored_a_little_late_are_counted(tmp_path, clip):
    order = np.arange(500)
    order[[99, 100]] = 100, 99
    file = write_columns(tmp_path / "e.h5", *(column[order] for column in steady_events()))
    assert counted(only(clip, events=file)) == COUNTED


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"CD/events": [1]}, "has no events where DSEC, E2VID, M3ED, MVSEC, v2e keep theirs"),
        ({"events": np.zeros((5, 3))}, "events must hold four numbers for each event"),
        ({"events": 7}, "events must hold four numbers for each event"),
        ({"events/t": [1, 2], "events/x": [1, 2]}, "events/y must hold one number for each event"),
        ({"events/t": [1, 2], "events/x": [1], "events/y": [1, 2]}, "events/x must hold one"),
        ({"events": np.zeros((0, 4))}, "holds no events"),
        ({"events": [[np.nan, 1, 1, 1]]}, "nan is no time"),
        ({"events": [[0, np.nan, 1, 1]]}, "not a pixel's number"),
        ({"events": [[0, -1, 1, 1], [199_000, 1, 1, 1]]}, "outside a 160x120 sensor"),
        ({"events": [[90_000, 1, 1, 1], [0, 1, 1, 1]]}, "times are out of order"),
    ],
)
def test_bad_contents(tmp_path, clip, refused, entries, cause):
    message = refused(clip, "--events", write_hdf5(tmp_path / "e.h5", entries))
    assert "e.h5" in message and cause in message


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (cut, "it is truncated, damaged, or of another kind"),
        (lambda path: path.write_text("0 1 1 1"), "it is truncated, damaged, or of another kind"),
        (lambda path: path.unlink(), "No such file or directory"),
    ],
)
def test_no_message_is_in_the_librarys_words(tmp_path, clip, refused, damage, cause):
    damage(file := write_columns(tmp_path / "e.h5", *steady_events()))
    assert refused(clip, "--events", file) == f"segsnn: {file}: cannot be read as HDF5: {cause}"
