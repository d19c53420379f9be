"""`segsnn run`, and what it does to its output folder."""

import json
import resource
import signal
import subprocess
import sys
import time
from importlib import metadata

import h5py
import numpy as np
import pytest
from PIL import Image

from segsnn.golden.integer import IntegerNetwork
from segsnn.sw.cli import main
from segsnn.sw.device.reference import GoldenDevice
from tests.networks import textured
from tests.sw.helpers import (
    EVENTS,
    OFFSET,
    contents,
    cut,
    listed,
    noise,
    report,
    small_model,
    start,
    write_events,
    write_images,
    write_sequence,
)


@pytest.fixture
def images(tmp_path):
    return write_images(tmp_path / "in", ["a.png", "b.png", "c.png"])


def test_masks_are_ids_to_a_program_and_colours_to_a_person(images, run, out):
    summary = json.loads(run(images, "--json").stdout)
    assert summary["runs"][0]["frames"] == 3
    assert set(contents(out)) == {"run.json", "overlay.png"} | {f"masks/{n}.png" for n in "abc"}
    golden, mask = IntegerNetwork(small_model())(noise(1)), Image.open(out / "masks/b.png")
    assert np.array_equal(mask, golden.mask)
    assert np.array_equal(mask.convert("RGB"), np.array(small_model().colours)[golden.mask])
    frame = report(out)["frames"][1]
    assert frame["synaptic_ops"] == sum(golden.synaptic_ops.values())
    assert frame["layers"]["middle"]["spikes"] == golden.spikes["middle"]
    assert "cycles" not in frame and "clock_hz" not in report(out)


@pytest.mark.parametrize(("width", "height"), [(16, 16000), (30000, 16)])
def test_a_strip_of_a_picture_is_drawn_with_its_regions(tmp_path, run, out, width, height):
    strip = write_images(tmp_path / "in", ["a.png"], width=width, height=height)
    assert run(strip, "--panels", "--regions", "2x2").status == 0
    assert Image.open(out / "masks/a.png").size == (width, height)


def test_the_gate_is_on_where_there_are_events(tmp_path, run, out):
    assert run(write_sequence(tmp_path), "--threshold", 1.5 / (213 * 440)).status == 0
    assert report(out)["frames"][2]["regions"] == [
        {"box": [0, 0, 213, 440], "events": 2, "segmented": True},
        {"box": [213, 0, 426, 440], "events": 1, "segmented": False},
        {"box": [426, 0, 640, 440], "events": 2, "segmented": True},
    ]


def test_steady_masks_flicker_less(tmp_path, run, out):
    folder = tmp_path / "in"
    folder.mkdir()
    for index in range(4):
        pixels = 64 + textured(0, 96, 64) // 2 + noise(index, 96, 64) // 32
        Image.fromarray(pixels).save(folder / f"{index}.png")
    changes = {}
    for options in ((), ("--steady",)):
        assert run(folder, *options).status == 0
        before, last = (np.asarray(Image.open(out / f"masks/{n}.png")) for n in (2, 3))
        changes[report(out)["steady"]] = np.mean(before != last)
    assert changes[True] < changes[False]


def test_the_summary_says_how_much_the_events_cover(tmp_path, run, out):
    home = write_sequence(tmp_path)
    write_events(home / "events/left/events.h5", EVENTS[:6])
    result = run(home, "--json")
    assert "the events cover 1 of the 2 frames after the first (50%)" in result.stderr
    for summary in (report(out)["summary"], *json.loads(result.stdout)["runs"]):
        assert (summary["frames_unrecorded"], summary["event_coverage"]) == (1, 0.5)
    assert ["unrecorded" in frame for frame in report(out)["frames"]] == [False, False, True]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--frames", "7:"], "--frames selects none of the 3 frames"),
        (["--frames", "2"], "--frames"),
        (["--size", "1280x720"], "--size must be 16x16 to 640x440"),
        (["--regions", "3"], "--regions"),
        (["--regions", "0x3"], "--regions"),
        (["--device", "gpu"], "--device"),
        (["--gate", "paper"], "--gate needs events"),
        (["--threshold", "1"], "--threshold needs events"),
        (["--refresh", "3"], "or --gate periodic"),
        (["--events", "absent.raw"], "absent.raw"),
        (["--model", "absent"], "absent: no such model file"),
    ],
)
def test_wrong_usage(images, refused, out, arguments, cause):
    assert cause in refused(images, *arguments)
    assert not out.exists()


def test_a_mistyped_option_gives_one_line(images, run):
    (line,) = run(images, "--device", "gpu").stderr.splitlines()
    assert "--device" in line and "segsnn run --help" in line


