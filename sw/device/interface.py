"""What the pipeline asks of a device, be it the gateware or the golden model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, cast, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.colour import Compact, Ycbcr
from segsnn.golden.gate import NO_HINTS, Decision, GateSettings, Hints

Image = NDArray[np.uint8] | Ycbcr | Compact  # RGB [height, width, 3], or a classifier's `Spikes`


@dataclass(frozen=True, eq=False)
class RegionResult:
    """One region's class ids, and its counters by layer name.

    `scores` are the last layer's, [classes, rows, columns], if they were asked for.
    """

    mask: NDArray[np.uint8]
    synaptic_ops: Mapping[str, int]
    spikes: Mapping[str, int]
    cycles: int | None
    scores: NDArray[np.int32] | None = None


class Device(Protocol):
    """Runs one model, and holds the gate's counts from frame to frame."""

    @property
    def clock_hz(self) -> int | None: ...

    def widest_region(self) -> int:
        """The most pixels across that a region may have with this model."""

    def start_gate(self, settings: GateSettings) -> None:
        """Begin a run: every count is zero, and the next frame is its first."""

    def decide(
        self, x: NDArray[np.integer], y: NDArray[np.integer], hints: Hints = NO_HINTS
    ) -> list[Decision]:
        """Count a frame's events, all inside the frame, and decide each region."""

    def segment(self, regions: Sequence[Image], *, scores: bool = False) -> list[RegionResult]: ...


Pending = Callable[[], list[RegionResult]]  # waits for the results of regions that were submitted


@runtime_checkable
class Queueing(Protocol):
    """A device that works while its caller goes on."""

    def submit(self, regions: Sequence[Image], *, scores: bool = False) -> Pending: ...


def submit(device: Device, regions: Sequence[Image], *, scores: bool = False) -> Pending:
    """`device.segment` in two halves, so that the next regions can follow before these are back.

    The caller may change the regions' arrays as soon as this returns, use the device in any way
    meanwhile, and collect in any order or never. A device that cannot queue segments at once.
    """
    asked = {"scores": True} if scores else {}  # a user's own device need not know the option
    if hasattr(device, "submit"):  # far quicker than `isinstance` of a protocol
        return cast(Queueing, device).submit(regions, **asked)
    results = device.segment(regions, **asked)
    return lambda: results
