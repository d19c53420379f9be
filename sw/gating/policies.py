"""The host's part in each gate: what it tells the device, and what it makes of the verdicts.

No policy looks at a mask, so a frame can be planned while the one before is still on the device.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from segsnn.golden.gate import NO_HINTS, TICKS, Box, Hints
from segsnn.sw.device.interface import Device
from segsnn.sw.frames import NO_EVENTS, UNRECORDED, Events, Pixels
from segsnn.sw.gating.activity import Activity
from segsnn.sw.gating.layout import Layout, Piece
from segsnn.sw.gating.motion import Follower, Motion
from segsnn.sw.gating.novelty import Novelty
from segsnn.sw.gating.options import Gating

OVERDUE = 1.4  # whole frames' budgets, after which a pass for something new takes the rest along
SAMPLES = (64, 48)
STILL_CHANGE = 8  # mean grey levels, above which silent events are not believed


class Region(NamedTuple):
    box: Box
    events: int  # the count that the gate compared; 0 with the gate off
    segmented: bool


class Plan(NamedTuple):
    regions: list[Region]
    pieces: list[Piece]
    motion: Motion | None  # since the frame before; None if still, cut, or of no use


class Planner(ABC):
    """Plans the frames of one run, all of one size."""

    def __init__(self, gating: Gating, layout: Layout, device: Device, follows: bool) -> None:
        """With `follows`, plans have the motion even if the gate does not need it."""
        self.layout, self._gating, self._device = layout, gating, device
        self._follows = follows or gating.needs_motion
        self._follower: Follower | None = None

    def first(self, pixels: Pixels) -> Plan:
        """Start afresh, with the whole frame."""
        self._follower = Follower(pixels) if self._follows else None
        return self._start()

    def _start(self) -> Plan:
        self._device.start_gate(self.layout.settings)
        return self._decide(NO_EVENTS, NO_HINTS, None)

    @abstractmethod
    def next(self, pixels: Pixels, events: Events) -> Plan: ...

    def _follow(self, pixels: Pixels) -> Motion | None:
        return self._follower(pixels) if self._follower else None

    def _decide(self, events: Events, hints: Hints, motion: Motion | None) -> Plan:
        decisions = self._device.decide(*events, hints)
        boxes = self.layout.boxes
        return self._plan([Region(b, *d) for b, d in zip(boxes, decisions, strict=True)], motion)

    def _plan(self, regions: list[Region], motion: Motion | None) -> Plan:
        due = [region.box for region in regions if region.segmented]
        return Plan(regions, self.layout.pieces(due), motion)


class Ungated(Planner):
    def _start(self) -> Plan:
        return self._everything(None)

    def next(self, pixels: Pixels, events: Events) -> Plan:
        return self._everything(self._follow(pixels))

    def _everything(self, motion: Motion | None) -> Plan:
        return self._plan([Region(box, 0, True) for box in self.layout.boxes], motion)


class Paper(Planner):
    def next(self, pixels: Pixels, events: Events) -> Plan:
        unknown = range(len(self.layout.boxes)) if events is UNRECORDED else ()
        return self._decide(events, Hints(flagged=unknown), self._follow(pixels))


class Periodic(Planner):
    def next(self, pixels: Pixels, events: Events) -> Plan:
        motion = self._follow(pixels)
        return self._decide(NO_EVENTS, NO_HINTS, motion) if motion else self.first(pixels)


class Adaptive(Planner):
    """Spends a budget where events fall, flags what is new, and lets still frames pass."""

    def __init__(self, gating: Gating, layout: Layout, device: Device, follows: bool) -> None:
        super().__init__(gating, layout, device, follows)
        self._activity = Activity(layout.settings)

    def first(self, pixels: Pixels) -> Plan:
        self._novelty = Novelty(self.layout.settings)
        self._counts = [0] * len(self.layout.boxes)
        return self._account(pixels, super().first(pixels))

    def next(self, pixels: Pixels, events: Events) -> Plan:
        if events is UNRECORDED:
            return self.first(pixels)
        self._age += 1
        counts, expired = self._activity(events), self._age == self._gating.refresh
        woken, self._counts = _woken(self._counts, counts), counts
        if not any(counts):
            if expired or _differ(self._samples, _samples(pixels)):
                return self.first(pixels)
            self._spent = max(self._spent - TICKS, 0)
            return Plan(list(self._reused), [], None)
        if (motion := self._follow(pixels)) is None:
            return self.first(pixels)
        new = sorted(index for index in {*woken, *self._novelty.regions(motion)} if counts[index])
        if new and self._age * (self._gating.budget or 1) >= OVERDUE:
            new = [index for index, count in enumerate(counts) if count]
        hints = Hints(counts, range(len(counts)) if expired else new, self._spent)
        return self._account(pixels, self._decide(NO_EVENTS, hints, motion))

    def _account(self, pixels: Pixels, plan: Plan) -> Plan:
        due = [index for index, region in enumerate(plan.regions) if region.segmented]
        self._novelty.note_segmented(due)
        self._samples = _samples(pixels)
        self._reused = [Region(box, 0 if done else n, False) for box, n, done in plan.regions]
        if len(due) == len(plan.regions):
            self._age = 0
        self._spent = self.layout.ticks(sum(piece.view.area for piece in plan.pieces))
        return plan


def _samples(pixels: Pixels) -> Pixels:
    """A few of the pixels, which show a gross change at almost no cost."""
    samples = cv2.resize(pixels, SAMPLES, interpolation=cv2.INTER_NEAREST)
    return np.asarray(samples, np.uint8)


def _differ(samples: Pixels, others: Pixels) -> bool:
    return cv2.norm(samples, others, cv2.NORM_L1) > STILL_CHANGE * samples.size


def _woken(earlier: Sequence[int], counts: Sequence[int]) -> list[int]:
    """Before a camera that stands, the regions in which something has just begun to move."""
    if 2 * np.count_nonzero(counts) > len(counts):
        return []
    return [index for index, count in enumerate(counts) if count and not earlier[index]]


PLANNERS: dict[str | None, type[Planner]] = {
    "off": Ungated,
    "paper": Paper,
    "periodic": Periodic,
    "adaptive": Adaptive,
}
