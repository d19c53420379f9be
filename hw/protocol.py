"""What a host and the accelerator say to each other: 32-bit words, little-endian on a link.

A command is a `Header` and `count` more words. A reply is a run of words, the final one
marked `last`. Commands run in order, and replies leave in the order of their commands.
"""

from dataclasses import astuple, fields

from amaranth import signed
from amaranth.lib import data, enum

from segsnn.hw.limits import MAX_CLASSES, MAX_HEIGHT, MAX_WIDTH, SCORE_BITS, Limits

VERSION = 4
VERSION_BITS = 16  # of the first word of an identity. The next one is `Limits.spike_input`.
COUNT_BITS = 31

ClassId = range(MAX_CLASSES)


class Opcode(enum.Enum, shape=4):
    IDENTIFY = 1  # replies with the `identity`
    LOAD = 2  # the words fill `target` from its start; no reply
    EVENTS = 3  # the words are `EventRecord`s; no reply
    DECIDE = (
        4  # ends a frame; the word is the work last spent; replies with a `Verdict` for each region
    )
    SEGMENT = 5  # the words are pixels; replies with the mask's runs, then the counters


class Target(enum.Enum, shape=4):
    """A table of `segsnn.hw.program`. Each entry is padded to whole words.

    Target 15 must stay unused: a file from `segsnn compile` describes itself in a LOAD of it.
    """

    WEIGHTS_00 = 0  # by cluster, then kernel row
    WEIGHTS_01 = 1
    WEIGHTS_02 = 2
    WEIGHTS_10 = 3
    WEIGHTS_11 = 4
    WEIGHTS_12 = 5
    STEM_WEIGHTS = 6
    STEM_NEURONS = 7
    TASKS = 8
    RULES = 9
    REGION = 10
    GATE_LAYOUT = 11  # also starts a run
    GATE_LIMITS = 12  # also clears the counts


def weight_target(cluster: int, kernel_row: int) -> Target:
    return Target[f"WEIGHTS_{cluster}{kernel_row}"]


def identity(limits: Limits) -> tuple[int, ...]:
    """VERSION, then the fields of `Limits` in order. Firmware counts on its being ten words."""
    *sizes, spike_input = astuple(limits)
    return VERSION | spike_input << VERSION_BITS, *sizes


def limits_in(words: list[int]) -> Limits:
    first, *sizes = words
    values = *sizes, first >> VERSION_BITS
    return Limits(**{f.name: value for f, value in zip(fields(Limits), values, strict=True)})


class Header(data.Struct):
    count: 24
    target: Target
    opcode: Opcode


class Reply(data.Struct):
    word: 32
    last: 1


class EventRecord(data.Struct):
    """`count` events at one pixel of the frame. A count of 0 flags the pixel's region as due."""

    x: 10
    y: 9
    count: 13


class Verdict(data.Struct):
    events: COUNT_BITS  # saturates
    segmented: 1


class Run(data.Struct):
    """Pixels of one class, in raster order. A run may pass from one row to the next."""

    class_id: ClassId
    length: range(MAX_WIDTH * MAX_HEIGHT + 1)


# On request a reply has each `Score` too, by row, column and class, mixed in among the runs. Then
# the runs have this bit set: they are fewer, and a link carries small words for less.
RUN_MARK_BIT = 31
Score = signed(SCORE_BITS)