@pytest.mark.parametrize(("model", "remedy"), [("drive", True), ("events", False)])
def test_a_model_too_large_for_the_core_is_refused_before_a_simulator_is_made(
    images, refused, monkeypatch, model, remedy
):
    monkeypatch.delattr("segsnn.sim.pipe.SimulatedPipe")
    message = refused(images, "--device=sim", "--core=small", "--model", model, "--events=simulate")
    assert "does not fit this core" in message
    assert message.endswith("Give --model small, which fits") == remedy


def test_the_summary_names_what_was_written(images, run):
    summary = run(images, "--frames", ":1", "--video").stdout
    assert "1 frame on" in summary and "masks, video.mp4, overlay.png and run.json" in summary
    assert "video.mp4" not in run(images).stdout


def test_input_that_is_not_there(tmp_path, refused):
    assert "absent: no such file" in refused(tmp_path / "absent")
    assert "holds no frames" in refused(tmp_path)
    (tmp_path / "notes.txt").write_text("FFmpeg would play this as a video. " * 500)
    assert "notes.txt has no frames" in refused(tmp_path / "notes.txt")
    assert "notes.nfo is no known kind" in refused(
        (tmp_path / "notes.txt").rename(tmp_path / "notes.nfo")
    )


@pytest.mark.parametrize("name", ["notes.txt", "run.json", "masks/a.png", "overlay.png"])
def test_a_folder_in_other_use_is_left_alone(images, refused, out, name):
    (out / name).parent.mkdir(parents=True)
    (out / name).write_text('{"frames": [{"name": "a"}]}')
    before = contents(out)
    assert "--out" in refused(images)
    assert contents(out) == before


def test_the_output_may_not_be_the_input_or_a_file(images, refused):
    assert "--out" in refused(images, "--out", images)
    assert "a.png" in refused(images, "--out", images / "a.png")


@pytest.mark.parametrize("name", ["video.mp4", "masks", "masks/a.png", "overlay.png", "."])
def test_a_run_does_not_replace_its_own_input(images, run, refused, out, name):
    run(images, "--video")
    before = contents(out)
    (link := out.with_name("link")).symlink_to(out)
    assert "would replace its own input" in refused(link / name)
    assert contents(out) == before


def test_nor_a_file_that_is_its_standard_input(images, run, out):
    run(images, "--video")
    with (out / "video.mp4").open("rb") as video:
        process = start("run", "-", "--out", out, "--device", "golden", stdin=video)
        assert "would replace its own input" in process.communicate(timeout=60)[1]
    assert (out / "video.mp4").exists()


def test_a_users_own_input_may_lie_in_the_output(images, run, out):
    run(images)
    assert run(write_images(out / "mine", ["d.png"])).status == 0
    assert listed(out) == ["d"] and (out / "mine/d.png").exists()


def test_a_second_run_replaces_the_first_and_nothing_else(images, run, refused, out):
    run(images, "--frames", ":2")
    for name in ("notes.txt", "masks/c.png"):
        (out / name).write_text("mine")
    assert "would overwrite" in refused(images)
    assert run(images, "--frames", "1:2").status == 0
    files = contents(out)
    assert set(files) == {"run.json", "overlay.png", "notes.txt", "masks/b.png", "masks/c.png"}
    assert files["masks/c.png"] == files["notes.txt"] == b"mine"


def test_bad_input_keeps_the_finished_frames_and_the_earlier_run(images, run, refused, out):
    run(images)
    before = contents(out)
    cut(images / "c.png")
    for _ in range(2):
        assert "c.png" in refused(images, "--size", "20x20")
        assert contents(out).items() >= before.items()
        assert listed(out / "unfinished") == ["a", "b"]
        assert not report(out / "unfinished")["complete"]
    assert run(images, "--frames", ":1").status == 0
    assert listed(out) == ["a"] and not (out / "unfinished").exists()


def test_a_device_failure_exits_with_1(images, run, out, monkeypatch):
    def fail_later(device, regions):
        if (out / "masks/a.png").exists():
            raise RuntimeError("the board is silent")
        return segment(device, regions)

    segment = GoldenDevice.segment
    monkeypatch.setattr(GoldenDevice, "segment", fail_later)
    result = run(images)
    assert result.status == 1 and "the board is silent" in result.stderr
    assert listed(out) == ["a"]


