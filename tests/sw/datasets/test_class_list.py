import pytest

from segsnn.golden.errors import InputError
from segsnn.sw.datasets.class_list import read_class_list
from segsnn.sw.datasets.layouts import read_classes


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


def test_several_colours_and_ignored_ones(tmp_path):
    (tmp_path / "classes.txt").write_text("__ignore__ #ffffff\nroad #ff0000, #0000FF\nother\n")
    assert read_class_list(tmp_path / "classes.txt")["road"] == [(255, 0, 0), (0, 0, 255)]
    classes = read_classes(tmp_path / "classes.txt")
    assert (list(classes), classes["road"]) == (["road", "other"], (255, 0, 0))
