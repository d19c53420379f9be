from dataclasses import replace

import numpy as np
import pytest

from segsnn.golden.gate import Decision
from segsnn.golden.integer import IntegerNetwork
from segsnn.sw.api import Gating, InputError, MismatchError, Segmenter, open_recordings
from segsnn.sw.device.reference import GoldenDevice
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
    with pytest.raises(InputError, match="this recording has none"):
        next(gated.run(open_recordings(write_images(tmp_path, ["a.png"]))[0]))


@pytest.mark.parametrize(
    ("pixels", "gating", "cause"),
    [
        (noise(0, 15, 16), {}, "16x16 to 640x440, not 15x16"),
        (noise(0, 640, 441), {}, "not 640x441"),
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
