"""A run's folder stays true and usable, wherever the run fails."""

import json
import os
import shutil
import tracemalloc
from dataclasses import replace
from fractions import Fraction
from functools import cache
from types import SimpleNamespace

import av
import numpy as np
import pytest
from PIL import Image

from segsnn.golden.errors import InputError
from segsnn.sw.frames import NO_EVENTS, Frame
from segsnn.sw.output import pictures, run_report
from segsnn.sw.output.pictures import overlay
from segsnn.sw.output.run_folder import Video, open_run_folder
from segsnn.sw.pipeline import Segmenter
from tests.sw.helpers import contents, noise, report, small_model
from tests.sw.output.steps import at_each_step, disk_full_from, interrupt_at, states_of

RUNS = {"old": ["a", "b"], "new": ["b", "c"], "next": ["a", "c"]}
MINE = {"notes.txt": b"mine", "masks/mine.png": b"mine", "unfinished/notes.txt": b"mine"}


@cache
def segmented(run):
    """Each run has a size of its own, which tells its pictures from another's."""
    pixels = noise(0, 16 + 4 * list(RUNS).index(run), 16)
    return Frame("", pixels, NO_EVENTS), Segmenter(model=small_model()).push(pixels), small_model()


def write(out, run, names=None, video=False):
    frame, result, model = segmented(run)
    names = names or RUNS[run]
    clock = SimpleNamespace(rate=Fraction(25), times=None)
    with open_run_folder(out, names, Video(clock) if video else None) as folder:
        try:
            for name in names:
                folder.add(frame._replace(name=name), result, model, {"input": run, "events": None})
            folder.finish({"frames": len(names)})
        except BaseException:
            folder.abandon()
            raise


def whole_run(folder):
    """Check all that run.json claims. Returns the run's name if it is complete."""
    if not (folder / "run.json").exists():
        return None
    claims = report(folder)
    mask = segmented(claims["input"])[1].mask
    for frame in claims["frames"]:
        assert np.array_equal(Image.open(folder / f"masks/{frame['name']}.png"), mask)
    if not claims["complete"]:
        return None
    assert [frame["name"] for frame in claims["frames"]] == RUNS[claims["input"]]
    with Image.open(folder / "overlay.png") as picture:
        assert picture.size == overlay(*segmented(claims["input"])).size
    if claims["video"]:
        with av.open(folder / "video.mp4") as video:
            assert sum(bool(packet.size) for packet in video.demux()) == len(claims["frames"])
    return claims["input"]


@pytest.fixture(autouse=True)
def quick_pictures(monkeypatch):
    monkeypatch.setattr(pictures, "_panel", lambda image: image)


def prepare(out, earlier):
    """Returns the user's files."""
    shutil.rmtree(out, ignore_errors=True)
    if not earlier:
        return {}
    write(out, "old")
    (out / "unfinished").mkdir()
    for name, data in MINE.items():
        (out / name).write_bytes(data)
    return MINE


def assert_true_and_usable(out, mine):
    whole = {whole_run(out), whole_run(out / "unfinished")} - {None}
    assert whole or not mine, "neither the earlier result nor the new one is whole"
    write(out, "next")
    assert whole_run(out) == "next"
    files = contents(out)
    assert files.items() >= mine.items()
    assert files.keys() - mine.keys() == {"run.json", "overlay.png", "masks/a.png", "masks/c.png"}


@pytest.mark.parametrize("earlier", [False, True])
def test_a_kill_at_each_step(out, earlier):
    mine = prepare(out, earlier)
    states = states_of(out, lambda: write(out, "new", video=True))
    assert len(states) > 30 and whole_run(out) == "new"
    for state in states:
        assert (state / "run.json").exists() or not earlier
        assert_true_and_usable(state, mine)


