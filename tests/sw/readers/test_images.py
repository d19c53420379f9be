import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from segsnn.sw.frames import resize
from segsnn.sw.readers.images import read_image
from segsnn.sw.readers.recording import open_recordings
from tests.sw.helpers import cut, noise, report, write_images

RGB = noise(0)
GREY = RGB[..., 0]
AS_RGB = np.dstack([GREY] * 3)


@pytest.mark.parametrize("suffix", [".png", ".TIFF"])
@pytest.mark.parametrize(
    ("stored", "plain"),
    [
        (GREY, AS_RGB),
        (GREY.astype(np.uint16) * 257, AS_RGB),
        (np.dstack([GREY, RGB[..., 1]]), AS_RGB),
        (np.dstack([RGB, GREY]), RGB),
    ],
    ids=["grey", "16-bit", "grey and alpha", "alpha"],
)
def test_forms_equal_their_plain_equivalents(tmp_path, suffix, stored, plain):
    Image.fromarray(stored).save(path := tmp_path / f"image{suffix}")
    assert np.array_equal(read_image(path), plain)


def test_16_bit_colour(tmp_path):
    cv2.imwrite(path := tmp_path / "deep.png", RGB[..., ::-1].astype(np.uint16) * 257)
    assert np.array_equal(read_image(path), RGB)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".jpg"])
def test_exif_rotation(tmp_path, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(RGB).save(plain := tmp_path / f"plain{suffix}")
    Image.fromarray(RGB).save(turned := tmp_path / f"turned{suffix}", exif=exif)
    assert np.array_equal(read_image(turned), np.rot90(read_image(plain), -1))


def test_a_folder_is_read_in_natural_order_without_litter(tmp_path):
    write_images(tmp_path, ["frame10.png", "Frame2.JPG", "frame1.png"])
    for name in (".DS_Store", "._frame1.png", "Thumbs.db", "notes.txt"):
        (tmp_path / name).write_text("litter")
    assert [frame.name for frame in open_recordings(tmp_path)[0]] == ["frame1", "Frame2", "frame10"]


def test_two_images_never_share_a_mask(tmp_path, refused):
    message = refused(write_images(tmp_path / "in", ["a.png", "a.jpg"]))
    assert "a.jpg and" in message and "would share the mask a.png" in message


@pytest.mark.parametrize(
    ("size", "fitted"),
    [((1920, 1080), (640, 360)), ((1080, 1440), (330, 440)), ((481, 17), (481, 17))],
)
def test_only_large_frames_are_scaled(size, fitted):
    assert resize(noise(0, *size)).shape == (*fitted[::-1], 3)


def test_sizes_may_differ_unless_masks_are_reused(tmp_path, run, refused, out):
    write_images(tmp_path / "in", ["1.png"])
    folder = write_images(tmp_path / "in", ["2.png"], width=33)
    assert "frame 2: the size changes" in refused(folder, "--events", "simulate")
    assert run(folder).status == 0
    assert [frame["regions"][0]["box"][2] for frame in report(out)["frames"]] == [48, 33]
    assert run(folder, "--events", "simulate", "--size", "64x20").status == 0
    assert Image.open(out / "masks/2.png").size == (64, 20)


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_a_truncated_image(tmp_path, refused, name):
    message = refused(cut(write_images(tmp_path / "in", [name]) / name))
    assert name in message and "truncated" in message


@pytest.mark.parametrize("side", [8193, 60_000])
def test_a_huge_image_is_refused_from_its_header(tmp_path, refused, side):
    (tmp_path / "huge.ppm").write_text(f"P6 {side} {side} 255 ")
    message = refused(tmp_path / "huge.ppm")
    assert "huge.ppm" in message and "limit" in message
