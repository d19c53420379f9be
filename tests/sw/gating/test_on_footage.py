"""The shipped model's gated masks on real footage, with simulated events.

With `-s`, these tests print the figures of docs/gates.md.
"""

from functools import cache

import cv2
import numpy as np
import pytest

from segsnn.sw.api import EventSimulator, Gating, Segmenter, open_recordings
from segsnn.sw.sweep.plan import GO_FRAMES, STOP_FRAMES, STOP_NOISE
from segsnn.sw.training.augment import add_noise
from tests.sw.gating.drives import CAR, MODEL, PEDESTRIAN, cut_outs, pan, pasted, read_split

STARTS = 5


@cache
def ungated():
    return Segmenter(model=MODEL)


def gated(frames, steady=False, **gating):
    segmenter = Segmenter(model=MODEL, gating=Gating(**gating), steady=steady)
    simulate = EventSimulator()
    return [segmenter.push(pixels, simulate(pixels)) for pixels in frames]


@pytest.fixture(scope="module")
def val(real_data):
    """The frames, their labels, and their results with the gate off."""
    frames, labels = read_split(real_data("camvid"), "val")
    return frames, labels, [ungated().push(pixels) for pixels in frames]


def miou(labels, results):
    pairs = ([ids, result.mask] for ids, result in zip(labels, results, strict=True))
    counts = sum(
        cv2.calcHist(pair, [0, 1], None, [11, 11], [0, 11] * 2).astype(int) for pair in pairs
    )
    hits = counts.diagonal()
    return 100 * np.mean(hits / (counts.sum(0) + counts.sum(1) - hits))


def saving(results, whole):
    gated_ops, all_ops = (sum(sum(r.synaptic_ops.values()) for r in rs) for rs in (results, whole))
    return all_ops / gated_ops


def agreement(results, whole):
    return np.array([100 * (a.mask == b.mask).mean() for a, b in zip(results, whole, strict=True)])


def report(name, results, whole, labels=None):
    same = agreement(results, whole)
    lost = f"{miou(labels, whole) - miou(labels, results):.2f}" if labels else ""
    cells = name, f"{saving(results, whole):.1f}x", lost, f"{same.mean():.1f}", f"{same.min():.1f}"
    print("\n|", " | ".join(cells), "|")


def report_each_start(name, val, **gating):
    """Which frames happen to be segmented moves the mIoU, so the drive begins at several."""
    runs = []
    for start in range(STARTS):
        frames, labels, whole = (part[start:] for part in val)
        results = gated(frames, **gating)
        lost = miou(labels, whole) - miou(labels, results)
        runs.append((saving(results, whole), lost, agreement(results, whole)))
    savings, losses, agreements = zip(*runs, strict=True)
    same = np.concatenate(agreements)
    print(
        f"\n| {name} | {np.mean(savings):.1f}x | {np.mean(losses):.2f} ({min(losses):.2f} to "
        f"{max(losses):.2f}) | {same.mean():.1f} | {same.min():.1f} |"
    )
    return savings, losses, same


def test_the_default_gate_saves_most_of_the_work_for_a_point_of_miou(val):
    savings, losses, _ = report_each_start("`adaptive`", val)
    assert min(savings) >= 4.2
    assert max(losses) <= 1.0


@pytest.mark.parametrize(
    ("gating", "least"),
    [
        ({"budget": 0.3}, 3),
        ({"budget": 0.15}, 6),
        ({"budget": 0.11}, 7),
        ({"policy": "periodic", "refresh": 5}, 4.5),
        ({"policy": "periodic", "refresh": 8}, 7),
        ({"policy": "paper", "threshold": 1.05}, 1.5),
    ],
)
def test_other_gates_save_what_they_are_asked_to(val, gating, least):
    savings, _, same = report_each_start(str(gating), val, **gating)
    assert min(savings) >= least
    assert same.mean() >= 85


