"""What a host and the accelerator say to each other: 32-bit words, little-endian on a link.

A command is a `Header` and `count` more words. A reply is a run of words, the final one
marked `last`. Commands run in order, and replies leave in the order of their commands.
"""

from amaranth.lib import data, enum

VERSION = 1


class Opcode(enum.Enum, shape=4):
    IDENTIFY = 1  # replies with VERSION, then the fields of `Limits` in order
    LOAD = 2  # the words fill `target` from its start; no reply
    EVENTS = 3  # the words are `EventRecord`s; no reply
    DECIDE = 4  # ends a frame; replies with a `Verdict` for each region
    SEGMENT = 5  # the words are pixels; replies with the mask's runs, then the counters


class Target(enum.Enum, shape=4):
    WEIGHTS_0 = 0
    WEIGHTS_1 = 1
    STEM_WEIGHTS = 2
    STEM_NEURONS = 3
    TASKS = 4
    RULES = 5
    REGION = 6
    GATE_LAYOUT = 7
    GATE_LIMITS = 8


class Header(data.Struct):
    count: 24
    target: Target
    opcode: Opcode


class Reply(data.Struct):
    word: 32
    last: 1
