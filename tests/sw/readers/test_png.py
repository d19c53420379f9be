import cv2
import numpy as np
import pytest
from PIL import Image

from segsnn.sw.readers.images import read_image
from segsnn.sw.readers.png import read_png
from tests.sw.helpers import cut, noise


def test_opencvs_files_need_no_ffmpeg(tmp_path, monkeypatch):
    monkeypatch.setattr("segsnn.sw.readers.png.av", None)
    cv2.imwrite(path := tmp_path / "a.png", noise(0, 201, 99)[..., ::-1])
    assert np.array_equal(read_png(path), noise(0, 201, 99))


def test_dsecs_frames_need_no_ffmpeg(real_data, monkeypatch):
    monkeypatch.setattr("segsnn.sw.readers.png.av", None)
    path = real_data("dsec/interlaken_00_c/images/left/rectified/000000.png")
    assert np.array_equal(read_png(path), read_image(path))


def test_rows_with_other_filters(tmp_path):
    pixels = noise(0)
    pixels[:20] = noise(1)[:20, :1] + np.arange(48, dtype=np.uint8)[:, None]
    Image.fromarray(pixels).save(path := tmp_path / "a.png")
    assert np.array_equal(read_png(path), pixels)


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("damage", [cut, flip_a_bit, lambda path: cut(path, 0.001)])
def test_damage_is_refused(tmp_path, damage):
    cv2.imwrite(path := tmp_path / "a.png", noise(0))
    damage(path)
    with pytest.raises(ValueError, match="cannot be read as a whole PNG image"):
        read_png(path)
