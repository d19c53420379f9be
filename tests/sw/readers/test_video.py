"""Video files, as a player shows them."""

import struct
from fractions import Fraction

import av
import numpy as np
import pytest
from av.stream import Disposition

from segsnn.sw.readers.recording import open_recordings
from segsnn.sw.readers.video import stored_size
from tests.sw.helpers import cut, write_video
from tests.sw.readers.inputs import only, picture, place_of_bar, write_clip, write_columns

KEY_EVERY_8 = {"g": "8", "bf": "0", "sc_threshold": "0"}


@pytest.mark.parametrize("name", ["drive.mp4", "vidéo 1.MKV", "12:30.avi"])
def test_frames_are_named_by_their_place_in_the_video(tmp_path, name):
    (recording,) = open_recordings(write_video(tmp_path / name), frames=slice(-5, None, 2))
    found = {frame.name: round(frame.pixels[:, :16].mean() / 5) for frame in recording}
    assert found == {"000035": 35, "000037": 37, "000039": 39}


def test_a_phone_video_is_turned_upright(tmp_path):
    (recording,) = open_recordings(write_video(tmp_path / "phone.mp4", 90), frames=slice(1))
    (frame,) = recording
    assert frame.pixels.shape == (64, 48, 3)
    assert frame.pixels[40:].mean() < 10 < frame.pixels[:24].mean()  # anticlockwise


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.mp4", {}), ("a.mov", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {})],
)
def test_a_truncated_video_is_refused_at_once(tmp_path, refused, out, name, options):
    assert f"{name}: cannot be read as a video" in refused(
        cut(write_video(tmp_path / name, **options))
    )
    assert not out.exists()


def test_real_video(real_data):
    (recording,) = open_recordings(real_data("video/highway.mp4"))
    assert len(recording) == 221
    assert next(iter(recording)).pixels.shape == (540, 960, 3)


def set_matrix(path, a, b, c, d):
    data = bytearray(path.read_bytes())
    at = data.index(b"tkhd") + 44
    fixed = [round(value * 2**16) for value in (a, b, 0, c, d, 0, 0, 0)]
    data[at : at + 36] = struct.pack(">9i", *fixed, 1 << 30)
    path.write_bytes(data)


def without_first_packets(whole, count):
    path = whole.with_stem("cut")
    with av.open(whole) as source, av.open(path, "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for packet in [packet for packet in source.demux() if packet.size][count:]:
            packet.stream = stream
            target.mux(packet)
    return path


def bars(recording):
    return [place_of_bar(frame.pixels) for frame in recording]


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((-1, 0, 0, 1), np.fliplr),
        ((1, 0, 0, -1), np.flipud),
        ((-1, 0, 0, -1), lambda pixels: np.rot90(pixels, 2)),
        ((0, -1, 1, 0), np.rot90),
        ((0, 1, -1, 0), lambda pixels: np.rot90(pixels, -1)),
        ((0, 1, 1, 0), lambda pixels: pixels.swapaxes(0, 1)),
        ((0, -1, -1, 0), lambda pixels: np.rot90(pixels, 2).swapaxes(0, 1)),
    ],
)
def test_every_turn_and_mirror(tmp_path, matrix, shown):
    path = write_clip(tmp_path / "a.mp4", count=2)
    stored = [frame.pixels for frame in only(path)]
    set_matrix(path, *matrix)
    assert np.array_equal([frame.pixels for frame in only(path)], [*map(shown, stored)])


def test_a_tilted_video_is_turned_within_its_frame(tmp_path):
    path = write_clip(tmp_path / "a.mp4", (96, 96), count=1)
    set_matrix(path, *np.array([1, 1, -1, 1]) / np.sqrt(2))  # 45 degrees clockwise
    (frame,) = only(path)
    red, green, _ = frame.pixels[1, 48]
    assert frame.pixels.shape == (96, 96, 3) and red > 200 > 50 > green


@pytest.mark.parametrize(
    ("name", "shape", "matrix", "size"),
    [
        ("a.mp4", Fraction(4, 3), None, (96, 160)),
        ("a.ts", Fraction(2, 3), None, (96, 80)),
        ("a.mkv", Fraction(4, 3), None, (96, 160)),
        ("a.mp4", Fraction(4, 3), (0, 1, -1, 0), (160, 96)),
        ("a.mp4", None, (2, 0, 0, 1), (96, 240)),
    ],
)
def test_pixels_that_are_not_square(tmp_path, name, shape, matrix, size):
    path = write_clip(tmp_path / name, (120, 96), count=3, pixel_shape=shape)
    if matrix:
        set_matrix(path, *matrix)
    assert [frame.pixels.shape[:2] for frame in only(path)] == [size] * 3


