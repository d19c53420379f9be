import csv
import json
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from segsnn.golden.model_file import save_model
from segsnn.sw.datasets.layouts import DSEC_CLASSES
from segsnn.sw.device.reference import GoldenDevice
from segsnn.sw.sweep.paper import FLOW_SEQUENCES
from segsnn.sw.sweep.plan import PERIODS
from segsnn.sw.sweep.report import open_sweep_folder
from segsnn.sw.sweep.tables import Table
from tests.networks import STEM, conv, random_model, textured
from tests.sw.datasets.scenes import in_two_processes, write_dsec
from tests.sw.helpers import contents, small_model
from tests.sw.output.steps import at_each_step, disk_full_from, interrupt_at

FEW = ("--device", "golden", "--thresholds", "0.5,3", "--budgets", "0.3")


@pytest.fixture
def model(tmp_path):
    save_model(small_model(), tmp_path / "small.safetensors")
    return "--model", tmp_path / "small.safetensors"


def write_drive(root, frames=12):
    for part in ("images", "masks"):
        (root / part).mkdir(parents=True)
    street = textured(0, 96 + 2 * frames, 64)
    for index in range(frames):
        pixels = street[:, 2 * index :][:, :96]
        Image.fromarray(pixels).save(root / f"images/{index}.png")
        Image.fromarray(pixels.argmax(2).astype(np.uint8)).save(root / f"masks/{index}.png")
    (root / "classes.txt").write_text("road\ncar\nsky\n")
    return root


def row_of(record, table, **key):
    (row,) = (row for row in record["tables"][table] if row.items() >= key.items())
    return row


def test_a_sweep_segments_each_region_once_resumes_and_agrees_with_eval(
    segsnn, model, tmp_path, monkeypatch
):
    data, out = write_drive(tmp_path / "=drive"), tmp_path / "out"
    seen, segment = Counter(), GoldenDevice.segment

    def counted(self, regions):
        if len(seen) == limit:
            raise KeyboardInterrupt
        seen.update(region.tobytes() for region in regions)
        return segment(self, regions)

    monkeypatch.setattr(GoldenDevice, "segment", counted)
    words, limit = ("sweep", data, *model, *FEW, "--events", "simulate", "--out", out), 100
    assert segsnn._run(*words)[0] == 1
    limit = None
    record = segsnn(*words)
    assert set(seen.values()) == {1}
    assert record["regions_segmented_now"] == len(seen) - 100
    assert segsnn(*words, "--thresholds", "1,2")["regions_segmented_now"] == 0

    options = ("eval", data, *model, "--device", "golden", "--events", "simulate")
    whole = segsnn(*options, "--gate", "off")
    for table, key, gate in (
        ("table1", {"threshold": 3}, ("--threshold", 3)),
        (
            "table6",
            {"threshold": 3, "reuse": "move"},
            ("--threshold", 3, "--reuse", "move", "--frames", "::2"),
        ),
        ("table7", {"threshold": 0.5, "regions": "2x2"}, ("--threshold", 0.5, "--regions", "2x2")),
        ("gates-full-rate", {"budget": 0.3}, ("--budget", 0.3)),
    ):
        row, alone = row_of(record, table, **key), segsnn(*options, *gate)
        assert (row["mIoU"], alone["events"]) == (alone["miou"], "simulated")
    assert row["work"] == alone["synaptic_ops_per_frame"] / whole["synaptic_ops_per_frame"] < 1
    assert row["Eq. 3"] > row["frames/s"]
    periods = [
        row_of(record, "gates-full-rate", refresh=n, reuse="move", gate="periodic") for n in PERIODS
    ]
    periods.append(row_of(record, "gates-full-rate", gate="off"))
    below, above = (
        min(
            (p for p in periods if side * (p["work"] - row["work"]) >= 0),
            key=lambda p: side * p["work"],
        )
        for side in (-1, 1)
    )
    scores = sorted([below["mIoU"], above["mIoU"]])
    assert scores[0] <= row["periodic mIoU at equal work"] <= scores[1]
    gated = segsnn(*options, "--threshold", 3)
    regions = row_of(record, "table3", threshold=3)
    assert (
        regions["middle segmented"]
        == gated["segmented_by_region"][1]
        == 12 - regions["middle reused"]
    )
    assert row_of(record, "table2", threshold=3)["ACC"] == gated["acc"]

    assert "The events are simulated" in (out / "report.md").read_text()
    with (out / "table4.csv").open(encoding="utf-8-sig", newline="") as file:
        first = next(csv.DictReader(file))
    assert (first["sequence"], first["events"]) == ("'=drive images", "simulated")
    assert Image.open(out / "work-stop-and-go.png").width > 500