def test_only_a_gate_with_events_saves_more_in_halts(val):
    frames, labels, whole = [], [], []
    rng = np.random.default_rng(0)
    for index, (pixels, ids, result) in enumerate(zip(*val, strict=True), 1):
        halt = STOP_FRAMES if index in (GO_FRAMES, 3 * GO_FRAMES) else 0
        noisy = [add_noise(rng, pixels, STOP_NOISE) for _ in range(halt)]
        frames += [pixels, *noisy]
        labels += [ids] * (1 + halt)
        whole += [result, *map(ungated().push, noisy)]
    adaptive, periodic = (gated(frames, policy=policy) for policy in ("adaptive", "periodic"))
    report("`adaptive`, with halts", adaptive, whole, labels)
    report("`periodic`, with halts", periodic, whole, labels)
    assert saving(adaptive, whole) > 1.2 * saving(periodic, whole)


def flips(results):
    """The percentage of pixels that have a class for one frame, and then the earlier one again."""
    masks = np.stack([result.mask for result in results])
    return 100 * ((masks[:-2] == masks[2:]) & (masks[:-2] != masks[1:-1])).mean()


def test_steady_masks_flip_half_as_often_and_score_no_worse(val):
    frames, labels, whole = val
    steady = gated(frames, steady=True, policy="off")
    for name, results in (("plain", whole), ("steady", steady)):
        print(f"\n{name}: {flips(results):.2f}% flip back, {miou(labels, results):.2f} mIoU")
    assert flips(steady) <= flips(whole) / 2
    assert miou(labels, steady) >= miou(labels, whole)


@pytest.mark.parametrize(
    ("options", "trials"),
    [({}, 50), ({"steady": True, "policy": "off"}, 25)],
    ids=["gate", "steady"],
)
def test_new_objects_are_in_their_first_mask_while_the_camera_moves(
    val, real_data, options, trials
):
    frames, rng = val[0], np.random.default_rng(0)
    sources = read_split(real_data("camvid"), "train", slice(None, None, 6))
    flagged, kept = [], []
    for kind in (CAR, PEDESTRIAN):
        objects = list(cut_outs(*sources, kind))
        for _ in range(trials):
            # So soon after a whole frame, the budget alone would segment nothing.
            start, age = rng.integers(len(frames) - 3), rng.integers(2, 4)
            frame, where = pasted(rng, frames[start + age], objects[rng.integers(len(objects))])
            result = gated([*frames[start : start + age], frame], **options)[-1]
            seen = sum(where[each.box.slices()].sum() for each in result.regions if each.segmented)
            flagged.append(seen > 0.9 * where.sum())
            found = (ungated().push(frame).mask[where] == kind).mean()
            if found > 0.5:
                kept.append((result.mask[where] == kind).mean() > found / 2)
    print(f"\n{sum(flagged)} of {len(flagged)} objects were segmented at once;", end=" ")
    print(f"the mask held {sum(kept)} of the {len(kept)} that it holds with the gate off")
    assert len(kept) >= 10
    assert np.mean(flagged) >= 0.9
    assert np.mean(kept) >= 0.9


@pytest.mark.parametrize("step", [(50, 0), (0, -50), (-20, 0)])
def test_what_enters_in_a_pan_is_segmented(val, step):
    results, whole = [], []
    for frame in val[0][::40]:
        frames = pan(cv2.resize(frame, None, fx=2, fy=2), step)[:10]
        results += gated(frames)[1:]
        whole += map(ungated().push, frames[1:])
    report(f"pans of {max(np.abs(step))} pixels a frame", results, whole)
    assert agreement(results, whole).min() >= (85 if 50 in np.abs(step) else 80)


def test_the_highway_agrees_with_the_gate_off(real_data):
    (recording,) = open_recordings(
        real_data("video/highway.mp4"), frames=slice(60), events=None, fit=True
    )
    frames = [frame.pixels for frame in recording]
    results, whole = gated(frames), list(map(ungated().push, frames))
    report("the highway", results, whole)
    assert saving(results, whole) >= 4
    assert agreement(results, whole).min() >= 90
