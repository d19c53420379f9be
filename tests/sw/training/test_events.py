import numpy as np
import pytest

from segsnn.golden.inputs import EventInput, FrameAndEventInput
from segsnn.golden.model_file import load_model
from segsnn.sw.datasets.layouts import open_dataset
from segsnn.sw.readers.dsec_counts import read_counts
from segsnn.sw.training.augment import Window, whole_window
from segsnn.sw.training.camera_motion import simulate_counts
from segsnn.sw.training.mix import sources_of
from segsnn.sw.training.views import Viewer
from tests.sw.datasets.scenes import TINY, write_dsec
from tests.sw.event_scenes import burst
from tests.sw.helpers import write_events


def simulations(pixels, mask, **classes):
    rng, classes = np.random.default_rng(0), {"ground": [], "traffic": [], **classes}
    window = whole_window(mask)
    return np.array([simulate_counts(rng, pixels, mask, window, **classes) for _ in range(60)])


def test_a_bright_thing_that_comes_nearer_makes_on_events_at_its_outer_edge():
    pixels, mask = np.full((120, 160, 3), 40, np.uint8), np.zeros((120, 160), np.uint8)
    pixels[20:100, 120:145] = 220
    on, off = simulations(pixels, mask)[:, 40:80].mean(axis=(0, 1)).T
    assert on[140:145].sum() > 3 * off[140:145].sum()
    assert off[115:120].sum() > 3 * on[115:120].sum()
    assert (on + off)[:100].max() < 0.1


def test_rates_and_the_grain_of_the_ground_vary_widely():
    pixels, mask = np.full((120, 160, 3), 90, np.uint8), np.zeros((120, 160), np.uint8)
    mask[60:] = 1
    counts = simulations(pixels, mask, ground=[1])
    near_ground, sky = counts[:, 100:].mean(axis=(1, 2, 3)), counts[:, :40].mean(axis=(1, 2, 3))
    assert np.quantile(near_ground, 0.25) < 0.03
    assert np.quantile(near_ground, 0.9) > 0.2 > sky.max()


def test_a_mirrored_window_lies_on_the_other_side():
    window = Window((200, 100), (150, 50), (50, 25))
    assert (window.columns, window.rows) == ((0.5, 1.0), (0.0, 0.25))
    assert window._replace(mirrored=True).columns == (-1.0, -0.5)


def test_dsec_gives_its_own_events(tmp_path):
    home = write_dsec(tmp_path, "zurich_city_00_a")
    t, x, y, _ = burst(duration=110_000, count=20_000, size=(640, 480))
    write_events(home / "events/left/events.h5", np.stack([x, y, t], 1))
    (source,) = sources_of([open_dataset(tmp_path, "train")])
    sample = source.samples[0]
    counts = read_counts(sample.sequence, sample.image)
    ((image, _),) = Viewer(EventInput(), source.dataset.classes).plain(source, [sample])
    assert counts.any()
    np.testing.assert_array_equal(image, EventInput().channels(counts))


@pytest.mark.parametrize("model_input", [EventInput(), FrameAndEventInput()])
def test_one_command_trains_on_dsec_and_eval_scores_it(segsnn, tmp_path, out, model_input):
    for name in ("zurich_city_00_a", "zurich_city_14_c"):
        write_dsec(tmp_path / "dsec", name)
    command = "train", tmp_path / "dsec", "--out", out, *TINY, "--steps", 4
    segsnn(*command, "--input", model_input.kind)
    assert load_model(out).input == model_input
    assert "input was" in segsnn.refused(*command)
    report = segsnn("eval", tmp_path / "dsec", "--model", out, "--device", "golden")
    assert report["frames_scored"] == 2


def test_dsec_without_events_is_refused_before_training(segsnn, tmp_path, out):
    next(write_dsec(tmp_path / "dsec", "zurich_city_00_a").rglob("events.h5")).unlink()
    assert "events" in segsnn.refused("train", tmp_path / "dsec", "--out", out, "--input", "events")
    assert not out.parent.exists()


def test_stills_teach_a_frame_model_events_which_fine_tuning_keeps(segsnn, folder, tmp_path, out):
    frames, tuned = tmp_path / "frames", tmp_path / "tuned"
    segsnn("train", folder, "--out", frames, *TINY, "--steps", 2)
    options = "--steps", 60, "--batch", 2, "--learning-rate", 0.05
    result = segsnn("train", folder, "--out", out, "--from", frames, "--input", "both", *options)
    assert result["val_miou"] > 40  # a constant answer scores about 15
    segsnn("train", folder, "--out", tuned, "--from", out, "--steps", 1)
    assert load_model(tuned).input == FrameAndEventInput()
    recipes = [load_model(path).provenance["recipe"] for path in (out, tuned)]
    assert recipes == ['"default"', '"fine-tune"']
