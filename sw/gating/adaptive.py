"""The host's part in the adaptive gate. docs/gates.md has it as pseudocode."""

from collections.abc import Sequence

import numpy as np

from segsnn.golden.gate import TICKS, Hints
from segsnn.sw.device.interface import Device
from segsnn.sw.frames import NO_EVENTS, UNRECORDED, Events, Pixels
from segsnn.sw.gating.activity import EventFilter, Samples
from segsnn.sw.gating.layout import Layout
from segsnn.sw.gating.novelty import Novelty
from segsnn.sw.gating.options import Gating
from segsnn.sw.gating.policies import Plan, Planner, Region

OVERDUE = 1.4  # whole frames' budgets, after which a pass for something new takes the rest along


class Adaptive(Planner):
    """Spends a budget where events fall, flags what is new, and lets still frames pass."""

    def __init__(self, gating: Gating, layout: Layout, device: Device, follows: bool) -> None:
        super().__init__(gating, layout, device, follows)
        self._filter = EventFilter(layout.settings)
        self._age = 0  # frames since one was segmented whole
        self._spent = 0  # ticks of work that the device has not been told of

    def first(self, pixels: Pixels) -> Plan:
        self._samples = Samples(self._layout.settings, pixels)
        self._novelty = Novelty(self._layout.settings)
        self._counts = [0] * len(self._layout.boxes)
        return self._account(super().first(pixels))

    def next(self, pixels: Pixels, events: Events) -> Plan:
        self._age += 1
        if events is UNRECORDED:
            return self.first(pixels)
        changed = self._samples.changed(pixels)
        earlier, self._counts = self._counts, self._filter(events, changed)
        if not any(self._counts) and not any(changed):
            return self.first(pixels) if self._expired else self._still()
        if (motion := self._follow(pixels)) is None:
            return self.first(pixels)
        self._samples.keep()
        new = {*self._novelty.regions(motion), *_woken(earlier, self._counts)}
        hints = Hints(self._counts, self._flagged(new, changed), self._spent)
        return self._account(self._decide(NO_EVENTS, hints, motion))

    @property
    def _expired(self) -> bool:
        return self._age == self._gating.refresh

    def _still(self) -> Plan:
        self._spent = max(self._spent - TICKS, 0)
        return Plan(list(self._reused), [], None)

    def _flagged(self, new: set[int], changed: Sequence[bool]) -> Sequence[int]:
        """The regions that cannot wait for the budget."""
        regions = range(len(changed))
        if self._expired:
            return regions
        if new and self._age * (self._gating.budget or 1) >= OVERDUE:
            new = set(regions)
        # A region without events is due only if it has changed: the device would never hear of it.
        return [i for i in regions if (i in new if self._counts[i] else changed[i])]

    def _account(self, plan: Plan) -> Plan:
        """Note what the next frame needs to know of a plan that the device has made."""
        due = [index for index, region in enumerate(plan.regions) if region.segmented]
        self._novelty.note_segmented(due)
        self._reused = [Region(box, 0 if done else n, False) for box, n, done in plan.regions]
        if len(due) == len(plan.regions):
            self._age = 0
        self._spent = self._layout.ticks(sum(piece.view.area for piece in plan.pieces))
        return plan


def _woken(earlier: Sequence[int], counts: Sequence[int]) -> list[int]:
    """Before a camera that stands, the regions in which something has just begun to move."""
    if 2 * np.count_nonzero(counts) > len(counts):
        return []
    return [index for index, count in enumerate(counts) if count and not earlier[index]]
