import numpy as np
import pytest
from PIL import Image

from segsnn.sw.cli import main
from segsnn.sw.datasets.layouts import open_dataset
from segsnn.sw.models import open_model
from segsnn.sw.pipeline import Segmenter
from segsnn.sw.readers.recording import open_recordings
from segsnn.sw.scoring.confusion import Confusion
from segsnn.sw.training.augment import add_noise
from tests.sw.datasets.scenes import write_dsec, write_folder, write_pairs
from tests.sw.helpers import OFFSET, noise

GOLDEN = "--device", "golden"


def test_scores_by_name(folder):
    confusion = Confusion(open_model("drive").classes, open_dataset(folder))
    sky, road, tree, car = 0, 3, 5, 8
    labels = np.array([[0, 0, 0, 1, 1, 255]], np.uint8)
    confusion.add(labels, np.array([[sky, tree, road, road, road, car]], np.uint8))
    assert confusion.iou == pytest.approx({"sky": 100 / 3, "road": 200 / 3, "car": None})
    assert confusion.recall == pytest.approx({"sky": 100 / 3, "road": 100, "car": None})
    assert (confusion.miou, confusion.pixel_accuracy) == pytest.approx((50, 60))


def test_dsec_is_scored_on_the_classes_that_it_shares_with_camvid(tmp_path, capsys):
    write_dsec(tmp_path, "zurich_city_13_a", 7)
    assert main(["eval", str(tmp_path), *GOLDEN, "--frames", "5:"]) == 0
    text = capsys.readouterr().out
    for line in ("scored on 10 classes", "background = sky", "building, wall = building"):
        assert line in text


def test_the_share_of_frames_that_the_events_cover(segsnn, tmp_path):
    home = write_dsec(tmp_path, "zurich_city_13_a", 7)
    # The events end at 100,282 us: the last frame has none, and the one before has its last.
    times = [OFFSET + time for time in (0, 1, 2, 3, 50_000, 100_283, 10**7)]
    (home / "images/timestamps.txt").write_text("\n".join(map(str, times)))
    assert segsnn("eval", tmp_path, *GOLDEN, "--frames", "4:")["event_coverage"] == 0.5


def test_images_of_12_bits_score_as_their_8_bit_form(segsnn, folder):
    paths = list((folder / "val/images").iterdir())
    for path in paths:
        Image.open(path).convert("L").save(path)
    expected = segsnn("eval", folder, *GOLDEN)["iou"]
    for path in paths:
        Image.fromarray(16 * np.asarray(Image.open(path), np.uint16)).save(path)
    assert "--bit-depth" in segsnn.refused("eval", folder, *GOLDEN)
    assert segsnn("eval", folder, *GOLDEN, "--bit-depth", 12)["iou"] == expected


def test_steadied_masks_are_what_is_scored(segsnn, tmp_path, model_file):
    write_pairs(tmp_path / "images", tmp_path / "masks", 4)
    segmenter, rng = Segmenter(model=model_file, steady=True), np.random.default_rng(0)
    (tmp_path / "classes.txt").write_text("\n".join(segmenter.model.classes))
    for index in range(4):
        pixels = add_noise(rng, noise(0), 4)
        Image.fromarray(pixels).save(tmp_path / f"images/{index:06d}.png")
        Image.fromarray(segmenter.push(pixels).mask).save(tmp_path / f"masks/{index:06d}.png")
    words = "eval", tmp_path, *GOLDEN, "--model", model_file
    assert segsnn(*words)["miou"] < segsnn(*words, "--steady")["miou"] == 100


def test_unmatched_classes_are_both_listed(segsnn, tmp_path):
    message = segsnn.refused("eval", write_folder(tmp_path, "sky\nsea\nboat\n"), *GOLDEN)
    assert "sky, sea, boat" in message
    assert "sky, building, pole" in message


def test_own_masks_score_100_even_from_frames_that_were_scaled_down(segsnn, tmp_path):
    write_pairs(tmp_path / "images", tmp_path / "masks", 2, width=1280, height=96)
    model = open_model("drive")
    (tmp_path / "classes.txt").write_text("\n".join(model.classes[::-1]))
    for frame, result in Segmenter().run(open_recordings(tmp_path / "images", fit=True)[0]):
        ids = (10 - result.mask).repeat(2, 0).repeat(2, 1)
        Image.fromarray(ids).save(tmp_path / f"masks/{frame.name}.png")
    report = segsnn("eval", tmp_path, *GOLDEN)
    assert (report["miou"], report["frames_scored"]) == (100, 2)
    assert segsnn("eval", tmp_path, *GOLDEN, "--noise", 100)["mask_change"] > 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--split", "test"), "no test split"),
        (("--noise", 2, "--events", "simulate"), "--gate off"),
        (("--noise", 2, "--steady"), "--steady"),
        (("--frames", "9:"), "--frames"),
    ],
)
def test_wrong_options(segsnn, folder, options, cause):
    assert cause in segsnn.refused("eval", folder, *GOLDEN, *options)


def test_shipped_model_on_camvid(segsnn, real_data):
    options = "--split", "val", "--frames", "::5", "--noise", 2
    report = segsnn("eval", real_data("camvid"), *GOLDEN, *options)
    assert report["miou"] > 60
    assert report["mask_change"] < 3.5


def test_shipped_model_sees_the_road_ahead_in_dsec(real_data):
    segmenter = Segmenter()
    recording = open_recordings(real_data("dsec/interlaken_00_c"), events=None)[0]
    for _, result in segmenter.run(recording):
        assert (result.mask[330:, 220:440] == segmenter.model.classes.index("road")).mean() > 0.95
