"""The adaptive and periodic gates, from a frame and its events to its mask."""

import cv2
import numpy as np
import pytest

from segsnn.golden.gate import Box, Gate, GateSettings
from segsnn.golden.integer import IntegerNetwork
from segsnn.sw.api import UNRECORDED, EventSimulator, Gating, InputError, Segmenter
from segsnn.sw.frames import Events
from segsnn.sw.gating.activity import EventFilter
from segsnn.sw.gating.layout import Layout
from segsnn.sw.training.augment import add_noise
from tests.networks import textured
from tests.sw.gating.devices import Blank
from tests.sw.gating.drives import pan
from tests.sw.helpers import OFFSET, report, small_model, write_events, write_sequence

MODEL = small_model()
NETWORK = IntegerNetwork(MODEL)
STREET = textured(0, 640, 440)
NONE = ([], [])


def segmenter(**gating):
    return Segmenter(model=MODEL, gating=Gating(**gating))


def pattern(result):
    return "".join(".#"[region.segmented] for region in result.regions)


@pytest.mark.parametrize("appears", [1, 2, 7])
def test_a_pedestrian_is_segmented_at_once_and_the_papers_gate_misses_it(appears):
    entered = STREET.copy()
    entered[250:298, 430:446] = 10
    frames = [STREET] * appears + [entered] * (11 - appears)
    where = np.s_[250:298, 430:446]
    wanted = NETWORK(entered).mask[where]
    assert (wanted != NETWORK(STREET).mask[where]).mean() > 0.3
    for policy, seen_from in (("adaptive", appears), ("paper", appears + -appears % 5)):
        gated, simulate = segmenter(policy=policy), EventSimulator()
        results = [gated.push(pixels, simulate(pixels)) for pixels in frames]
        changed = [not np.array_equal(r.mask[where], results[0].mask[where]) for r in results]
        assert changed.index(True) == seen_from
        if policy == "adaptive":
            assert pattern(results[appears]) == ".....#.."
            assert np.array_equal(results[appears].mask[where], wanted)


def test_a_cluster_triggers_where_as_many_scattered_events_do_not():
    rng = np.random.default_rng(0)
    for (left, right), (top, bottom), due in (
        ((90, 102), (200, 215), ".#......"),
        ((80, 160), (0, 440), "........"),
    ):
        gated = segmenter()
        gated.push(STREET)
        events = rng.integers(left, right, 300), rng.integers(top, bottom, 300)
        assert pattern(gated.push(STREET, events)) == due


def test_hot_pixels_trigger_nothing():
    hot = {(5, 5): 3, (300, 200): 5000, (400, 0): 40, (401, 0): 50}
    hot |= {(600 + x, 400 + y): 900 for x in range(2) for y in range(2)}
    events = np.repeat(list(hot), list(hot.values()), axis=0).T
    gated = segmenter()
    gated.push(STREET)
    assert {pattern(gated.push(STREET, events)) for _ in range(29)} == {"........"}
    assert pattern(gated.push(STREET, events)) == "########"  # the limit on a mask's age


def test_a_busy_edge_is_not_taken_for_hot_pixels():
    x, y = np.repeat(np.mgrid[78:83, 0:40].reshape(2, -1), 500, axis=1)
    gated = segmenter()
    gated.push(STREET)
    counts = [region.events for region in gated.push(STREET, (x, y)).regions]
    assert counts == [40_000, 60_000, 0, 0, 0, 0, 0, 0]


SCENES = {
    "steady": lambda frame: (1.0, 160),
    "calm, then busy": lambda frame: (0.5 if frame < 60 else 1.0, 160),
    "stop and go": lambda frame: (1.0 if frame % 40 < 20 else 0.5, 160),
    "one side only": lambda frame: (0.5, 80),
}


@pytest.mark.parametrize("scene", SCENES)
@pytest.mark.parametrize(("sensor", "budget"), [(6_000, 0.08), (120_000, 0.22), (6_000, 0.5)])
def test_the_budget_holds_within_a_tenth(scene, sensor, budget):
    rng, frames, seen = np.random.default_rng(1), 150, 0
    gated = Segmenter(Blank, model=MODEL, gating=Gating(budget=budget))
    for frame in range(frames):
        activity, width = SCENES[scene](frame)
        count = int(sensor * activity * rng.uniform(0.7, 1.3))
        events = rng.integers(width, size=count), rng.integers(64, size=count)
        seen += sum(view.area for view in gated.push(STREET[:64, :160], events).views)
    assert seen / (frames * 160 * 64) == pytest.approx(budget, rel=0.1)


