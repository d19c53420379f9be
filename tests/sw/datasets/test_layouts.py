import pytest
from PIL import Image

from segsnn.golden.errors import InputError
from segsnn.sw.datasets.layouts import open_dataset
from tests.sw.datasets.scenes import write_dsec, write_pairs


def test_camvid_ignores_its_unlabelled_id(tmp_path):
    write_pairs(tmp_path / "train", tmp_path / "trainannot", 1)
    Image.new("L", (64, 48), 11).save(tmp_path / "trainannot/000000.png")
    dataset = open_dataset(tmp_path)
    assert (dataset.kind, dataset.classes[3]) == ("CamVid", "road")
    assert (dataset.read(dataset.split("train")[0])[1] == 255).all()


def test_dsec_has_the_official_splits_less_six_frames(tmp_path):
    for name in ("zurich_city_04_a", "zurich_city_13_a", "thun_00_a"):
        write_dsec(tmp_path, name)
    dataset = open_dataset(tmp_path)
    found = {
        split: [(sample.source.name, sample.image.stem, sample.mask.stem) for sample in samples]
        for split, samples in dataset.splits.items()
    }
    assert found == {
        split: [(name, stem, stem) for stem in ("000006", "000007")]
        for split, name in (("train", "zurich_city_04_a"), ("test", "zurich_city_13_a"))
    }
    assert dataset.read(dataset.split("test")[0])[0].shape == (440, 640, 3)
    assert "zurich_city_14_c, zurich_city_15_a" in dataset.kind


def test_other_folders_are_refused(tmp_path):
    with pytest.raises(InputError, match="not a labelled data set"):
        open_dataset(tmp_path)
    write_dsec(tmp_path, "thun_00_a")
    with pytest.raises(InputError, match="zurich_city_00_a"):
        open_dataset(tmp_path)


def test_images_and_masks_without_a_list_of_classes(tmp_path):
    write_pairs(tmp_path / "images", tmp_path / "masks", 1)
    with pytest.raises(InputError, match=r"has no classes\.txt"):
        open_dataset(tmp_path)


@pytest.mark.parametrize("layout", ["{split}/{part}", "{part}/{split}"])
@pytest.mark.parametrize("names", [("train", "val", "test"), ("Training", "valid", "testing")])
def test_splits_stay_apart(tmp_path, layout, names):
    for count, split in enumerate(names, 1):
        parts = (tmp_path / layout.format(split=split, part=part) for part in ("images", "masks"))
        write_pairs(*parts, count)
    write_pairs(tmp_path / "images", tmp_path / "masks", 6)  # what they were copied from
    (tmp_path / "classes.txt").write_text("sky\nroad\ncar")
    splits = open_dataset(tmp_path).splits
    assert {split: [sample.origin for sample in samples] for split, samples in splits.items()} == {
        split: [f"{tmp_path.name} {split}"] * count
        for count, split in enumerate(("train", "val", "test"), 1)
    }
