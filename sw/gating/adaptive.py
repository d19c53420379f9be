"""The host's part in the adaptive gate. docs/gates.md has it as pseudocode."""

from collections.abc import Sequence

import cv2
import numpy as np

from segsnn.golden.gate import TICKS, Hints
from segsnn.sw.device.interface import Device
from segsnn.sw.frames import NO_EVENTS, UNRECORDED, Events, Pixels
from segsnn.sw.gating.activity import Activity
from segsnn.sw.gating.layout import Layout
from segsnn.sw.gating.novelty import Novelty
from segsnn.sw.gating.options import Gating
from segsnn.sw.gating.policies import Plan, Planner, Region

OVERDUE = 1.4  # whole frames' budgets, after which a pass for something new takes the rest along
SAMPLES = (64, 48)  # across and down
STILL_CHANGE = 8  # mean grey levels, above which silent events are not believed


class Adaptive(Planner):
    """Spends a budget where events fall, flags what is new, and lets still frames pass."""

    def __init__(self, gating: Gating, layout: Layout, device: Device, follows: bool) -> None:
        super().__init__(gating, layout, device, follows)
        self._activity = Activity(layout.settings)
        self._age = 0  # frames since one was segmented whole
        self._spent = 0  # ticks of work that the device has not been told of

    def first(self, pixels: Pixels) -> Plan:
        self._novelty = Novelty(self._layout.settings)
        self._counts = [0] * len(self._layout.boxes)
        return self._account(pixels, super().first(pixels))

    def next(self, pixels: Pixels, events: Events) -> Plan:
        if events is UNRECORDED:
            return self.first(pixels)
        self._age += 1
        expired = self._age == self._gating.refresh
        counts = self._activity(events)
        woken, self._counts = _woken(self._counts, counts), counts
        if not any(counts):
            if expired or _differ(self._samples, _samples(pixels)):
                return self.first(pixels)
            self._spent = max(self._spent - TICKS, 0)
            return Plan(list(self._reused), [], None)
        if (motion := self._follow(pixels)) is None:
            return self.first(pixels)
        # Where no event fell, nothing is new, however near it lies to something that is.
        new = sorted(index for index in {*woken, *self._novelty.regions(motion)} if counts[index])
        if new and self._age * (self._gating.budget or 1) >= OVERDUE:
            new = [index for index, count in enumerate(counts) if count]
        hints = Hints(counts, range(len(counts)) if expired else new, self._spent)
        return self._account(pixels, self._decide(NO_EVENTS, hints, motion))

    def _account(self, pixels: Pixels, plan: Plan) -> Plan:
        """Note what the next frame needs to know of a plan that the device has made."""
        due = [index for index, region in enumerate(plan.regions) if region.segmented]
        self._novelty.note_segmented(due)
        self._samples = _samples(pixels)
        self._reused = [Region(box, 0 if done else n, False) for box, n, done in plan.regions]
        if len(due) == len(plan.regions):
            self._age = 0
        self._spent = self._layout.ticks(sum(piece.view.area for piece in plan.pieces))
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