@pytest.mark.parametrize("policy", ["adaptive", "periodic"])
def test_a_cut_is_segmented_whole(policy):
    gated = segmenter(policy=policy)
    frames = [STREET, STREET, textured(1, 640, 440), textured(1, 640, 440), 0 * STREET]
    results = [gated.push(pixels, NONE) for pixels in frames]
    assert [set(pattern(result)) for result in results] == [{"#"}, {"."}, {"#"}, {"."}, {"#"}]
    assert np.array_equal(results[2].mask, NETWORK(frames[2]).mask)


@pytest.mark.parametrize("policy", ["adaptive", "paper"])
def test_missing_events_leave_no_stale_mask(policy):
    gated, changed = segmenter(policy=policy, overlap=640), STREET.copy()
    changed[200:220, 300:320] = 0
    gated.push(STREET, UNRECORDED)
    for pixels in (changed, STREET):
        result = gated.push(pixels, UNRECORDED)
        assert set(pattern(result)) == {"#"}
        assert np.array_equal(result.mask, NETWORK(pixels).mask)
    assert set(pattern(gated.push(STREET, NONE))) == {"."}


def test_a_still_frame_takes_no_flow_and_never_reaches_the_device(monkeypatch):
    rng, gated = np.random.default_rng(0), segmenter()
    first = gated.push(STREET)
    monkeypatch.setattr("segsnn.sw.gating.motion.Follower.__call__", None)
    monkeypatch.setattr(gated.device, "decide", None)
    for _ in range(20):
        noise = rng.integers(640, size=3000), rng.integers(440, size=3000)
        result = gated.push(add_noise(rng, STREET, 2), noise)
        assert not result.views
        assert np.array_equal(result.mask, first.mask)


@pytest.mark.parametrize(
    ("step", "entering"), [((12, 0), ".......#"), ((-12, 0), "#......."), ((0, 12), "########")]
)
def test_what_enters_is_segmented_whatever_the_budget(step, entering):
    gated, simulate = segmenter(budget=0.01), EventSimulator()
    frames = pan(textured(3, 520, 400), step)[:2]
    assert [pattern(gated.push(each, simulate(each))) for each in frames][1] == entering


@pytest.mark.parametrize("share", [0.02, 0])
def test_a_sensor_that_makes_few_events_or_none_hides_no_new_object(share):
    entered, simulate = STREET.copy(), EventSimulator()
    entered[250:298, 420:446] = 10
    gated = segmenter()
    gated.push(STREET, simulate(STREET))
    x, y = simulate(entered)
    kept = np.random.default_rng(0).random(len(x)) < share
    assert pattern(gated.push(entered, (x[kept], y[kept]))) == ".....#.."


def test_the_budget_holds_on_a_drive_whose_events_are_as_sparse_as_noise():
    rng, gated, seen = np.random.default_rng(0), Segmenter(Blank, model=MODEL, gating=Gating()), 0
    for frame in range(60):
        forward = cv2.getRotationMatrix2D((320, 220), 0, 1.01**frame)
        events = rng.integers(640, size=1500), rng.integers(440, size=1500)
        views = gated.push(cv2.warpAffine(STREET, forward, (640, 440)), events).views
        seen += sum(view.area for view in views)
    assert seen / (60 * 640 * 440) == pytest.approx(0.22, rel=0.1)


def test_work_on_new_things_cannot_put_off_the_rest_for_long():
    gated, simulate = Segmenter(Blank, model=MODEL, gating=Gating(budget=0.1)), EventSimulator()
    frames = pan(textured(3, 900, 360), (10, 0))[:32]
    patterns = [pattern(gated.push(each, simulate(each))) for each in frames]
    assert [index for index, due in enumerate(patterns) if due == "########"] == [0, 14, 28]


def test_views_start_where_the_coarsest_layer_has_a_neuron():
    for policy, starts in (("adaptive", [0, 192, 400]), ("paper", [0, 193, 406])):
        layout = Layout(Gating(policy=policy, regions=(1, 3)), 640, 440, 640, 16)
        assert [layout.pieces([box])[0].view.x0 for box in layout.boxes] == starts