def test_a_full_disk(tmp_path, model_file, out):
    folder = write_images(tmp_path / "in", [f"{n}.png" for n in range(30)])
    process = start(
        *("run", folder, "--out", out, "--device", "golden", "--model", model_file),
        prelude="import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))",
    )
    assert "cannot be written: File too large" in process.communicate()[1]
    assert process.returncode == 2
    assert 0 < len(listed(out)) < 30


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_is_valid_and_can_be_run_again(tmp_path, model_file, run, out, stop):
    folder = write_images(tmp_path / "in", ["0.png"], width=640, height=440)
    for index in range(1, 2000):
        (folder / f"{index}.png").symlink_to("0.png")
    process = start(
        *("run", folder, "--out", out, "--device", "golden", "--model", model_file),
        prelude="import signal; signal.signal(signal.SIGINT, signal.default_int_handler)",
    )
    while not (out / "masks/1.png").exists() and process.poll() is None:
        time.sleep(0.05)
    process.send_signal(stop)
    assert process.communicate()[1].endswith("segsnn: interrupted\n")
    assert len(listed(out)) >= 1 and not report(out)["complete"]
    assert run(folder, "--frames", "5:6").status == 0
    assert listed(out) == ["5"]


@pytest.mark.parametrize("command", ["run", "demo", "sweep"])
def test_a_folder_that_a_run_is_using_is_refused(
    images, run, model_file, out, monkeypatch, command
):
    def meet_another(device, regions):
        if (out / "masks/a.png").exists() and not statuses:
            statuses.append(None)
            before = contents(out)
            statuses[0] = main([str(word) for word in (*words, "--out", out)])
            assert contents(out) == before
        return segment(device, regions)

    words = [command, *[images] * (command != "demo"), "--device", "golden", "--model", model_file]
    segment, statuses = GoldenDevice.segment, []
    monkeypatch.setattr(GoldenDevice, "segment", meet_another)
    result = run(images)
    assert (result.status, statuses) == (0, [2])
    assert f"--out: {out} is in use by another segsnn command" in result.stderr
    assert listed(out) == ["a", "b", "c"] and report(out)["complete"]


@pytest.mark.parametrize("missing", [1, 3000])
def test_a_video_that_does_not_fit_leaves_the_run_incomplete(images, run, out, missing):
    assert run(images, "--panels").status == 0
    before = contents(out)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before["video.mp4"]) - missing, limits[1]))
    try:
        result = run(images, "--panels")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result.status == 2 and "video.mp4: cannot be written: File too large" in result.stderr
    assert contents(out).items() >= before.items()
    assert not report(out / "unfinished")["complete"]
    assert len(contents(out / "unfinished")) == 1 + len(listed(out / "unfinished"))


def test_sigterm_ends_a_command_that_is_stuck():
    prelude = """
import concurrent.futures, time
from segsnn.sw.cli import demo, signals
signals.GRACE_SECONDS = 0.2
def run(args):
    with concurrent.futures.ThreadPoolExecutor() as pool:
        stuck = pool.submit(time.sleep, 600)
        print(flush=True)
        stuck.result()
demo.run = run
"""
    with start("demo", prelude=prelude) as process:
        process.stdout.readline()
        process.terminate()
        try:
            assert process.wait(30) == 1
        finally:
            process.kill()


def test_the_version(capsys):
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["--version"])
    assert capsys.readouterr().out == f"segsnn {metadata.version('segsnn')}\n"


def test_help_imports_nothing_heavy():
    prelude = "sys.modules.update(dict.fromkeys(['numpy', 'torch', 'amaranth', 'cv2']))"
    output, errors = start("--help", prelude=prelude).communicate()
    assert "demo" in output and not errors


def test_input_past_each_limit_is_refused_under_a_cap_on_memory(tmp_path, model_file, out):
    (tmp_path / "huge.ppm").write_text("P6 10000 10000 255 ")
    with (tmp_path / "huge.safetensors").open("wb") as file:
        file.truncate(2**33)
    home = write_sequence(tmp_path)
    with h5py.File(home / "events/left/events.h5", "w") as file:
        for name, value in {"x": 1, "y": 1, "t": OFFSET + 300}.items():
            file.create_dataset(f"events/{name}", [10**10], "i8", chunks=(4096,), fillvalue=value)
    code = (
        "import resource, sys; from segsnn.sw.cli import main;"
        "resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30));"
        "print([main([*words.split('|'), *sys.argv[4:]]) for words in sys.argv[1:4]])"
    )
    runs = [
        f"run|{tmp_path / 'huge.ppm'}|--model|{model_file}",
        f"run|{home}|--model|{tmp_path / 'huge.safetensors'}",
        f"run|{home}|--model|{model_file}",
    ]
    command = [sys.executable, "-c", code, *runs, "--device", "golden", "--out", out]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.stdout == "[2, 2, 2]\n"
    assert [" limit " in line for line in done.stderr.splitlines() if "segsnn:" in line] == [
        True
    ] * 3
    assert "Warning" not in done.stderr
