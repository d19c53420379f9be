"""Where and when a file's events fall on the frames. Evidence against a guess is a refusal."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from segsnn.golden.errors import InputError, Option
from segsnn.sw.frames import Size
from segsnn.sw.readers.packets import EventFile

COMMON_SENSORS = (
    (128, 128),
    (240, 180),
    (304, 240),
    (320, 320),
    (346, 260),
    (640, 480),
    (1280, 720),
)
ENOUGH_EVENTS = 100  # for their absence from a part of the frame to mean something
LONG_RECORDING = 1_000_000  # microseconds
FILLED = 0.9  # of a side of the frame
SHAPE_SLACK = 0.01
USUAL_INTERVALS = (1000, 2_000_000)  # microseconds between frames
WRONG_BY = (1e-9, 1e-6, 1e-3, 1e3, 1e6, 1e9)  # what another unit does to a time
BETTER_FIT = 10  # how many times better another unit must fit to be believed


def place_on_frame(file: EventFile, given: Size | None, frame: Size) -> Size:
    """The sensor's size. Frames of another shape may be cropped or stretched, so are refused."""
    known, reach = given or file.size, file.survey.reach
    width, height = known or frame
    outside = reach[0] > width or reach[1] > height
    if outside or (not known and _seems_smaller(file, frame)):
        raise InputError(
            f"{file.path}: events reach x = {reach[0] - 1} and y = {reach[1] - 1}, "
            f"{'outside' if outside else 'which leaves much untouched of'} a {width}x{height} "
            f"{'sensor' if known else 'frame'}: give the sensor's size with {Option('sensor_size')}"
        )
    if abs(height * frame[0] / width - frame[1]) >= max(1, SHAPE_SLACK * frame[1]):
        raise InputError(
            f"{file.path} is from a {width}x{height} sensor, and cannot be laid over "
            f"{frame[0]}x{frame[1]} frames: their shapes differ"
        )
    return width, height


def _seems_smaller(file: EventFile, frame: Size) -> bool:
    """Whether the events keep to the top left, as those of a sensor smaller than the frame do."""
    (first, last), events, reach, _ = file.survey
    if events < ENOUGH_EVENTS or reach == frame:
        return False
    least, most = sorted(np.divide(reach, frame))
    same_shape = least > FILLED * most
    sensors_width = any(reach[0] == width for width, _ in COMMON_SENSORS)
    long = last - first >= LONG_RECORDING
    return reach in COMMON_SENSORS or bool(most < FILLED and (same_shape or sensors_width or long))


def place_in_time(
    file: EventFile, times: Sequence[int], source: Path, *, own_start: bool, doubt_unit: bool
) -> list[int]:
    """The frames' times, which `source` gave, on the events' clock.

    Frames with no `own_start`, as a video's, start with the events. `doubt_unit` says that nobody
    stated the unit of their times.
    """
    first, last = file.survey.span
    placed = list(times) if own_start else [time - times[0] + first for time in times]
    if len(times) < 2:
        return placed
    spans = (
        f"{file.path} covers {_span(first, last)} and {source} covers "
        f"{_span(placed[0], placed[-1])}"
    )
    doubts = []
    if file.presumed_unit:
        doubts.append(f"the events', taken to be {file.presumed_unit}, with {Option('time_unit')}")
    if doubt_unit and not USUAL_INTERVALS[0] <= np.median(np.diff(times)) <= USUAL_INTERVALS[1]:
        doubts.append(f"the frames' with {Option('frame_time_unit')}")
    events = (first, last) if own_start else (0, last - first)
    fits = [_overlap([k * t for t in events], (times[0], times[-1])) for k in (1, *WRONG_BY)]
    if doubts and max(fits) > BETTER_FIT * fits[0]:
        raise InputError(f"{spans}, so a unit of time seems wrong: give {' or '.join(doubts)}")
    if last < placed[0] or first >= placed[-1]:
        raise InputError(f"{spans}: events and frames do not overlap in time")
    return placed


def _overlap(one: Sequence[float], other: Sequence[float]) -> float:
    """The share of two spans that is common to them."""
    starts, ends = zip(one, other, strict=True)
    return max(0, min(ends) - max(starts)) / (max(ends) - min(starts))


def _span(first: int, last: int) -> str:
    return f"{(last - first) / 1e6:.6g} s ({first} to {last} us)"
