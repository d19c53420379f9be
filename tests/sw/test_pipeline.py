from dataclasses import replace

import numpy as np
import pytest

from segsnn.golden.gate import Decision
from segsnn.golden.integer import IntegerNetwork
from segsnn.sw.api import (
    EventSimulator,
    Gating,
    InputError,
    MismatchError,
    Segmenter,
    open_recordings,
)
from segsnn.sw.device.reference import GoldenDevice
from segsnn.sw.frames import NO_EVENTS, Frame
from tests.networks import textured
from tests.sw.gating.drives import pan
from tests.sw.helpers import noise, small_model, write_images

MODEL = small_model()
NETWORK = IntegerNetwork(MODEL)
NONE = ([], [])


def segmenter(device=GoldenDevice, verify=False, **gating):
    return Segmenter(
        device, model=MODEL, gating=Gating(**{"policy": "paper"} | gating), verify=verify
    )


def test_the_default_is_one_whole_frame():
    result, golden = Segmenter(model=MODEL).push(noise(0)), NETWORK(noise(0))
    assert len(np.unique(golden.mask)) > 1
    assert np.array_equal(result.mask, golden.mask)
    assert (result.synaptic_ops, result.spikes) == (golden.synaptic_ops, golden.spikes)
    assert result.regions == [((0, 0, 48, 32), 0, True)]


def test_the_network_sees_the_overlap_and_only_the_box_is_written():
    pixels = noise(0, 65, 41)
    result = segmenter(policy="off", regions=(2, 3), overlap=3).push(pixels)
    assert np.array_equal(result.mask[20:, 21:43], NETWORK(pixels[17:, 18:46]).mask[3:, 3:-3])
    assert np.array_equal(result.mask[:20, :21], NETWORK(pixels[:23, :24]).mask[:20, :21])


def test_quiet_regions_are_reused_until_the_refresh():
    gated = segmenter(threshold=0, refresh=3, overlap=0)
    first = gated.push(noise(0), ([1], [1]))
    assert [region.events for region in first.regions] == [0, 0, 0]
    kept = first.mask.copy()
    first.mask[:] = 9  # the caller's to change
    second, middle = gated.push(noise(1), ([20], [5])), NETWORK(noise(1)[:, 16:32])
    kept[:, 16:32] = middle.mask
    assert np.array_equal(second.mask, kept)
    assert second.synaptic_ops == middle.synaptic_ops
    third = gated.push(noise(2), NONE)
    assert np.array_equal(third.mask, kept)
    assert third.spikes == {"stem": 0, "middle": 0, "scores": 0}
    assert all(region.segmented for region in gated.push(noise(3), NONE).regions)


def test_live_events_are_rounded_and_clipped():
    gated = segmenter()
    gated.push(noise(0))
    x, y = [-0.5, -0.51, 15.49, 15.5, 47.49, 47.5, 5, np.nan], [0, 0, 0, 0, 0, 0, 32, 0]
    assert [region.events for region in gated.push(noise(1), (x, y)).regions] == [2, 1, 1]
    counted = gated.push(noise(1), ([-1, 48, 40], [0, 0, 31])).regions
    assert [region.events for region in counted] == [2, 1, 2]


def test_a_gate_without_events_is_refused(tmp_path):
    gated = segmenter()
    gated.push(noise(0))
    with pytest.raises(InputError, match="needs each frame's events"):
        gated.push(noise(1))
    (recording,) = open_recordings(write_images(tmp_path, ["a.png", "b.png"]))
    for frames in (recording, list(recording)):
        with pytest.raises(InputError, match="recording has none"):
            list(gated.run(frames))
    assert len(list(Segmenter(model=MODEL).run(list(recording), Gating(policy="periodic")))) == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: Segmenter("small"), "device must be .* not 'small'"),
        (lambda _: Segmenter(model=MODEL, gating="adaptive"), "gating must be .* not 'adaptive'"),
        (lambda _: segmenter().restart(Gating), "gating must be a Gating"),
        (lambda _: Segmenter(model=None), "model must be .* not None"),
        (lambda _: Segmenter(model="smal"), "smal: no such model file; .* drive, events, small"),
        (lambda _: segmenter().push(None), "a frame must be uint8 .* not NoneType"),
        (lambda _: segmenter().push(Frame("a", noise(0), NO_EVENTS)), "not Frame$"),
        (lambda _: next(segmenter().run([noise(0)])), "frames must be .* not of type ndarray"),
        (lambda path: next(segmenter().run(open_recordings(path))), "not of type Recording"),
        (lambda _: Segmenter(model="events").push(noise(0), 5), "events must be .* not 5"),
        (lambda _: Segmenter(model="events").push(noise(0), ["a", "b"]), "flat x and y"),
        (lambda _: Segmenter(model="events").push(noise(0), [["a"], ["b"]]), "must be numbers"),
        (lambda _: EventSimulator()(noise(0)[..., 0]), "a frame must be uint8"),
        (lambda path: open_recordings(path, frames=2), "frames must be a slice"),
        (lambda path: open_recordings(path, size="320x240"), "size must be a width and a height"),
        (lambda path: open_recordings(path, sensor_size=346), "sensor_size must be a width"),
    ],
)
def test_an_argument_of_the_wrong_kind_is_named(tmp_path, call, message):
    with pytest.raises(InputError, match=message):
        call(write_images(tmp_path, ["a.png"]))


