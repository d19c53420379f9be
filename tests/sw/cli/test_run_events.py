"""`segsnn run` with a model that reads events."""

import tracemalloc
from functools import partial

import av
import faery
import numpy as np
import pytest
from PIL import Image

from segsnn.sw.api import EventSimulator, InputError, Segmenter, open_events
from segsnn.sw.cli import main
from segsnn.sw.models import open_model
from tests.pages import commands, section
from tests.sw.event_scenes import SENSOR, burst, counts_of, mask_of, model_of, write_model
from tests.sw.helpers import listed, noise, report, small_model, write_images, write_video
from tests.sw.readers.inputs import write_columns, write_hdf5

BURSTS = [burst(index, 10**6 + 50_000 * index) for index in range(3)]
EVENTS = np.hstack(BURSTS)


@pytest.fixture
def model_file(tmp_path):
    return write_model(tmp_path)


@pytest.fixture
def file(tmp_path):
    return dsec(tmp_path / "events.h5", *EVENTS)


def masks(out):
    return [np.asarray(Image.open(out / f"masks/{name}.png")) for name in listed(out)]


def dsec(path, t, x, y, p):
    return write_hdf5(path, {"events/t": t, "events/x": x, "events/y": y, "events/p": p})


def e2vid(path, t, x, y, p):
    return write_hdf5(
        path, {"events/ts": t / 1e6, "events/xs": x, "events/ys": y, "events/ps": p > 0}
    )


def m3ed(path, *columns):
    return write_hdf5(
        path, {f"prophesee/left/{n}": c for n, c in zip("txyp", columns, strict=True)}
    )


def mvsec(path, t, x, y, p):
    return write_hdf5(path, {"davis/left/events": np.stack([x, y, t / 1e6, 2 * p - 1], 1)})


def v2e(path, *columns):
    return write_hdf5(path, {"events": np.stack(columns, 1).astype("u4")})


def text(path, *columns, header="", line="{t} {x} {y} {p}\n", words=("0", "1")):
    lines = (line.format(t=t, x=x, y=y, p=words[p]) for t, x, y, p in zip(*columns, strict=True))
    path.write_text(header + "".join(lines))
    return path


def camera(path, *columns, **options):
    array = np.zeros(len(columns[0]), faery.EVENTS_DTYPE)
    array["t"], array["x"], array["y"], array["on"] = columns
    faery.events_stream_from_array(array, SENSOR).to_file(path, zero_t0=False, **options)
    return path


WRITERS = {
    "dsec.h5": dsec,
    "e2vid.h5": e2vid,
    "m3ed.h5": m3ed,
    "mvsec.hdf5": mvsec,
    "v2e.h5": v2e,
    "plain.txt": text,
    "signed.TXT": partial(text, words=("-1", "+1")),
    "pandas.csv": partial(
        text, header="x,y,p,t\n", line="{x},{y},{p},{t}\n", words=("False", "True")
    ),
    "words.tsv": partial(
        text, header="t\tx\ty\tPolarity\n", line="{t}\t{x}\t{y}\t{p}\r\n", words=("OFF", "ON")
    ),
    "evt2.raw": partial(camera, version="evt2"),
    "evt3.raw": partial(camera, version="evt3"),
    "a.dat": camera,
    "a.es": camera,
    "a.aedat4": camera,
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_mask_of_each_window(run, out, tmp_path, name):
    assert run(WRITERS[name](tmp_path / name, *EVENTS), "--gate", "off").status == 0
    assert np.array_equal(masks(out), [mask_of(model_of(), counts_of(*b[1:])) for b in BURSTS])


@pytest.mark.parametrize(
    ("options", "events"),
    [
        (("--window", "1s"), [9000]),
        (("--window", "100ms"), [6000, 3000]),
        (("--window", 4000), [4000, 4000, 1000]),
        (("--window", 4000, "--frames", "-2:"), [4000, 1000]),
        (("--window", 4500), [4500, 4500]),
    ],
)
def test_windows(run, out, file, options, events):
    assert run(file, *options).status == 0
    assert [frame["events"] for frame in report(out)["frames"]] == events
    assert report(out)["summary"]["windows_left_out"] == 0


@pytest.mark.parametrize("gate", [(), ("--threshold", 0.5)])
def test_the_gate_reuses_regions_without_events(run, out, tmp_path, gate):
    later = burst(1, 50_000, size=(32, 48))
    assert run(dsec(tmp_path / "e.h5", *np.hstack([burst(), later])), *gate).status == 0
    regions = report(out)["frames"][1]["regions"]
    assert [(each["events"], each["segmented"]) for each in regions] == [(3000, True)] + [
        (0, False)
    ] * 2
    first, second = masks(out)
    assert (first[:, 32:] == second[:, 32:]).all() and (first != second).any()


def test_a_long_silence_leaves_a_gap_in_the_names(run, refused, out, tmp_path):
    file = dsec(tmp_path / "e.h5", *np.hstack([burst(), burst(1, 3600 * 10**6)]))
    assert "71,979 windows of silence have no mask" in run(file).stdout
    assert listed(out)[-2:] == ["000020", "072000"]
    assert "selects only a long silence" in refused(file, "--frames", "100:200")


@pytest.mark.parametrize(
    ("reach", "options", "size"),
    [
        ((96, 48), (), (96, 48)),
        ((340, 255), (), (346, 260)),
        ((96, 48), ("--sensor-size", "1280x720"), (1280, 720)),
        ((96, 48), ("--size", "48x24"), (48, 24)),
    ],
)
def test_masks_and_video_have_the_sensors_size(run, out, tmp_path, reach, options, size):
    file = dsec(tmp_path / "e.h5", *burst(duration=100_000, size=reach))
    assert run(file, "--video", *options).status == 0
    assert [mask.shape[::-1] for mask in masks(out)] == [size] * 2
    with av.open(out / "video.mp4") as video:
        shown = [(each.width, each.height, each.time) for each in video.decode(video=0)]
    assert shown == [(*size, 0), (*size, 0.05)]


def test_a_window_is_a_picture_of_its_events_that_a_frame_model_refuses(tmp_path):
    (tmp_path / "e.txt").write_text("20 16\n0 1 2 1\n5 3 4 0\n")
    (frame,) = recording = open_events(tmp_path / "e.txt")
    assert frame.pixels[[2, 4, 0], [1, 3, 0]].tolist() == [[255] * 3, [0] * 3, [128] * 3]
    with pytest.raises(InputError, match="this model reads frames"):
        next(Segmenter(model=small_model()).run(recording))


def test_memory_does_not_grow_with_the_recording(tmp_path, monkeypatch):
    monkeypatch.setattr("segsnn.sw.readers.hdf5.PACKET", 2000)

    def peak(windows):
        events = burst(duration=50_000 * windows, count=3000 * windows)
        recording = open_events(dsec(tmp_path / f"{windows}.h5", *events))
        tracemalloc.start()
        assert sum(1 for _ in recording) == windows
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(50) < 1.5 * peak(5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--window", "0.05"), "--window must be a time"),
        (("--sensor-size", "64x48"), "has events outside a 64x48 sensor"),
        (("--pixels", "compact"), "--pixels compact is lossy"),
        (("--events", "simulate"), "--events goes with frames"),
        (("--reuse", "move"), "reads events alone"),
        (("--frames", "3:"), "selects none of the 3 windows"),
        (("--model", "drive"), "for events alone, give --model events"),
    ],
)
def test_options_that_do_not_fit(refused, file, options, cause):
    assert cause in refused(file, *options)


