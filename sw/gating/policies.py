"""The host's part in each gate: what it tells the device, and what it makes of the verdicts.

No policy looks at a mask, so a frame can be planned while the one before is still on the device.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

from segsnn.golden.gate import NO_HINTS, Box, Hints
from segsnn.sw.device.interface import Device
from segsnn.sw.frames import NO_EVENTS, UNRECORDED, Events, Pixels
from segsnn.sw.gating.layout import Layout, Piece
from segsnn.sw.gating.motion import Follower, Motion
from segsnn.sw.gating.options import Gating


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
        self._layout, self._gating, self._device = layout, gating, device
        self._follows = follows or gating.needs_motion
        self._follower: Follower | None = None

    def first(self, pixels: Pixels) -> Plan:
        """Start afresh, with the whole frame."""
        self._follower = Follower(pixels) if self._follows else None
        return self._start()

    def _start(self) -> Plan:
        self._device.start_gate(self._layout.settings)
        return self._decide(NO_EVENTS, NO_HINTS, None)

    @abstractmethod
    def next(self, pixels: Pixels, events: Events) -> Plan:
        """A later frame, with the events since the one before."""

    def _follow(self, pixels: Pixels) -> Motion | None:
        return self._follower(pixels) if self._follower else None

    def _decide(self, events: Events, hints: Hints, motion: Motion | None) -> Plan:
        decisions = self._device.decide(*events, hints)
        boxes = self._layout.boxes
        return self._plan([Region(b, *d) for b, d in zip(boxes, decisions, strict=True)], motion)

    def _plan(self, regions: list[Region], motion: Motion | None) -> Plan:
        due = [region.box for region in regions if region.segmented]
        return Plan(regions, self._layout.pieces(due), motion)


class Ungated(Planner):
    def _start(self) -> Plan:
        return self._everything(None)

    def next(self, pixels: Pixels, events: Events) -> Plan:
        return self._everything(self._follow(pixels))

    def _everything(self, motion: Motion | None) -> Plan:
        return self._plan([Region(box, 0, True) for box in self._layout.boxes], motion)


class Paper(Planner):
    def next(self, pixels: Pixels, events: Events) -> Plan:
        unknown = range(len(self._layout.boxes)) if events is UNRECORDED else ()
        return self._decide(events, Hints(flagged=unknown), self._follow(pixels))


class Periodic(Planner):
    def next(self, pixels: Pixels, events: Events) -> Plan:
        motion = self._follow(pixels)
        return self._decide(NO_EVENTS, NO_HINTS, motion) if motion else self.first(pixels)
