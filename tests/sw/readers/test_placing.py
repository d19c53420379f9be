"""Events are never placed by a guess."""

import numpy as np
import pytest

from tests.sw.helpers import report
from tests.sw.readers.inputs import (
    COUNTED,
    counted,
    only,
    steady_events,
    write_clip,
    write_columns,
    write_hdf5,
)

T, X, Y = steady_events()


def write_times(path, step, start=0):
    path.write_text("".join(f"{start + index * step}\n" for index in range(5)))
    return path


@pytest.mark.parametrize(
    ("t", "unit", "span"),
    [
        (T * 1000, "ns", "249.5 s"),
        (T // 1000, "ms", "0.000249 s"),
        (T / 1000, "ms", "249.5 s"),
        (T.astype(float), "us", "249500 s"),
    ],
)
@pytest.mark.parametrize("timed", [False, True])
def test_another_unit_of_time(tmp_path, clip, run, refused, out, t, unit, span, timed):
    options = ["--events", write_columns(tmp_path / "e.h5", t, X, Y), "--threshold", 1e-6]
    options += ["--times", write_times(tmp_path / "times.txt", 50_000)] * timed
    message = refused(clip, *options)
    assert f"covers {span}" in message and "covers 0.2 s" in message and "--time-unit" in message
    assert run(clip, *options, "--time-unit", unit).status == 0
    frames = report(out)["frames"]
    assert [[region["events"] for region in frame["regions"]] for frame in frames] == COUNTED


@pytest.mark.parametrize(("step", "unit"), [(50, "ms"), (50_000_000, "ns")])
def test_frame_times_in_another_unit(tmp_path, clip, refused, step, unit):
    events = write_columns(tmp_path / "e.h5", T + 10**9, X, Y)
    times = write_times(tmp_path / "times.txt", step, 20_000 * step)
    assert "--frame-time-unit" in refused(clip, "--events", events, "--times", times)
    assert counted(only(clip, events=events, times=times, frame_time_unit=unit)) == COUNTED


def test_a_short_clip_of_a_long_recording(tmp_path, clip):
    t, x, y = np.append(T, 250_000_000), np.append(X, 0), np.append(Y, 0)
    entries = {"events/t": t, "events/x": x, "events/y": y, "ms_to_idx": [0]}
    assert counted(only(clip, events=write_hdf5(tmp_path / "dsec.h5", entries))) == COUNTED
    events = write_columns(tmp_path / "e.h5", t + 10**9, x, y)
    times = write_times(tmp_path / "times.txt", 50_000, 10**9)
    assert counted(only(clip, events=events, times=times)) == COUNTED


@pytest.mark.parametrize(
    ("sensor", "rows", "frame", "cause"),
    [
        ((240, 180), 170, (480, 360), "leaves much untouched of a 480x360 frame"),
        ((200, 150), 150, (320, 240), "leaves much untouched of a 320x240 frame"),
        ((240, 180), 40, (320, 240), "leaves much untouched of a 320x240 frame"),
        ((346, 260), 260, (352, 264), "leaves much untouched of a 352x264 frame"),
        ((320, 240), 240, (160, 120), "outside a 160x120 frame"),
    ],
)
def test_a_sensor_of_another_size(tmp_path, refused, sensor, rows, frame, cause):
    clip = write_clip(tmp_path / "a.mp4", frame)
    events = write_columns(tmp_path / "e.h5", *steady_events(sensor[0], rows))
    message = refused(clip, "--events", events)
    assert cause in message and "--sensor-size" in message
    assert counted(only(clip, events=events, sensor_size=sensor)) == COUNTED


def test_only_a_long_recording_must_leave_the_top_left(tmp_path, clip, refused):
    events = write_columns(tmp_path / "short.h5", T, X - 110, Y)
    assert counted(only(clip, events=events))[1] == [100, 0, 0]
    events = write_columns(tmp_path / "long.h5", T * 10, X - 110, Y)
    assert "--sensor-size" in refused(clip, "--events", events)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sensor_size": (80, 60)}, "outside a 80x60 sensor: .* with sensor_size"),
        ({"sensor_size": (0, 60)}, r"sensor_size=\(0, 60\): each side must be 1 to 4096"),
        ({"time_unit": "h"}, "time_unit must be one of s, ms, us, ns, not h"),
        ({"bit_depth": 17}, "bit_depth must be one of"),
    ],
)
def test_python_is_told_of_its_arguments(tmp_path, clip, options, message):
    with pytest.raises(ValueError, match=message):
        only(clip, events=write_columns(tmp_path / "e.h5", T, X, Y), **options)