def test_a_class_map_applies_as_in_eval(segsnn, model, tmp_path, out):
    drive = write_drive(tmp_path / "drive", 2)
    (drive / "classes.txt").write_text("lane\nvan\nsky\n")
    (tmp_path / "map.txt").write_text("lane -> road\nvan -> car\n")
    assert "lacks classes" in segsnn.refused("sweep", drive, *model, *FEW, "--out", out)
    options = drive, *model, "--class-map", tmp_path / "map.txt"
    miou = segsnn("eval", *options, "--device", "golden")["miou"]
    segsnn("sweep", *options, *FEW, "--out", out)
    assert f"{miou:.2f}" in (out / "report.md").read_text("utf-8")


def test_footage_without_labels_or_events(segsnn, model, tmp_path):
    images, out = write_drive(tmp_path / "drive", 4) / "images", tmp_path / "out"
    row = row_of(
        segsnn("sweep", images, *model, *FEW, "--out", out),
        "gates-full-rate",
        refresh=4,
        reuse="copy",
    )
    assert 30 < row["agreement %"] < 95
    assert "mIoU" not in row

    (out / "work-stop-and-go.png").write_text("mine")
    before = contents(images)
    words = ("sweep", images, *model, *FEW, "--events", "simulate", "--out")
    assert "no sweep made" in segsnn.refused(*words, out)
    assert "not an earlier sweep's" in segsnn.refused(*words, images)
    assert "--budget must be" in segsnn.refused(*words, tmp_path / "new", "--budgets", "2")
    assert (contents(images), (out / "work-stop-and-go.png").read_text()) == (before, "mine")


@pytest.mark.parametrize("failure", [interrupt_at, disk_full_from])
def test_a_failure_at_each_step_of_writing_the_tables(out, failure):
    def write(*names):
        results = SimpleNamespace(seen=[], drives={})
        tables = [Table(name, name, [{"of": str(names)}], results) for name in names]
        with open_sweep_folder(out) as folder:
            folder.write({"device": "golden", "dataset": "d", "events": None}, tables, {})

    for step in count():
        write("a", "b")
        earlier = contents(out)
        assert earlier.keys() == {"sweep.json", "report.md", "a.csv", "b.csv"}
        with suppress(KeyboardInterrupt, OSError), at_each_step(out, failure(step)):
            write("b", "c")
            break
        record = json.loads((out / "sweep.json").read_text())
        if failure is disk_full_from:
            assert contents(out) == earlier
        for name, (row,) in record["tables"].items() if record["complete"] else ():
            assert row["of"] in (out / f"{name}.csv").read_text("utf-8")
    assert step > 5


def test_dsec_under_torchrun_quotes_the_paper_and_marks_what_was_trained_on(tmp_path):
    for name in ("zurich_city_13_a", "zurich_city_14_c", *FLOW_SEQUENCES):
        write_dsec(tmp_path / "dsec", name)
    model = replace(
        random_model([STEM, conv("scores", "stem", 11, 1, stride=2)], np.random.default_rng(0)),
        classes=tuple(DSEC_CLASSES),
        provenance={"dataset": "DSEC (without zurich_city_02_a), 9 frames"},
    )
    save_model(model, tmp_path / "m.safetensors")
    out = tmp_path / "out"
    words = ["sweep", tmp_path / "dsec", "--model", tmp_path / "m.safetensors", "--out", out]
    words += [*FEW, "--thresholds", "4", "--frames", "6:"]
    in_two_processes(*words)

    record = json.loads((out / "sweep.json").read_text())
    assert {f"table{number}" for number in range(1, 8)} <= record["tables"].keys()
    row = row_of(record, "table4", sequence="zurich_city_14_c", threshold=4)
    assert (row["paper's mIoU (quoted)"], row["trained on"]) == (48.5, False)
    assert row_of(record, "table3", threshold="split")["left segmented"] == 4
    assert row_of(record, "table5", method="ESS (quoted)")["mIoU"] == 53.29
    assert row_of(record, "table6", threshold=4, reuse="move")["paper's mIoU (quoted)"] == 51.46
    text = (out / "report.md").read_text().replace("\\", "")
    assert text.count("Not held out") == text.count("on zurich_city_01_a, zurich_city_08_a.") == 1