def test_a_recording_shows_itself_in_one_line(tmp_path):
    (recording,) = open_recordings(write_images(tmp_path / "clip", ["a.png", "b.png"]))
    assert repr(recording) == "<Recording 'clip': 2 frames, no events>"
    assert repr(next(iter(recording))) == "<Frame 'a': 48x32, no events>"


@pytest.mark.parametrize(
    ("pixels", "gating", "cause"),
    [
        (noise(0, 15, 16), {}, "16x16 or more, .* not 15x16"),
        (np.broadcast_to(np.uint8(0), (8192, 8193, 3)), {}, "67,108,864 pixels, not 8193x8192"),
        (noise(0) / 255, {}, "must be uint8"),
        (noise(0)[..., 0], {}, "must be uint8"),
        (noise(0), {"regions": (1, 13)}, r"regions=\(1, 13\) is too fine"),
        (noise(0), {"regions": (3, 1), "overlap": 5}, r"regions=\(3, 1\) is too fine"),
        (noise(0), {"regions": (5, 13)}, "^regions must be 1 to 64"),
        (noise(0), {"threshold": float("nan")}, "^threshold"),
        (noise(0), {"refresh": 65536}, "^refresh must be 1 to 65535"),
        (noise(0), {"overlap": -1}, "^overlap"),
    ],
)
def test_limits(pixels, gating, cause):
    with pytest.raises(InputError, match=cause):
        segmenter(**gating).push(pixels)


def test_a_region_too_wide_is_refused_with_a_layout_that_fits():
    class Narrow(GoldenDevice):
        def widest_region(self):
            return 160

    pixels = noise(0, 640, 16)
    with pytest.raises(InputError, match=r"640 pixels wide.* takes 160.* use regions=\(1, 6\)"):
        segmenter(Narrow, policy="off").push(pixels)
    with pytest.raises(InputError, match="168 pixels wide"):
        segmenter(Narrow, regions=(1, 5)).push(pixels)
    assert segmenter(Narrow, regions=(1, 6)).push(pixels).mask.shape == (16, 640)


class Queueing(GoldenDevice):
    """Notes when regions are sent and when their results are taken."""

    log = ""

    def submit(self, regions):
        self.log += "s"
        results = self.segment(regions)

        def collect():
            self.log += "c"
            return results

        return collect


@pytest.mark.parametrize("policy", ["off", "paper", "adaptive", "periodic"])
def test_submitted_frames_give_the_masks_of_pushed_ones_in_any_order(policy):
    frames, simulate = pan(textured(0, 150, 48), (3, 0), (128, 48)), EventSimulator()
    events = list(map(simulate, frames))
    pushing, submitting = (
        Segmenter(Queueing, model=MODEL, gating=Gating(policy=policy), steady=True) for _ in "ab"
    )
    wanted = [pushing.push(*each).mask for each in zip(frames, events, strict=True)]
    buffer, tickets = np.empty_like(frames[0]), []
    for pixels, each in zip(frames, events, strict=True):
        buffer[:] = pixels
        tickets.append(submitting.submit(buffer, each))
    assert submitting.device.log == "s" * len(frames)
    for index in (3, 1, 7, 7, 0):
        assert np.array_equal(tickets[index]().mask, wanted[index])


def test_a_run_keeps_one_frame_in_flight_and_loses_none_to_a_bad_one():
    frames = [Frame(str(index), noise(index), NO_EVENTS) for index in range(3)]
    queueing, names = Segmenter(Queueing, model=MODEL), []
    with pytest.raises(InputError, match="frame tiny: a frame must be 16x16"):
        for frame, result in queueing.run([*frames, Frame("tiny", noise(0, 4, 4), NO_EVENTS)]):
            assert np.array_equal(result.mask, NETWORK(frame.pixels).mask)
            names.append(frame.name)
    assert (names, queueing.device.log) == (["0", "1", "2"], "sscscc")


def test_a_run_starts_afresh_once_the_device_has_failed(monkeypatch):
    gated = segmenter(threshold=0)
    gated.push(noise(0))
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(gated.device, "segment", None)
        gated.push(noise(1), ([1], [1]))
    assert len(gated.push(noise(1), NONE).views) == 3


def test_a_shipped_model_is_taken_by_its_name():
    assert "road" in Segmenter(model="drive").model.classes


def one_pixel(result):
    result.mask[3, 7] ^= 1
    return result


@pytest.mark.parametrize(
    ("method", "fault", "message"),
    [
        ("segment", one_pixel, "1 of a region's pixels differ .* x = 7, y = 3"),
        ("segment", lambda r: replace(r, spikes=r.spikes | {"stem": 1}), "of 'stem'"),
        (
            "segment",
            lambda r: replace(r, synaptic_ops=r.synaptic_ops | {"scores": 1}),
            "of 'scores'",
        ),
        ("decide", lambda d: Decision(d.events + 1, d.segmented), "gate's decisions"),
        ("decide", lambda d: Decision(d.events, False), "gate's decisions"),
    ],
)
def test_verify_notices(method, fault, message):
    def faulty(model):
        device = GoldenDevice(model)
        right = getattr(device, method)
        setattr(device, method, lambda *arguments: [fault(each) for each in right(*arguments)])
        return device

    with pytest.raises(MismatchError, match=message):
        segmenter(faulty, verify=True).push(noise(0))
