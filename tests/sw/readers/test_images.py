import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from segsnn.sw.frames import resize
from segsnn.sw.readers.images import read_image
from segsnn.sw.readers.recording import open_recordings
from tests.sw.helpers import cut, noise, report, write_images
from tests.sw.readers.inputs import only, picture, place_of_bar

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


def write_deep(path, values):
    cv2.imwrite(path, values[..., ::-1] if values.ndim == 3 else values)
    return path


@pytest.mark.parametrize("bits", [10, 12, 14])
@pytest.mark.parametrize("name", ["grey.png", "grey.tif", "grey.pgm", "a.png", "a.tif", "a.ppm"])
def test_a_sensors_bits_stored_in_16(tmp_path, name, bits):
    stored, plain = (GREY, AS_RGB) if name.startswith("grey") else (RGB, RGB)
    path = write_deep(tmp_path / name, stored.astype(np.uint16) << (bits - 8))
    assert np.array_equal(read_image(path, bits), plain)
    with pytest.raises(ValueError, match=r"nearly black: .* bit_depth"):
        read_image(path)
    with pytest.raises(ValueError, match=f"too many for bit_depth={bits - 1}"):
        read_image(path, bits - 1)


def test_12_bits_give_the_8_bit_pictures_mask(tmp_path, run, refused, out):
    Image.fromarray(GREY).save(path := tmp_path / "a.png")
    assert run(path).status == 0
    wanted = (out / "masks/a.png").read_bytes()
    assert "--bit-depth" in refused(write_deep(path, GREY.astype(np.uint16) * 16))
    assert run(path, "--bit-depth", 12).status == 0
    assert (out / "masks/a.png").read_bytes() == wanted


def test_a_depth_that_the_file_states(tmp_path):
    values = GREY.astype(np.uint16) * 16 + 8
    Image.fromarray(values).save(tmp_path / "a.tif", tiffinfo={ExifTags.Base.MaxSampleValue: 4095})
    (tmp_path / "a.pgm").write_bytes(b"P5 48 32 4095 " + values.astype(">u2").tobytes())
    for name in ("a.tif", "a.pgm"):
        assert np.array_equal(read_image(tmp_path / name), AS_RGB)


def test_a_dark_picture_widened_to_16_bits(tmp_path):
    path = write_deep(tmp_path / "a.png", (GREY // 32).astype(np.uint16) * 257)
    assert np.array_equal(read_image(path), AS_RGB // 32)


def write_pages(path, count=6, **options):
    first, *rest = (Image.fromarray(picture(index)) for index in range(count))
    first.save(path, save_all=True, append_images=rest, **options)
    return path


def bars(recording):
    return {frame.name: place_of_bar(frame.pixels) for frame in recording}


@pytest.mark.parametrize("suffix", [".tif", ".png", ".webp", ".avif", ".gif"])
def test_a_file_of_several_pictures(tmp_path, suffix):
    path = write_pages(tmp_path / f"a{suffix}", duration=[50, 50, 100, 50, 200, 50])
    assert bars(only(path)) == {f"{index:06d}": index for index in range(6)}
    some = only(path, frames=slice(1, None, 2))
    assert bars(some) == {"000001": 1, "000003": 3, "000005": 5}
    assert some.times == (None if suffix == ".tif" else [50_000, 200_000, 450_000])


def test_pages_of_12_bit_colour(tmp_path):
    pages = [noise(seed) for seed in range(3)]
    cv2.imwritemulti(tmp_path / "a.tif", [page[..., ::-1].astype(np.uint16) * 16 for page in pages])
    assert np.array_equal([each.pixels for each in only(tmp_path / "a.tif", bit_depth=12)], pages)


def test_several_pictures_in_a_folder(tmp_path, run, refused, out):
    (folder := tmp_path / "in").mkdir()
    write_pages(folder / "a.tif", 2)
    write_pages(folder / "b.jpg", 2, format="MPO")
    write_pages(folder / "c.png", 3, default_image=True)
    wanted = {"a_000000": 0, "a_000001": 1, "b": 0, "c_000000": 1, "c_000001": 2}
    assert bars(only(folder)) == wanted
    assert run(folder).status == 0
    assert {path.stem for path in out.glob("masks/*")} == wanted.keys()
    assert "share the mask a_000001.png" in refused(write_images(folder, ["a_000001.png"]))


def test_a_tiffs_thumbnail_is_no_frame(tmp_path):
    thumbnail = Image.new("RGB", (16, 16))
    thumbnail.encoderinfo = {"tiffinfo": {ExifTags.Base.NewSubfileType: 1}}
    Image.fromarray(picture(3)).save(tmp_path / "a.tif", save_all=True, append_images=[thumbnail])
    assert bars(only(tmp_path / "a.tif")) == {"a": 3}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("suffix", [".tif", ".png", ".webp"])
def test_a_truncated_file_of_several_pictures(tmp_path, refused, suffix):
    assert "cannot be read" in refused(cut(write_pages(tmp_path / f"a{suffix}"), 0.6))


def test_a_broken_image_that_is_not_selected(tmp_path):
    (write_images(tmp_path, ["1.png"]) / "2.png").touch()
    assert [frame.name for frame in only(tmp_path, frames=slice(1))] == ["1"]


def test_a_folder_keeps_its_whole_name(tmp_path, monkeypatch):
    monkeypatch.chdir(write_images(tmp_path / "2024.01.05", ["a.png"]))
    names = [only(path).name for path in ("../2024.01.05", ".", "a.png")]
    assert names == ["2024.01.05", "2024.01.05", "a"]
