"""`eval` and `sweep` with models that read events, and `eval` on grey frames."""

from dataclasses import replace
from functools import partial

import numpy as np
from PIL import Image

from segsnn.sw.datasets.layouts import DSEC_CLASSES
from tests.networks import STEM, conv, random_model
from tests.sw.datasets.scenes import write_dsec
from tests.sw.event_scenes import burst, write_model
from tests.sw.helpers import noise, write_events
from tests.sw.sweep.test_sweep import FEW, row_of, write_drive


def test_events_are_simulated_and_a_frame_without_any_is_not_scored(segsnn, tmp_path, out):
    data, words = write_drive(tmp_path / "drive", 4), ("--device", "golden", "--model")
    events, both = (write_model(tmp_path, kind) for kind in ("events", "both"))
    simulated = "--events", "simulate", "--gate", "off"
    segsnn("run", data / "images", "--out", out, *simulated, *words, events)
    made, true = (
        np.stack([Image.open(folder / f"masks/{index}.png") for index in (1, 2, 3)])
        for folder in (out, data)
    )
    scores = segsnn("eval", data, *words, events)
    assert (scores["frames_scored"], scores["events"], scores["gate"]) == (3, "simulated", "off")
    assert np.isclose(scores["pixel_accuracy"], 100 * (made == true).mean())
    assert segsnn("eval", data, *words, both)["frames_scored"] == 4
    assert "--noise" in segsnn.refused("eval", data, *words, both, "--noise", 2)
    assert "has no events" in segsnn.refused("eval", data, *words, events, "--frames", ":1")


def test_stills_cannot_score_a_model_of_events(segsnn, tmp_path):
    data = write_drive(tmp_path / "stills", 4)
    for index in range(4):
        Image.fromarray(noise(index, 96, 64)).save(data / f"images/{index}.png")
    words = "eval", data, "--device", "golden", "--model", write_model(tmp_path)
    assert "is not one continuous drive" in segsnn.refused(*words)


def test_table_5_has_a_row_for_each_input(segsnn, tmp_path, out):
    home = write_dsec(tmp_path / "dsec", "zurich_city_13_a")
    t, x, y, _ = burst(duration=110_000, count=200_000, size=(640, 480))
    write_events(home / "events/left/events.h5", np.stack([x, y, t], 1))
    model = random_model([STEM, conv("scores", "stem", 11, 1, stride=2)], np.random.default_rng(0))
    write = partial(write_model, tmp_path, model=replace(model, classes=tuple(DSEC_CLASSES)))
    events, both, frames = map(write, ("events", "both", "frames"))
    data = tmp_path / "dsec", "--frames", "6:"
    compared = "--compare", both, "--compare", frames
    record = segsnn("sweep", *data, *FEW, "--out", out, "--model", events, *compared)
    for file, name, source in (
        (events, "segsnn", "events"),
        (both, f"segsnn {both}", "events and frames"),
        (frames, f"segsnn {frames}", "frames"),
    ):
        row = row_of(record, "table5", method=f"{name}, whole frames")
        alone = segsnn("eval", *data, "--device", "golden", "--gate", "off", "--model", file)
        assert (row["input"], row["mIoU"], row["events"]) == (source, alone["miou"], "recorded")
    assert row_of(record, "table5", method="ESS (quoted)")["input"] == "events"


def test_grey_frames_cost_the_shipped_model_at_most_3_miou(segsnn, real_data):
    words = "eval", real_data("camvid"), "--split", "val", "--device", "golden", "--frames", "::2"
    colour, grey = segsnn(*words), segsnn(*words, "--grey")
    assert grey["synaptic_ops_per_frame"] != colour["synaptic_ops_per_frame"]
    assert grey["miou"] >= colour["miou"] - 3
