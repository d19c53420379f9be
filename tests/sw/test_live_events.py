"""Windows of events, cut live."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from segsnn.sw.api import EventSegmenter, Gating, InputError
from segsnn.sw.readers.packets import Packet
from segsnn.sw.windows import MOST_SILENT_WINDOWS, WindowCutter, WindowLength
from tests.sw.event_scenes import SENSOR, burst, counts_of, mask_of, model_of


def live(**options):
    return EventSegmenter(**{"sensor_size": SENSOR, "model": model_of()} | options)


@pytest.mark.parametrize(
    ("window", "length"),
    [
        ("20ms", (20_000, 0)),
        (" .5 S", (500_000, 0)),
        ("7us", (7, 0)),
        ("300", (0, 300)),
        (9, (0, 9)),
    ],
)
def test_a_window_is_a_time_or_a_number(window, length):
    assert WindowLength.parse(window) == length


@pytest.mark.parametrize(
    "window", ["0", "0ms", "-5ms", "0.05", 0.05, "1ns", "5min", "", 10**9, True]
)
def test_other_windows_are_refused(window):
    with pytest.raises(InputError, match="window must be a time"):
        WindowLength.parse(window)


@given(
    st.lists(st.integers(0, 60), min_size=1, max_size=40),
    st.lists(st.integers(0, 40), max_size=6),
    st.sampled_from(["1", "4", "5us", "32us"]),
)
def test_packets_of_any_size_give_the_same_windows(steps, cuts, window):
    t, length = 1000 + np.cumsum(steps), WindowLength.parse(window)
    cutter, places = WindowCutter(length), np.arange(len(t))
    packets = (Packet(t[part], part, part, None) for part in np.split(places, sorted(cuts)))
    windows = [*(each for packet in packets for each in cutter.add(packet)), *cutter.flush()]
    wanted = places // length.events if length.events else (t - t[0]) // length.microseconds
    assert [each.number for each in windows] == list(range(wanted[-1] + 1))
    for number, (start, end), parts in windows:
        assert [place for part in parts for place in part.x] == places[wanted == number].tolist()
        assert all(start <= part.t[0] and part.t[-1] < end for part in parts)


def test_masks_come_as_windows_end_and_buffers_may_be_reused():
    bursts = [burst(index, 50_000 * index) for index in range(3)]
    segmenter, buffer, results = live(gating=Gating(policy="off")), np.zeros((4, 1000), int), []
    for packet in np.hsplit(np.hstack(bursts), 9):
        buffer[:] = packet
        results.append(segmenter.push(*buffer))
    assert list(map(len, results)) == [0, 0, 0, 1, 0, 0, 1, 0, 0]
    assert segmenter.push([], [], [], []) == segmenter.advance(149_999) == []
    results = [*results[3], *results[6], *segmenter.advance(150_000), *segmenter.flush()]
    for (frame, result), (t, *events) in zip(results, bursts, strict=True):
        assert frame.events.span == (t[0], t[0] + 50_000)
        assert np.array_equal(result.mask, mask_of(model_of(), counts_of(*events)))


def test_a_silence_of_a_year_keeps_the_mask_and_costs_a_few_windows():
    segmenter, year = live(), 365 * 86_400 * 10**6
    results = [*segmenter.push(*np.hstack([burst(), burst(1, year)])), *segmenter.flush()]
    names = [int(frame.name) for frame, _ in results]
    assert names == [*range(1 + MOST_SILENT_WINDOWS), year // 50_000]
    first, *silent, last = (result for _, result in results)
    assert all(not each.views and np.array_equal(each.mask, first.mask) for each in silent)
    assert last.views


def test_times_in_another_unit_and_a_clock_that_starts_anew():
    segmenter, (t, *events) = live(time_unit="s", window="25ms"), burst(start=10**6)
    assert len(segmenter.push(t / 1e6, *events)) == 1
    with pytest.raises(InputError, match="out of order"):
        segmenter.push([0.0], [1], [1], [1])
    segmenter.restart()
    segmenter.push([0.0], [1], [1], [1])
    assert [frame.events.span for frame, _ in segmenter.flush()] == [(0, 1)]


@pytest.mark.parametrize(
    ("packet", "cause"),
    [
        (([0.5], [1], [1], [1]), "give time_unit"),
        (([0, 1], [1], [1], [1]), "a time each"),
        (([0], [96], [1], [1]), "outside the sensor"),
        (([0], [1], [1], [2]), "polarities must be"),
        (([0], [1], [1], None), "x, y and p of one length"),
    ],
)
def test_a_bad_packet_is_refused_and_costs_no_event(packet, cause):
    segmenter = live()
    segmenter.push(*burst(duration=10))
    with pytest.raises(InputError, match=cause):
        segmenter.push(*packet)
    assert [len(frame.events.x) for frame, _ in segmenter.flush()] == [3000]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sensor_size": (8, 8)}, "sensor_size must be"),
        ({"sensor_size": 640}, "sensor_size must be"),
        ({"model": model_of("both")}, "this model reads frames"),
    ],
)
def test_bad_arguments(options, cause):
    with pytest.raises(InputError, match=cause):
        live(**options)
