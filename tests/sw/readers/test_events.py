"""Simulated events, and a run that shows them."""

import av
import numpy as np

from segsnn.sw.readers.events import EventSimulator
from tests.sw.helpers import contents, cut, report, write_images, write_video


def test_simulated_events_follow_log_intensity_and_keep_the_remainder():
    simulate = EventSimulator()

    def events(level):
        pixels = np.full((4, 6, 3), 92, np.uint8)
        pixels[1, 5] = level
        return np.stack(simulate(pixels), -1).tolist()

    # With the dark level these are 100, 115, 130, 200 and 100, and an event is a factor of 1.22.
    assert [len(events(level)) for level in (92, 107, 122, 192)] == [0, 0, 1, 2]
    assert events(90) == [[5, 1]] * 3


def test_results_say_that_events_are_simulated(tmp_path, run, out):
    result = run(write_video(tmp_path / "a.mp4"), "--events", "simulate", "--frames", "-2:")
    assert "gate adaptive on simulated events" in result.stdout
    assert report(out)["events"] == "simulated"


def test_a_run_as_a_video(run, refused, tmp_path, out):
    folder = write_images(tmp_path / "in", [f"{index}.png" for index in range(3)])
    assert run(folder, "--events", "simulate", "--threshold", 1000, "--panels").status == 0
    with av.open(out / "video.mp4") as file:
        pictures = [frame.to_ndarray(format="rgb24").astype(int) for frame in file.decode(video=0)]
    assert [picture.shape[1] for picture in pictures] == [3 * 640] * 3
    events = [picture[50:400, 660:1260, 1].mean() for picture in pictures]
    assert events[0] < 5 < 50 < events[1]
    outlines = [picture[100:300, 1281].mean(axis=0) for picture in pictures]
    assert outlines[0][2] < 90 < 200 < outlines[0][0]  # yellow where segmented
    assert np.abs(outlines[1] - outlines[0]).max() > 40

    before = contents(out)
    cut(folder / "2.png")
    assert "2.png" in refused(folder, "--video")
    assert contents(out).items() >= before.items()
    assert not list(out.rglob(".*"))
    assert run(folder, "--frames", ":1").status == 0
    assert not (out / "video.mp4").exists()
    (out / "video.mp4").write_text("mine")
    assert "no run made" in refused(folder, "--frames", ":1", "--video")
