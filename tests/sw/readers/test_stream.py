"""`segsnn run` on pipes and URLs."""

import os
import signal
import socket
import struct
import subprocess
import threading
import time

import av
import pytest

from segsnn.sw.device.reference import GoldenDevice
from segsnn.sw.frames import NO_EVENTS, Frame
from segsnn.sw.output.run_report import RunReport
from segsnn.sw.pipeline import Segmenter
from segsnn.sw.readers import receiver, sources
from segsnn.sw.readers.sources import find_source
from segsnn.sw.readers.stream import Stream
from tests.sw.helpers import contents, cut, listed, noise, report, small_model, start, write_video
from tests.sw.readers.inputs import only, write_clip
from tests.sw.readers.senders import RATE, film, free_udp_port, in_background, piped, served


@pytest.fixture
def slow_device(monkeypatch):
    """Call it with the seconds that a frame is to take."""
    segment = GoldenDevice.segment
    return lambda seconds: monkeypatch.setattr(
        GoldenDevice, "segment", lambda *arguments: time.sleep(seconds) or segment(*arguments)
    )


def pipe_of(path):
    return piped(path.with_name("pipe"), lambda file: file.write(path.read_bytes()))


def frames_of(text, **options):
    return [(f.name, f.pixels.tobytes()) for f in Stream(find_source(str(text)), **options)]


def frames_in(path, **options):
    return [(f.name, f.pixels.tobytes()) for f in only(path, **options)]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {"rotation": 90}),
        ("a.mov", {"movflags": "faststart"}),
        ("a.mp4", {"movflags": "frag_keyframe+empty_moov"}),
        ("a.mkv", {}),
        ("a.avi", {}),
        ("a.ts", {}),
    ],
)
def test_a_file_gives_the_same_frames_through_a_pipe_and_over_http(
    tmp_path, recwarn, name, options
):
    wanted = frames_in(path := write_video(tmp_path / name, **options))
    assert frames_of(pipe_of(path)) == wanted
    with served(tmp_path) as url:
        assert frames_of(f"{url}/{name}") == wanted
    assert [each for each in recwarn if each.filename == sources.__file__] == []


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.ts", "libx264"), ("a.h264", "libx264"), ("a.y4m", "rawvideo"), ("a.webm", "libvpx")],
)
def test_other_formats_in_a_pipe(tmp_path, name, codec):
    path = write_clip(tmp_path / name, (48, 32), 12, codec)
    stream = Stream(find_source(str(pipe_of(path))), size=(32, 16))
    assert [(f.name, f.pixels.tobytes()) for f in stream] == frames_in(path, size=(32, 16))
    assert stream.rate == 20


def test_motion_jpeg_as_a_camera_serves_it_is_live(tmp_path):
    with av.open(path := tmp_path / "camera", "w", "mpjpeg") as file:
        camera = file.add_stream("mjpeg", 25, width=48, height=32, pix_fmt="yuvj420p")
        for index in range(3):
            file.mux(camera.encode(av.VideoFrame.from_ndarray(noise(index))))
    stream = Stream(find_source(str(pipe_of(path))))
    assert [frame.name for frame in stream][-1] == "000002" and stream.live


def test_a_large_mp4_whose_index_comes_last(tmp_path):
    path = write_clip(tmp_path / "a.mp4", count=3, codec="mpeg4")
    data = path.read_bytes()
    at, padding = data.index(b"moov") - 4, 2**21
    path.write_bytes(
        data[:at] + struct.pack(">I4s", padding + 8, b"free") + bytes(padding) + data[at:]
    )
    assert frames_of(pipe_of(path)) == frames_in(path)
    with served(tmp_path) as url:
        assert frames_of(f"{url}/a.mp4") == frames_in(path)


def test_a_piped_file_gives_the_result_of_the_file(tmp_path, run, out):
    path = write_clip(tmp_path / "a.ts", (700, 32), stamps=[0, 1, 2, 6, 7, 20, 21])
    options = "--events", "simulate", "--video", "--frames", "1:6"
    assert run(path, *options).status == 0
    wanted, frames, times = (
        contents(out / "masks"),
        report(out)["frames"],
        only(out / "video.mp4").times,
    )
    assert "a stream: 0 of 5 frames dropped" in run(pipe_of(path), *options).stdout
    assert (contents(out / "masks"), report(out)["frames"]) == (wanted, frames)
    assert only(out / "video.mp4").times == times


