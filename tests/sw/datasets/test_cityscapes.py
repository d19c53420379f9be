import numpy as np
import pytest
from PIL import Image

from segsnn.golden.errors import InputError
from segsnn.sw.datasets.layouts import open_dataset
from tests.sw.datasets.scenes import scene

# Bands of road, parking, sky, traffic light, bicycle and nothing.
BANDS = np.arange(48)[:, None].repeat(64, 1) // 8
TRAIN_IDS = np.uint8([0, 255, 10, 6, 18, 255])[BANDS]
LABEL_IDS = np.uint8([7, 9, 23, 19, 33, 0])[BANDS]
COLOURS = np.uint8(
    [(128, 64, 128), (250, 170, 160), (70, 130, 180), (250, 170, 30), (119, 11, 32), (0, 0, 0)]
)[BANDS]
CITIES = {"train": ["aachen", "bochum"], "val": ["frankfurt", "lindau"], "test": ["berlin"]}


def save(path, array):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(array).save(path)


def write_cityscapes(root, masks, archive=""):
    for split, cities in CITIES.items():
        for city in cities:
            name = f"{split}/{city}/{city}_000000_000019"
            images, labels = (root / archive.format(n) / n for n in ("leftImg8bit", "gtFine"))
            save(images / f"{name}_leftImg8bit.png", scene(0)[0])
            save(labels / f"{name}_gtFine_instanceIds.png", np.full((48, 64), 26001, np.uint16))
            for ending, array in masks.items():
                save(labels / f"{name}_gtFine_{ending}.png", array)
    return root


def write_kitti(root, folder, mask):
    for split in ("training", "testing"):
        save(root / split / "image_2/000000_10.png", scene(0)[0])
    save(root / "training" / folder / "000000_10.png", mask)
    return root


def first_mask(dataset):
    return dataset.read(dataset.split("train")[0])[1]


@pytest.mark.parametrize(
    ("masks", "archive"),
    [
        ({"labelIds": LABEL_IDS, "color": 0 * COLOURS}, ""),
        ({"labelTrainIds": TRAIN_IDS}, "{}_trainvaltest"),
        ({"color": COLOURS}, ""),
    ],
)
def test_cityscapes(tmp_path, masks, archive):
    dataset = open_dataset(write_cityscapes(tmp_path, masks, archive))
    np.testing.assert_array_equal(first_mask(dataset), TRAIN_IDS)
    assert {split: [s.origin for s in samples] for split, samples in dataset.splits.items()} == {
        split: [f"Cityscapes {city}" for city in CITIES[split]] for split in ("train", "val")
    }


def test_cityscapes_is_scored_on_val_and_never_on_test(segsnn, tmp_path):
    words = "eval", write_cityscapes(tmp_path, {"labelIds": LABEL_IDS}), "--device", "golden"
    report = segsnn(*words)
    assert (report["split"], report["frames_scored"], len(report["sequences"])) == ("val", 2, 2)
    assert report["classes"]["sign"]["labelled"] == ["traffic light", "traffic sign"]
    assert "no test split with labels" in segsnn.refused(*words, "--split", "test")


@pytest.mark.parametrize("home", ["", "training"])
@pytest.mark.parametrize(("folder", "mask"), [("semantic", LABEL_IDS), ("semantic_rgb", COLOURS)])
def test_kitti(tmp_path, home, folder, mask):
    dataset = open_dataset(write_kitti(tmp_path, folder, mask) / home)
    assert list(dataset.splits) == ["train"]
    np.testing.assert_array_equal(first_mask(dataset), TRAIN_IDS)


def test_kitti_without_labels_or_with_other_ids(tmp_path):
    write_kitti(tmp_path, "semantic", TRAIN_IDS)
    with pytest.raises(InputError, match="label id 255, but ids are 0 to 33"):
        first_mask(open_dataset(tmp_path))
    with pytest.raises(InputError, match="neither semantic/"):
        open_dataset(tmp_path / "testing")


def test_real_kitti_has_sky_above_and_road_below(real_data):
    dataset = open_dataset(real_data("kitti"))
    assert len(dataset.split("train")) == 200
    masks = [dataset.read_mask(sample) for sample in dataset.split("train")[::20]]
    above, below = (np.stack([m[rows, 500:700] for m in masks]) for rows in (0, -1))
    assert dataset.classes[np.bincount(above.ravel()).argmax()] == "sky"
    assert dataset.classes[np.bincount(below.ravel()).argmax()] == "road"
