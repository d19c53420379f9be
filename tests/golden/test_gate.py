import numpy as np

from segsnn.golden.gate import Box, Gate, GateSettings, Hints


def settings(**changes):
    values = {"width": 20, "height": 16, "rows": 1, "columns": 3, "threshold": 0.5, "refresh": 5}
    return GateSettings(**values | changes)


def decide(gate, *columns):
    x = np.array(columns, np.uint16)
    return [tuple(decision) for decision in gate.decide(x, np.zeros_like(x))]


def test_boxes_are_listed_row_by_row_with_floored_edges():
    assert settings(width=640, height=440).boxes == [
        Box(0, 0, 213, 440),
        Box(213, 0, 426, 440),
        Box(426, 0, 640, 440),
    ]
    assert settings(rows=2, columns=2).boxes[1:3] == [Box(10, 0, 20, 8), Box(0, 8, 10, 16)]


def test_an_event_counts_in_the_box_that_holds_it():
    gate = Gate(settings(width=640, height=440, rows=2))
    x, y = np.array([[212, 213, 425, 426, 639, 0], [219, 219, 220, 220, 439, 0]], np.uint16)
    assert [decision.events for decision in gate.decide(x, y)] == [2, 1, 0, 0, 1, 2]


def test_the_count_runs_from_the_keyframe_and_must_exceed_the_threshold():
    gate = Gate(settings())  # the first box has 96 pixels
    assert decide(gate) == [(0, True)] * 3
    assert decide(gate, *[0] * 48, 19) == [(48, False), (0, False), (1, False)]
    assert decide(gate, 0) == [(49, True), (0, False), (1, False)]
    assert decide(gate) == [(0, False), (0, False), (1, False)]


def test_events_wait_until_the_work_is_paid_for_and_flags_do_not():
    gate, none = Gate(settings(threshold=0, refresh=99, most_backlog=200)), np.empty(0, int)
    hints = [Hints(), Hints([5, 0, 0], spent=999), Hints(flagged=[2]), Hints([1, 0, 0]), Hints()]
    due = [[int(d.segmented) for d in gate.decide(none, none, each)] for each in hints]
    assert due == [[1, 1, 1], [0, 0, 0], [0, 0, 1], [0, 0, 0], [1, 0, 0]]


def test_refresh_follows_the_run_not_the_keyframe():
    gate = Gate(settings(columns=1, threshold=0, refresh=3))
    frames = [(), (), (1,), (), (), (), ()]
    assert [decide(gate, *events)[0][1] for events in frames] == [1, 0, 1, 1, 0, 0, 1]