@pytest.mark.parametrize(
    "write",
    [
        lambda path, t, x, y, p: write_columns(path / "e.h5", t, x, y),
        lambda path, t, x, y, p: dsec(path / "e.h5", t, x, y, 255 * p),
        lambda path, *events: text(path / "e.csv", *events, header="t,x,y\n", line="{t},{x},{y}\n"),
    ],
)
def test_a_file_without_polarities_serves_a_gate_but_no_model_of_events(
    run, refused, tmp_path, write
):
    file, images = (
        write(tmp_path, *EVENTS),
        write_images(tmp_path / "in", ["0.png", "1.png"], width=96, height=48),
    )
    (times := tmp_path / "times.txt").write_text("1000000\n1050000\n")
    with_frames = images, "--events", file, "--times", times
    for words in ([file], with_frames):
        assert f"{file} does not give each event's polarity" in refused(*words)
    assert run(*with_frames, "--model", write_model(tmp_path, "frames")).status == 0


@pytest.mark.parametrize("times", [lambda t: t.astype(float), lambda t: 1000 * t + 17 * 10**17])
def test_times_that_no_camera_gives_need_their_unit(refused, tmp_path, times):
    assert "give --time-unit" in refused(dsec(tmp_path / "e.h5", times(EVENTS[0]), *EVENTS[1:]))


@pytest.mark.parametrize("kind", ["events", "both"])
def test_on_frames_each_mask_is_from_the_events_since_the_one_before(
    run, refused, out, tmp_path, kind
):
    images = write_images(tmp_path / "in", ["0.png", "1.png", "2.png"])
    words = images, "--model", write_model(tmp_path, kind), "--gate", "off"
    assert "give --events FILE or --events simulate" in refused(*words)
    assert "gives a mask for each frame" in refused(*words, "--window", "5ms")
    assert run(*words, "--events", "simulate").status == 0
    simulate = EventSimulator()
    for pixels, mask in zip(map(noise, range(3)), masks(out), strict=True):
        counts = counts_of(*(events := simulate(pixels)), events.on, (48, 32))
        assert np.array_equal(mask, mask_of(model_of(kind), counts, *[pixels] * (kind == "both")))


def test_a_davis_gives_a_mask_for_each_frame_or_each_window(run, out, real_data):
    file = real_data("events/street_davis346.aedat4")
    for options, count in ((("--model", "drive"), 4), ((), 4), (("--window", "20ms"), 9)):
        assert run(file, *options).status == 0
        assert [mask.shape for mask in masks(out)] == [(260, 346)] * count


def test_the_real_road_comes_out_as_road_with_no_option(segsnn, out, real_data):
    segsnn("run", real_data("events/driving_evt3.raw"), "--out", out, "--device", "golden")
    (mask,) = masks(out)
    is_road = mask == open_model("events").classes.index("road")
    assert is_road.shape == (720, 1280)
    assert is_road[500:, 200:900].mean() > 0.9 and is_road[:280].mean() < 0.02


def test_the_commands_of_the_manual(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    camera(tmp_path / "recording.raw", *EVENTS)
    write_video(tmp_path / "drive.mp4")
    found = commands(section("usage.md", "Events as the network's input"))
    for words, count in zip(found, (3, 1, 4), strict=True):
        assert main([*words, "--frames", ":4"]) == 0
        assert len(listed(tmp_path / "result")) == count