@pytest.mark.parametrize("earlier", [False, True])
@pytest.mark.parametrize("failure", [interrupt_at, disk_full_from])
def test_a_failure_at_each_step(out, earlier, failure):
    steps = []
    prepare(out, earlier)
    with at_each_step(out, steps.append):
        write(out, "new", video=True)
    failed = 0
    for step in range(len(steps)):
        mine = prepare(out, earlier)
        try:
            with at_each_step(out, failure(step)):
                write(out, "new", video=True)
        except (KeyboardInterrupt, OSError):
            failed += 1
        else:
            assert whole_run(out) == "new"
        assert_true_and_usable(out, mine)
    assert failed > 30


def test_a_complete_run_that_was_not_yet_in_place_outlives_a_failed_one(out):
    write(out, "old")
    states = states_of(out, lambda: write(out, "new"))
    halfway = [state for state in states if whole_run(state / "unfinished") == "new"]
    assert any(whole_run(state) is None for state in halfway)
    for state in halfway:
        with pytest.raises(InputError, match="would overwrite"):
            write(state, "next", ["a", "a"])
        assert whole_run(state) == "new"


def test_a_disk_without_links(out, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "link", refuse)
    assert_true_and_usable(out, prepare(out, True))


def test_a_file_that_the_user_adds_during_the_run_is_kept(out):
    def add_mine(_):
        if (out / "unfinished/run.json").exists():
            (out / "masks/c.png").write_text("mine")

    write(out, "old")
    with pytest.raises(InputError, match=r"overwrite .*c\.png"), at_each_step(out, add_mine):
        write(out, "new")
    assert (whole_run(out), whole_run(out / "unfinished")) == ("old", "new")
    assert (out / "masks/c.png").read_text() == "mine"


def test_names_in_a_report_lead_nowhere_else(out):
    write(out, "old")
    (mine := out.with_name("mine.png")).write_text("mine")
    (out / "run.json").write_text(json.dumps(report(out) | {"frames": [{"name": "../../mine"}]}))
    (out / ".segsnn-claims").write_text('"../mine.png"')
    write(out, "new", ["c"])
    assert mine.exists()


def test_a_long_report_is_not_saved_after_every_frame_but_loses_none(out, monkeypatch):
    monkeypatch.setattr(run_report, "SHARE_OF_TIME_SAVING", 1e-9)
    names, steps = [str(number) for number in range(300)], []
    with pytest.raises(InputError), at_each_step(out / "run.json", steps.append):
        write(out, "new", [*names, "0"])
    assert steps.count("copyfile") == run_report.SHORT_REPORT_FRAMES
    assert [frame["name"] for frame in report(out)["frames"]] == names
    assert whole_run(out) is None


def test_a_long_report_is_listed_in_less_memory_than_it_fills_on_the_disk(out):
    frame, result, _ = segmented("new")
    result = replace(result, regions=result.regions * 64)
    out.mkdir()
    names, saved = [f'"{number}", \\' for number in range(300)], run_report.RunReport(out / "r", {})
    for name in names:
        saved.add(frame._replace(name=name), result)
    saved.save({})
    tracemalloc.start()
    listing, (_, peak) = run_report.read_listing(out / "r"), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert listing == (names, True, False, False) and peak < (out / "r").stat().st_size / 4


def test_a_folder_of_the_first_release_is_replaced(out):
    for folder, ending in ((out, 'true, "summary": {}'), (out / "unfinished", "false")):
        (folder / "masks").mkdir(parents=True)
        (folder / "masks/b.png").touch()
        (folder / "run.json").write_text(
            '{"format": "segsnn-run-1", "video": true, "frames": [\n{"name": "b"}\n], '
            f'"complete": {ending}}}\n'
        )
    for name in ("overlay.png", "video.mp4"):
        (out / name).touch()
    write(out, "new")
    assert whole_run(out) == "new" and len(contents(out)) == 4


def test_a_swap_that_the_first_release_left_half_done_is_completed(out):
    write(out, "old")
    (out / "unfinished/masks").mkdir(parents=True)
    for name in ("masks/a.png", "overlay.png"):
        (out / name).rename(out / "unfinished" / name)
    with open_run_folder(out, ["a"]):
        assert whole_run(out) == "old"
