import numpy as np
import pytest

from segsnn.golden.errors import InputError
from segsnn.sw.datasets.class_map import read_class_map
from segsnn.sw.datasets.labelled import Dataset, closest_classes, ids_among
from segsnn.sw.datasets.layouts import open_dataset
from segsnn.sw.datasets.standard_classes import CAMVID_CLASSES, CITYSCAPES_CLASSES, DSEC_CLASSES
from segsnn.sw.scoring.confusion import Confusion
from tests.sw.datasets.scenes import scene, write_folder

CAMVID, CITYSCAPES, DSEC = map(list, (CAMVID_CLASSES, CITYSCAPES_CLASSES, DSEC_CLASSES))


@pytest.fixture
def class_map(tmp_path):
    def read(text):
        (tmp_path / "map.txt").write_bytes(text.encode())
        return read_class_map(tmp_path / "map.txt")

    return read


def having(classes):
    return Dataset.of("set", "folder", dict.fromkeys(classes, (0, 0, 0)), {}, None)


def renamings(names, others, *class_map):
    closest = closest_classes(names, others, *class_map)
    pairs = ((name, others[closest[i]] if i in closest else None) for i, name in enumerate(names))
    return {name: other for name, other in pairs if name != other}


def test_cityscapes_to_camvid():
    assert renamings(CITYSCAPES, CAMVID) == {
        "sidewalk": "pavement",
        "wall": "building",
        "person": "pedestrian",
        **dict.fromkeys(["vegetation", "terrain"], "tree"),
        **dict.fromkeys(["truck", "bus", "train"], "car"),
        **dict.fromkeys(["traffic light", "traffic sign"], "sign"),
        **dict.fromkeys(["rider", "bicycle", "motorcycle"], "bicyclist"),
    }


def test_a_coarse_class_goes_to_its_commonest_part():
    assert renamings(CAMVID, CITYSCAPES) == {
        "pavement": "sidewalk",
        "tree": "vegetation",
        "sign": "traffic sign",
        "pedestrian": "person",
        "bicyclist": "rider",
    }


@pytest.mark.parametrize(
    ("labelled", "predicted", "count", "name", "members"),
    [
        (CITYSCAPES, CAMVID, 11, "tree", (["vegetation", "terrain"], ["tree"])),
        (CAMVID, CITYSCAPES, 11, "building", (["building"], ["building", "wall"])),
        (DSEC, CITYSCAPES, 11, "person", (["person"], ["person", "rider"])),
        (CITYSCAPES, DSEC, 11, "background", (["sky"], ["background"])),
        (DSEC, CAMVID, 10, "building + wall", (["building", "wall"], ["building"])),
        (DSEC, CAMVID, 10, "person", (["person"], ["pedestrian", "bicyclist"])),
        (["Road", "Sidewalk"], CAMVID, 2, "Sidewalk", (["Sidewalk"], ["pavement"])),
        (["road", "car"], CITYSCAPES, 2, "car", (["car"], ["car"])),
    ],
)
def test_scored_on_what_both_tell_apart(labelled, predicted, count, name, members):
    classes = Confusion(predicted, having(labelled)).classes
    assert (len(classes), classes[name]) == (count, members)


def test_only_the_background_of_dsec_is_sky():
    with pytest.raises(InputError, match="lacks classes of set: background"):
        ids_among(having(["background", "road"]), CAMVID, "the model")


def test_a_file_overrules_the_built_in_map_and_leaves_the_rest(class_map):
    mapping = class_map("wall -> fence\nterrain -> __ignore__")
    changes = {"wall": "fence", "terrain": None}
    assert renamings(CITYSCAPES, CAMVID, mapping) == renamings(CITYSCAPES, CAMVID) | changes
    classes = Confusion(CAMVID, having(CITYSCAPES), mapping).classes
    assert (classes["fence"].labelled, classes["tree"].labelled) == (
        ["wall", "fence"],
        ["vegetation"],
    )


def test_classes_given_one_name_are_scored_as_one(class_map):
    classes = Confusion(CAMVID, having(CITYSCAPES), class_map("sidewalk, terrain -> verge")).classes
    assert classes["pavement + tree"].labelled == ["sidewalk", "vegetation", "terrain"]


@pytest.mark.parametrize(
    "text",
    [
        "lane, other lane -> road\n* -> rest",
        "road, other lane -> lane\n* -> rest",
        "\ufeff# mine\r\n\r\n*->REST\r\nLane → Road  # ours\r\n\tother lane\t->\troad\r\n",
    ],
)
def test_scores_through_a_map(class_map, text):
    confusion = Confusion(CAMVID, having(["rest", "lane", "other lane"]), class_map(text))
    sky, road, car = 0, 3, 8
    labels = np.uint8([[0, 0, 0, 1, 1, 2, 2, 255]])
    confusion.add(labels, np.uint8([[sky, car, road, road, road, road, car, road]]))
    assert list(confusion.recall.values()) == pytest.approx([200 / 3, 75])
    assert list(confusion.iou.values()) == pytest.approx([50, 60])


def test_a_renamed_data_set(class_map, folder):
    dataset = open_dataset(folder)
    merged = dataset.renamed(class_map("road, car -> ground"))
    assert (merged.classes, merged.colours) == (("sky", "ground"), dataset.colours[:2])
    np.testing.assert_array_equal(merged.read(merged.split("train")[0])[1], scene(0)[1] > 0)
    fewer = dataset.renamed(class_map("sky -> __ignore__"))
    np.testing.assert_array_equal(fewer.read(fewer.split("train")[0])[1], scene(0)[1] - 1)


def test_eval_says_what_it_scored(segsnn, tmp_path, class_map):
    words = "eval", write_folder(tmp_path, "sky\nlane\nthing"), "--device", "golden"
    report = segsnn(*words, "--class-map", class_map("sky\nlane -> road\n* -> thing").path)
    assert list(report["recall"]) == list(report["iou"]) == ["sky", "road", "thing"]
    assert report["classes"]["road"] == {"labelled": ["lane"], "predicted": ["road"]}
    assert len(report["classes"]["thing"]["predicted"]) == 9


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# nothing", "has no line"),
        ("sky ->", "line 1"),
        ("\nsky -> road, car", "line 2"),
        ("sky -> road -> car", "line 1"),
        ("sky -> *", "needs a new name"),
        ("sky -> road\nSky -> car", "line 2.*second"),
        ("sky -> road\nroad -> sky", "itself renamed"),
        ("raod -> car", "no class is named 'raod'"),
        ("sky: road", "no class is named 'sky: road'"),
        ("* -> other", "fewer than two classes"),
    ],
)
def test_bad_maps(class_map, text, cause):
    def use(mapping):
        mapping.check_names(CAMVID)
        having(CAMVID).renamed(mapping)

    with pytest.raises(InputError, match=rf"map\.txt.*{cause}"):
        use(class_map(text))
