"""What the pipeline asks of a device, be it the gateware or the golden model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.colour import Ycbcr
from segsnn.golden.gate import Decision, GateSettings

Image = NDArray[np.uint8] | Ycbcr  # RGB is [height, width, 3]


@dataclass(frozen=True, eq=False)
class RegionResult:
    """One region's class ids, and its counters by layer name."""

    mask: NDArray[np.uint8]
    synaptic_ops: Mapping[str, int]
    spikes: Mapping[str, int]
    cycles: int | None


class Device(Protocol):
    """Runs one model, and holds the gate's counts from frame to frame."""

    @property
    def clock_hz(self) -> int | None: ...

    def widest_region(self) -> int:
        """The most pixels across that a region may have with this model."""

    def start_gate(self, settings: GateSettings) -> None:
        """Begin a run: every count is zero, and the next frame is its first."""

    def decide(
        self, x: NDArray[np.integer], y: NDArray[np.integer], spent: int = 0
    ) -> list[Decision]:
        """Count a frame's events, all inside the frame, and decide each region.

        `spent` is the work that the last decisions took, for an adaptive gate to account for.
        """

    def segment(self, regions: Sequence[Image]) -> list[RegionResult]: ...
