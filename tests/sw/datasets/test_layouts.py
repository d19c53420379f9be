import numpy as np
import pytest
from PIL import Image

from segsnn.golden.errors import InputError
from segsnn.sw.datasets.layouts import open_dataset, read_classes
from tests.sw.datasets.scenes import COLOURS, TINY, scene, write_dsec, write_pairs


@pytest.mark.parametrize(
    "data",
    [
        b"sky\ntraffic sign #ff8000\n",
        b"\xef\xbb\xbfsky\r\ntraffic sign\t#FF8000\r\n\r\n",
        b"# mine\r\r  sky \rtraffic sign, #ff8000",
    ],
)
def test_classes_as_editors_save_them(tmp_path, data):
    (tmp_path / "classes.txt").write_bytes(data)
    classes = read_classes(tmp_path / "classes.txt")
    assert list(classes) == ["sky", "traffic sign"]
    assert classes["traffic sign"] == (255, 128, 0)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"sky\n", "1 classes"),
        (b"".join(b"c%d\n" % index for index in range(33)), "33 classes"),
        (b"sky\nSky\n", "line 2.*second time"),
        (b"sky #12\nroad\n", "line 1"),
        (b"1 sky\n0 road\n", "line 1"),
        ("sky\nroad\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_bad_classes(tmp_path, data, cause):
    (tmp_path / "classes.txt").write_bytes(data)
    with pytest.raises(InputError, match=f"classes.txt.*{cause}"):
        read_classes(tmp_path / "classes.txt")


def test_palette_and_16_bit_masks_and_litter(folder):
    masks, truth = folder / "train/masks", [scene(index)[1] for index in range(3)]
    palette = Image.fromarray(truth[0])
    palette.putpalette([200, 0, 0, 0, 200, 0, 0, 0, 200])
    palette.save(masks / "000000.png")
    Image.fromarray(truth[1].astype(np.uint16)).save(masks / "000001.png")
    (masks / "000002.png").rename(masks / "000002.PNG")
    for litter in ("._000001.png", "Thumbs.db", "notes.txt"):
        (masks / litter).write_bytes(b"x")
    dataset = open_dataset(folder)
    assert len(dataset.split("train")) == 8
    for sample, mask in zip(dataset.split("train"), truth, strict=False):
        np.testing.assert_array_equal(dataset.read(sample)[1], mask)


def save(array):
    return lambda path: Image.fromarray(array).save(path)


@pytest.mark.parametrize(
    ("file", "damage", "cause"),
    [
        ("train/masks/000007.png", save(np.full((48, 64), 3, np.uint8)), "label id 3"),
        ("val/masks/000002.png", save(np.full((48, 64), 257, np.uint16)), "label id 257"),
        ("train/masks/000007.png", save(np.zeros((48, 63), np.uint8)), "is 63x48"),
        ("train/masks/000007.png", save(COLOURS[scene(0)[1]].astype(np.uint8)), "no class has #"),
        ("val/masks/000000.png", lambda p: Image.new("L", (64, 48)).save(p, "JPEG"), "JPEG"),
        ("train/masks/000009.png", save(np.zeros((48, 64), np.uint8)), "has no image"),
        ("train/images/000009.png", save(np.zeros((48, 64), np.uint8)), "has no mask"),
        ("train/images/000007.png", lambda p: p.write_bytes(p.read_bytes()[:500]), "truncated"),
    ],
)
def test_bad_file_is_named_before_training(segsnn, folder, out, file, damage, cause):
    damage(folder / file)
    message = segsnn.refused("train", folder, "--out", out, *TINY)
    assert str(folder / file) in message
    assert cause in message
    assert not list(out.parent.glob(f"{out.name}*"))


def test_black_and_white_masks_are_not_taken_for_one_class(segsnn, folder, out):
    for index, path in enumerate((folder / "train/masks").iterdir()):
        save(np.uint8(255) * (scene(index)[1] > 0))(path)
    assert "255 is ignored" in segsnn.refused("train", folder, "--out", out, *TINY)


def test_camvid_ignores_its_unlabelled_id(tmp_path):
    write_pairs(tmp_path / "train", tmp_path / "trainannot", 1)
    save(np.full((48, 64), 11, np.uint8))(tmp_path / "trainannot/000000.png")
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