def test_events_fit_the_shape_that_is_shown(tmp_path):
    path = write_clip(tmp_path / "a.mp4", (120, 96), count=2, pixel_shape=Fraction(4, 3))
    events = write_columns(tmp_path / "e.h5", [0, 49_000], [0, 319], [0, 191])
    _, frame = only(path, events=events, sensor_size=(320, 192))
    assert np.array_equal(frame.events, [[0, 159], [0, 95]])


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.ts", "libx264", KEY_EVERY_8),
        ("a.ts", "libx264", {"x264-params": "keyint=8:scenecut=0:b-adapt=0:open-gop=1"}),
        ("a.ts", "libx265", {"x265-params": "keyint=8:scenecut=0:b-adapt=0:log-level=0"}),
        ("a.ts", "mpeg2video", {"g": "8", "bf": "1"}),
        ("a.mkv", "libx264", KEY_EVERY_8),
        ("a.mp4", "libx264", KEY_EVERY_8),
        ("a.avi", "mpeg4", {"g": "8"}),
        ("a.webm", "libvpx", {"g": "8", "keyint_min": "8"}),
    ],
)
def test_a_video_that_starts_between_key_frames(tmp_path, name, codec, options):
    whole = write_clip(tmp_path / name, count=32, codec=codec, options=options)
    recording = only(without_first_packets(whole, 3))
    assert bars(recording) == list(range(8, 32))
    assert recording.times == list(range(0, 24 * 50_000, 50_000))


@pytest.mark.parametrize("name", ["a.ts", "a.h264"])
def test_a_stream_that_is_joined_at_any_byte(tmp_path, name):
    path = write_clip(tmp_path / name, count=32, options=KEY_EVERY_8)
    with av.open(path) as file:
        start = [packet.pos for packet in file.demux()][3] + 7
    path.write_bytes(path.read_bytes()[start:])
    assert bars(only(path)) == list(range(8, 32))


def test_frames_that_an_edit_list_hides(tmp_path):
    recording = only(write_clip(tmp_path / "a.mp4", stamps=range(-20, 10)))
    assert bars(recording) == list(range(20, 30))


@pytest.mark.parametrize("options", [KEY_EVERY_8, {}], ids=["no B-frames", "B-frames"])
@pytest.mark.parametrize("second_start", [0, 24, 9000])
def test_clips_joined_end_to_end(tmp_path, options, second_start):
    clips = [
        write_clip(tmp_path / "clip.ts", options=options, stamps=range(at, at + 24)).read_bytes()
        for at in (0, second_start)
    ]
    (path := tmp_path / "joined.ts").write_bytes(b"".join(clips))
    recording = only(path)
    assert bars(recording) == [*range(24)] * 2
    assert np.diff(recording.times).min() == 50_000 and recording.times[-1] < 49 * 50_000


@pytest.mark.parametrize(("name", "codec"), [("a.ts", "libx264"), ("a.mpg", "mpeg2video")])
def test_a_joined_clip_that_starts_between_key_frames(tmp_path, name, codec):
    whole = write_clip(tmp_path / name, count=24, codec=codec, options={"g": "8", "bf": "0"})
    whole.write_bytes(whole.read_bytes() + without_first_packets(whole, 3).read_bytes())
    assert bars(only(whole)) == [*range(24), *range(8, 24)]


def test_a_hole_in_a_transport_stream_is_refused(tmp_path, refused):
    data = write_video(path := tmp_path / "a.ts").read_bytes()
    middle = len(data) // 376 * 188
    path.write_bytes(data[:middle] + data[middle + 5 * 188 :])
    assert "a.ts: cannot be read as a video" in refused(path)


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.avi", "libx264"), ("a.mpg", "mpeg2video"), ("a.flv", "flv"), ("a.h264", "libx264")],
)
def test_other_containers(tmp_path, name, codec):
    assert bars(only(write_clip(tmp_path / name, count=24, codec=codec))) == list(range(24))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_frames_keep_their_own_times(tmp_path, name):
    path = write_clip(tmp_path / name, stamps=[0, 1, 2, 6, 7, 20])
    assert only(path, frames=slice(2, None)).times == [100_000, 300_000, 350_000, 1_000_000]


@pytest.mark.parametrize(
    ("name", "other", "length", "disposition"),
    [
        ("a.mkv", 256, 1, Disposition.default),
        ("a.mp4", 256, 1, Disposition.attached_pic),
        ("a.mkv", 32, 6, Disposition(0)),
    ],
    ids=["a cover as a track", "an attached cover", "a preview"],
)
def test_the_main_stream_is_read(tmp_path, name, other, length, disposition):
    with av.open(path := tmp_path / name, "w") as file:
        first = file.add_stream("mjpeg", 20, width=other, height=other, pix_fmt="yuvj420p")
        first.disposition = disposition
        main = file.add_stream("libx264", 20, width=160, height=96)
        for stream, count in ((first, length), (main, 6)):
            for index in range(count):
                pixels = picture(index, stored_size(stream))
                file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
            file.mux(stream.encode())
    assert [frame.pixels.shape for frame in only(path)] == [(96, 160, 3)] * 6


@pytest.mark.parametrize(("stored", "depth"), [("gray12le", None), ("gray16le", 12)])
def test_12_bit_video(tmp_path, refused, stored, depth):
    grey = picture(3)[..., 1]
    with av.open(path := tmp_path / "a.mkv", "w") as file:
        stream = file.add_stream("ffv1", 20, width=160, height=96, pix_fmt=stored)
        file.mux(stream.encode(av.VideoFrame.from_ndarray(grey.astype("u2") * 16, stored)))
        file.mux(stream.encode())
    (frame,) = only(path, bit_depth=depth)
    assert np.abs(frame.pixels[..., 1] - grey.astype(int)).max() <= 1
    assert not depth or "--bit-depth" in refused(path)
