import json
from base64 import b64encode
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from segsnn.golden.errors import InputError
from segsnn.sw.datasets.layouts import open_dataset
from tests.sw.datasets.scenes import TINY, scene

ROWS, COLUMNS = np.mgrid[:48, :64]


def shape(label, kind, *points, **more):
    return {"label": label, "shape_type": kind, "points": points, **more}


def box(left, top, right, bottom):
    inside = np.zeros((48, 64), bool)
    inside[top : bottom + 1, left : right + 1] = True
    return inside


def png(array):
    Image.fromarray(array).save(file := BytesIO(), "PNG")
    return b64encode(file.getvalue()).decode()


ROAD = shape("road", "rectangle", (0, 24), (63, 47))
CAR = shape("Car", "rectangle", (10, 20), (30, 30))


def write(folder, *shapes, name="a", **fields):
    folder.mkdir(parents=True, exist_ok=True)
    Image.fromarray(scene(0)[0]).save(folder / f"{name}.jpg")
    record = {"shapes": shapes, "imagePath": "..\\old.jpg", "imageWidth": 64, "imageHeight": 48}
    (folder / f"{name}.json").write_text(json.dumps(record | fields))
    return folder


def read(root):
    dataset = open_dataset(root)
    return dataset.classes, dataset.read(dataset.split("train")[0])[1]


CORNERS = (10, 5), (30, 5), (30, 20), (10, 20)


@pytest.mark.parametrize(
    ("drawn", "inside"),
    [
        (shape("x", "polygon", *CORNERS), box(10, 5, 30, 20)),
        (shape("x", None, *CORNERS), box(10, 5, 30, 20)),
        (shape("x", "oriented_rectangle", *CORNERS), box(10, 5, 30, 20)),
        (shape("x", "rectangle", (30.5, 5.2), (-4, 20)), box(0, 5, 30, 20)),
        (
            shape("x", "mask", (-2, 5), (7, 8), mask=png(np.ones((4, 10), np.uint8))),
            box(0, 5, 7, 8),
        ),
        (shape("x", "mask", (0, 0), (63, 47), mask=png(ROWS > COLUMNS)), ROWS > COLUMNS),
    ],
)
def test_shapes(tmp_path, drawn, inside):
    np.testing.assert_array_equal(read(write(tmp_path, drawn))[1], inside)


@pytest.mark.parametrize(
    ("drawn", "distance"),
    [
        (shape("x", "circle", (30, 20), (36, 28)), np.hypot(COLUMNS - 30, ROWS - 20) - 10),
        (shape("x", "point", (30, 20)), np.hypot(COLUMNS - 30, ROWS - 20) - 5),
        (shape("x", "linestrip", (0, 20), (30, 20), (63, 20)), abs(ROWS - 20) - 5),
    ],
)
def test_round_and_thin_shapes(tmp_path, drawn, distance):
    mask = read(write(tmp_path, drawn))[1]
    assert mask[distance <= -1].all()
    assert not mask[distance >= 1].any()


@pytest.mark.parametrize(
    ("file", "text", "classes", "ids"),
    [
        ("notes.txt", "", ("_background_", "Car", "road"), (0, 2, 1)),
        (
            "labels.txt",
            "__ignore__\n_background_\nroad\ncar",
            ("_background_", "road", "car"),
            (0, 1, 2),
        ),
        ("classes.txt", "road\ncar\nBackground", ("road", "car", "Background"), (2, 0, 1)),
        ("classes.txt", "road\ncar", ("road", "car"), (255, 0, 1)),
    ],
)
def test_later_shapes_cover_earlier_ones(tmp_path, file, text, classes, ids):
    hole = shape("_background_", "rectangle", (12, 26), (14, 28))
    unsure = shape("__ignore__", "rectangle", (50, 0), (63, 47))
    write(tmp_path, ROAD, CAR, hole, unsure, imageWidth=None, imageHeight=None)
    (tmp_path / file).write_text(text)
    background, road, car = ids
    layers = [box(50, 0, 63, 47), box(12, 26, 14, 28), box(10, 20, 30, 30), box(0, 24, 63, 47)]
    assert read(tmp_path)[0] == classes
    truth = np.select(layers, [255, background, car, road], background)
    np.testing.assert_array_equal(read(tmp_path)[1], truth)


def test_splits_share_their_classes_and_skip_what_is_not_labelled(segsnn, tmp_path, out):
    root = tmp_path / "set"
    write(root / "train", ROAD)
    write(root / "val", ROAD, CAR)
    write(root / "val", name="b").joinpath("b.json").unlink()
    (root / "val/settings.json").write_text("{}")
    report = segsnn("train", root, "--out", out, *TINY, "--steps", 1)
    assert report["classes"] == ["_background_", "Car", "road"]
    report = segsnn("eval", root, "--model", out, "--device", "golden")
    assert (report["split"], report["frames_scored"], report["trained_on"]) == ("val", 1, [])


@pytest.mark.parametrize(
    ("drawn", "fields", "cause"),
    [
        (shape("raod", "polygon", *CORNERS), {}, "lacks 'raod'"),
        (shape("road", "cuboid", *CORNERS), {}, "cuboid of 4 points"),
        (shape("road", "polygon", *CORNERS[:2]), {}, "polygon of 2 points"),
        (shape("road", "circle", (0, 0), (1e12, 0)), {}, "far outside"),
        (shape(None, "polygon", *CORNERS), {}, "no label"),
        (ROAD, {"imageWidth": 32}, "is 32x48"),
        (ROAD, {"imageWidth": 10**9}, "over the limit"),
    ],
)
def test_refused(tmp_path, drawn, fields, cause):
    write(tmp_path, drawn, **fields).joinpath("classes.txt").write_text("road\ncar")
    with pytest.raises(InputError, match=rf"a\.json.*{cause}"):
        read(tmp_path)