def test_a_file_that_is_held_up_to_its_own_rate_is_not_taken_for_live(tmp_path, monkeypatch):
    monkeypatch.setattr(receiver, "MOST_PACKETS", 4)
    stream = Stream(find_source(str(pipe_of(write_clip(tmp_path / "a.ts", (32, 32), 50)))))
    assert len([time.sleep(1 / 20) for _ in stream]) == 50 and not stream.live


def test_a_live_pipe_drops_frames_and_says_how_many(tmp_path, run, out, slow_device):
    slow_device(0.2)
    result = run(piped(tmp_path / "pipe", lambda file: film(file, 100)), "--video")
    summary, names = report(out)["summary"], listed(out)
    assert summary["live"] and summary["frames_dropped"] == 100 - len(names) > 50
    assert f"a live stream: {100 - len(names)} of 100 frames dropped" in result.stdout
    assert names[-1] == "000099"
    assert only(out / "video.mp4").times == [int(name) * 10**6 // RATE for name in names]


def test_no_live_keeps_every_frame(tmp_path, run, out, slow_device):
    slow_device(0.06)
    assert run(piped(tmp_path / "pipe", lambda file: film(file, 50)), "--no-live").status == 0
    assert len(listed(out)) == 50


def test_udp_is_live_from_the_start(run, out, slow_device):
    slow_device(0.3)
    url, stop = f"udp://127.0.0.1:{free_udp_port()}?localaddr=127.0.0.1", threading.Event()
    in_background(film, url, 10_000, 1, stop)
    status = run(url, "--frames", ":30").status
    stop.set()
    assert status == 0
    assert report(out)["summary"]["frames_dropped"] == 30 - len(listed(out)) > 15


def test_a_decoder_that_cannot_keep_up_skips_to_a_key_frame(tmp_path, monkeypatch):
    def slowly(*arguments):
        for each in frames(*arguments):
            decoded.append(time.sleep(0.1))
            yield each

    frames, decoded = receiver.Receiver._frames, []
    monkeypatch.setattr(receiver.Receiver, "_frames", slowly)
    monkeypatch.setattr(receiver, "PACKET_PATIENCE", 0.1)
    found = frames_of(piped(tmp_path / "pipe", lambda file: film(file, 42)), live=True)
    film(str(tmp_path / "a.ts"), 42, speed=1000)
    assert set(found) < set(frames_in(tmp_path / "a.ts"))
    assert found[-1][0] == "000041" and len(decoded) < 35


def test_a_live_stream_that_breaks_off_keeps_its_result(run, out):
    def send(server):
        with server.accept()[0] as client, client.makefile("wb", 0) as file:
            film(file, 20)
            while not (out / "masks").exists():
                time.sleep(0.05)
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    with socket.create_server(("127.0.0.1", 0)) as server:
        in_background(send, server)
        result = run(f"tcp://127.0.0.1:{server.getsockname()[1]}", "--live", "--video")
    assert result.status == 0 and "it broke off" in result.stdout
    assert report(out)["complete"] and "reset" in report(out)["summary"]["failure"]


def test_a_result_does_not_wait_for_a_frame_that_has_not_come():
    class Queueing(GoldenDevice):
        def submit(self, regions):
            return lambda: self.segment(regions)

    class Stalling:
        next_has_come = False

        def __iter__(self):
            yield Frame("first", noise(0), NO_EVENTS)
            raise SystemExit

    assert next(Segmenter(Queueing, model=small_model()).run(Stalling()))[0].name == "first"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_stalled_standard_input_with_a_whole_result(tmp_path, model_file, out, stop):
    data = write_video(tmp_path / "a.ts").read_bytes()
    options = "--out", out, "--device", "golden", "--model", model_file, "--video"
    with start("run", "-", *options, stdin=subprocess.PIPE) as process:
        try:
            process.stdin.buffer.write(data)
            process.stdin.flush()
            while not (out / "masks/000009.png").exists() and process.poll() is None:
                time.sleep(0.05)
            process.send_signal(stop)
            assert process.wait(60) == 0
        finally:
            process.kill()
        assert "ended by an interrupt" in process.stdout.read()
    assert report(out)["complete"] and report(out)["summary"]["interrupted"]
    assert len(only(out / "video.mp4")) == len(listed(out)) >= 10


def test_standard_input_that_is_a_file(tmp_path, monkeypatch):
    with (path := write_video(tmp_path / "a.mp4")).open("rb") as file:
        monkeypatch.setattr(sources, "_STDIN", file.fileno())
        assert frames_of("-") == frames_in(path)


def test_an_interrupt_before_the_first_frame_keeps_the_earlier_run(tmp_path, clip, run, out):
    def interrupt(file):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        ended.wait()

    run(clip)
    before, ended = contents(out), threading.Event()
    result = run(piped(tmp_path / "pipe", interrupt))
    ended.set()
    assert (result.status, contents(out)) == (1, before)


def test_an_interrupt_waits_for_the_frame_that_is_being_written(tmp_path, run, out, monkeypatch):
    add = RunReport.add
    monkeypatch.setattr(RunReport, "add", lambda *a: signal.raise_signal(signal.SIGINT) or add(*a))
    assert run(pipe_of(write_video(tmp_path / "a.ts")), "--video").status == 0
    assert listed(out) == ["000000"] and report(out)["complete"]


def test_a_piped_file_that_is_cut_short_is_refused(tmp_path, refused, out):
    assert "cut short" in refused(pipe_of(cut(write_video(tmp_path / "a.mkv"))))
    assert not report(out)["complete"]


@pytest.mark.parametrize("data", [b"", b"no video " * 999], ids=["empty", "text"])
def test_a_pipe_without_video(tmp_path, refused, out, data):
    message = refused(piped(tmp_path / "pipe", lambda file: file.write(data)))
    assert "pipe: cannot be read as a video stream" in message and not out.exists()


def test_a_url_is_named_without_its_secrets(tmp_path, refused):
    with served(tmp_path) as url:
        message = refused(url.replace("//", "//me:secret@") + "/absent.mp4?key=secret")
    assert f"{url}/absent.mp4: " in message and "404" in message and "secret" not in message


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--frames", "-5:"], "--frames cannot count from the end"),
        (["--frames", "3:3"], "--frames selects no"),
        (["--events", "e.h5"], "--events FILE needs frames from a file"),
        (["--times", "t.txt"], "--times needs frames from a file"),
        (["--gate", "paper"], "--gate needs events"),
        (["--size", "8x8"], "--size must be"),
        (["--bit-depth", "3"], "--bit-depth must be"),
    ],
)
def test_wrong_usage_is_refused_before_the_stream_is_opened(tmp_path, refused, arguments, cause):
    os.mkfifo(tmp_path / "pipe")
    assert cause in refused(tmp_path / "pipe", *arguments)


def test_what_is_no_stream(clip, refused):
    assert "--live needs a stream" in refused(clip, "--live")
    assert "a URL must begin with" in refused(f"file://{clip}")
    assert "/dev/null: cannot be read as a video stream" in refused("/dev/null")


def test_a_mask_of_the_users_that_a_stream_could_overwrite(tmp_path, clip, run, refused, out):
    run(clip)
    (out / "masks/000900.png").write_text("mine")
    os.mkfifo(tmp_path / "pipe")
    assert "would overwrite" in refused(tmp_path / "pipe")


@pytest.mark.parametrize(
    "playlist",
    [
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}/a.ts\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\nfile {}/a.ts\n",
    ],
    ids=["HLS", "concat"],
)
def test_a_playlist_on_disk_or_in_a_pipe_opens_no_address(tmp_path, refused, playlist):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        for name in ("list.m3u8", "list.ts"):
            path = tmp_path / name
            path.write_text(playlist.format(f"http://127.0.0.1:{server.getsockname()[1]}"))
            assert name in refused(path)
        assert "pipe" in refused(pipe_of(path))
        with pytest.raises(BlockingIOError):
            server.accept()