def test_frames_after_the_events_end_are_segmented_whole(run, tmp_path, out):
    gated = segmenter()
    patterns = [pattern(gated.push(STREET, each)) for each in (None, NONE, UNRECORDED, NONE)]
    assert patterns == ["########", "........", "########", "........"]

    home = write_sequence(tmp_path)
    frames = home / "images/left/rectified"
    for index in (1, 2):
        (frames / f"{index:06d}.png").write_bytes((frames / "000000.png").read_bytes())
    write_events(home / "events/left/events.h5", [(9, 9, 100), (9, 9, 50_000)], OFFSET)
    assert run(home).status == 0
    assert report(out)["gate"]["policy"] == "adaptive"
    due = [{region["segmented"] for region in frame["regions"]} for frame in report(out)["frames"]]
    assert due == [{True}, {False}, {True}]


def test_a_reused_mask_follows_the_motion():
    wide = textured(2, 400, 160)
    frames = [np.ascontiguousarray(wide[:, 3 * step :][:, :320]) for step in range(5)]
    masks = {}
    for reuse in ("move", "copy"):
        gated = segmenter(policy="periodic", reuse=reuse)
        masks[reuse] = [gated.push(pixels).mask for pixels in frames]
    first = masks["copy"][0]
    assert np.array_equal(masks["copy"][4], first)
    assert (masks["move"][4][:, :-12] == first[:, 12:]).mean() > 0.93
    assert (first[:, :-12] == first[:, 12:]).mean() < 0.8


def test_due_neighbours_are_segmented_as_one_if_the_core_takes_them():
    def views(due, widest=640, regions=(1, 8)):
        layout = Layout(Gating(regions=regions), 640, 440, widest, 8)
        pieces = layout.pieces([layout.boxes[index] for index in due])
        assert sorted(box for piece in pieces for box in piece.boxes) == sorted(
            layout.boxes[index] for index in due
        )
        return sorted(piece.view for piece in pieces)

    assert views(range(8)) == views(range(64), regions=(8, 8)) == [Box(0, 0, 640, 440)]
    assert views([1, 2, 6]) == [Box(56, 0, 260, 440), Box(456, 0, 580, 440)]
    assert views(range(8), widest=368) == [Box(0, 0, 340, 440), Box(296, 0, 640, 440)]
    assert views([0, 3], regions=(2, 2)) == [Box(0, 0, 340, 240), Box(296, 200, 640, 440)]


@pytest.mark.parametrize(("width", "height"), [(16, 16), (640, 17), (19, 440), (97, 33)])
def test_any_size_runs_with_the_default_gate(width, height):
    gated, simulate = segmenter(), EventSimulator()
    for step in range(3):
        pixels = np.roll(STREET, step, axis=1)[:height, :width]
        assert gated.push(pixels, simulate(pixels)).mask.shape == (height, width)


def test_defaults_follow_the_options_given():
    assert (Gating().policy, Gating().reuse, Gating().refresh) == ("adaptive", "move", 30)
    paper = Gating(threshold=1)
    assert (paper.policy, paper.reuse, paper.refresh, paper.grid(640)) == (
        "paper",
        "copy",
        5,
        (1, 3),
    )
    assert (Gating(refresh=3).budget, Gating(budget=0.01).refresh) == (0.5, 300)
    for options, cause in (
        ({"policy": "adaptive", "threshold": 1}, "threshold belongs to policy='paper'"),
        ({"policy": "paper", "budget": 0.2}, "budget belongs to policy='adaptive'"),
        ({"budget": 0.1, "refresh": 5}, "refresh=5 alone takes more"),
        ({"budget": float("nan")}, "^budget must be 0.01 to 1"),
        ({"refresh": 7.5}, "^refresh must be a whole number, not 7.5"),
        ({"regions": 3}, "^regions must be rows and columns"),
        ({"policy": "x"}, "^policy must be one of off, paper, adaptive, periodic, not 'x'"),
        ({"budget": "0.2"}, "^budget must be a number, not '0.2'"),
    ):
        with pytest.raises(InputError, match=cause):
            Gating(**options)


def test_a_changed_region_counts_all_of_its_own_events():
    settings = GateSettings(width=97, height=50, rows=3, columns=4, threshold=0, refresh=1)
    x, y = np.random.default_rng(0).integers(0, (97, 50), (3000, 2)).T
    changed = [index != 5 for index in range(12)]
    expected = [each.events for each in Gate(settings).decide(x, y)]
    assert EventFilter(settings)(Events(x, y), [True] * 12) == expected
    assert EventFilter(settings)(Events(x[:99], y[:99]), changed)[5] == 0
