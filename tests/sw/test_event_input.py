"""What the network reads of events, through `Segmenter`."""

import numpy as np
import pytest

from segsnn.sw.api import (
    UNRECORDED,
    EventSimulator,
    Frame,
    Gating,
    InputError,
    Segmenter,
    event_gating,
    spike_raster,
)
from segsnn.sw.event_input import count_events
from segsnn.sw.frames import Events
from segsnn.sw.scaling import scale_events
from tests.sw.event_scenes import SENSOR, burst, counts_of, mask_of, model_of
from tests.sw.helpers import noise

FRAME = noise(0, *SENSOR)
NONE = ([], [], [])


def test_counts_keep_on_from_off_and_stop_at_255():
    x, y = np.array([[3, 1]] * 300 + [[0, 2]] * 2, np.uint8).T
    counts = count_events(Events(x, y, np.arange(302) > 0), (200, 3))
    assert (counts[1, 3].tolist(), counts[2, 0].tolist(), counts.sum()) == ([255, 1], [2, 0], 258)


@pytest.mark.parametrize(
    ("sensor", "size", "each"),
    [
        ((128, 72), (64, 36), 4),
        ((64, 48), (59, 44), 1),
        ((90, 60), (40, 25), 4),
        ((9, 7), (20, 16), 1),
    ],
)
def test_even_events_stay_even_at_any_size(sensor, size, each):
    y, x = np.indices(sensor[::-1]).reshape(2, -1)
    counts = count_events(scale_events(Events(x, y, x >= 0), sensor, size), size)
    assert counts.shape == (*size[::-1], 2) and (counts == (each, 0)).all()


def test_halving_keeps_each_event_in_its_place():
    _, x, y, p = burst()
    halved = scale_events(Events(x, y, p > 0), SENSOR, (48, 24))
    assert np.array_equal(count_events(halved, (48, 24)), counts_of(x // 2, y // 2, p, (48, 24)))


def test_the_simulator_calls_brighter_on():
    simulate, pixels = EventSimulator(), np.full((2, 2, 3), 92, np.uint8)
    simulate(pixels)
    pixels[0, 0], pixels[1, 1] = 200, 40
    events = simulate(pixels)
    assert (events.x.tolist(), events.on.tolist()) == ([0] * 3 + [1] * 3, [True] * 3 + [False] * 3)


@pytest.mark.parametrize("stored", [lambda p: p, lambda p: 2.0 * p - 1, lambda p: list(p > 0)])
def test_each_kind_of_model_reads_its_channels(stored):
    _, x, y, p = burst()
    outside = np.append(x, -1), np.append(y, 0), stored(np.append(p, 1))
    for model, frames in ((model_of("events"), ()), (model_of("both"), (FRAME,))):
        mask = Segmenter(model=model).push(FRAME, outside).mask
        assert np.array_equal(mask, mask_of(model, counts_of(x, y, p), *frames))
        assert not np.array_equal(mask, mask_of(model, counts_of(x, y, 1 - p), *frames))


@pytest.mark.parametrize(
    ("events", "cause"),
    [
        (None, "this model reads events"),
        (([1], [1]), "needs the events' polarities"),
        (([1], [1], [255]), "polarities must be 1 and 0, 1 and -1, or true and false"),
        (([1], [1], [1, 0]), "x, y and p of one length"),
        (([0], [1], [1], [1]), "not 4 arrays"),
    ],
)
def test_events_that_the_model_cannot_read(events, cause):
    with pytest.raises(InputError, match=cause):
        Segmenter(model=model_of()).push(FRAME, events)


@pytest.mark.parametrize("kind", ["events", "both"])
@pytest.mark.parametrize("form", ["ycbcr420", "compact"])
def test_lossy_forms_are_refused(kind, form):
    with pytest.raises(InputError, match=f"pixels='{form}' is lossy"):
        Segmenter(model=model_of(kind), pixels=form)


@pytest.mark.parametrize("gating", [Gating(threshold=9), Gating(budget=0.01), event_gating()])
def test_a_mask_of_nothing_is_not_kept_once_events_come(gating):
    segmenter, (_, *events) = Segmenter(model=model_of(), gating=gating), burst()
    for nothing in (NONE, UNRECORDED):
        segmenter.push(FRAME, nothing)
        segmenter.push(FRAME, NONE)
        mask = segmenter.push(FRAME, events).mask
        assert np.array_equal(mask, mask_of(model_of(), counts_of(*events)))


def test_a_raster_follows_the_spikes_that_the_events_cause():
    model, events = model_of(), tuple(burst()[1:])
    raster = spike_raster(model, Frame("", FRAME, events), neurons=10**6)
    spikes = Segmenter(model=model).push(FRAME, events).spikes
    assert raster.spikes["middle"].sum() == spikes["middle"] > 0
    with pytest.raises(InputError, match="this model reads events"):
        spike_raster(model, FRAME)


def test_the_mask_outlasts_a_long_halt_whatever_the_frames_show():
    segmenter = Segmenter(model=model_of(), gating=event_gating())
    moving = segmenter.push(FRAME, burst()[1:]).mask
    for seed in range(40):
        result = segmenter.push(noise(seed, *SENSOR), burst(seed, count=30)[1:])
        assert not result.views and np.array_equal(result.mask, moving)
