"""What a frame gives: its mask, and the work that it took."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from segsnn.golden.errors import InputError, Option, wrong_argument
from segsnn.golden.gate import Box
from segsnn.golden.model import Model
from segsnn.sw.confidence import Confidence
from segsnn.sw.frames import Frame, Pixels, size_of
from segsnn.sw.gating.policies import Region
from segsnn.sw.output.tint import OPACITY, tinted
from segsnn.sw.scoring.operations import count_operations, energy_mj


@dataclass(frozen=True, eq=False, repr=False)
class FrameResult:
    """Counters are sums over the segmented regions, by layer name."""

    mask: NDArray[np.uint8]  # [height, width] of class ids
    regions: list[Region]
    cycles: int | None  # None on the golden model
    synaptic_ops: dict[str, int]
    spikes: dict[str, int]
    views: list[Box]  # what the network saw, in one pass each
    model: Model
    confidence: Confidence | None = None  # that each pixel's class is right, if it was asked for

    @property
    def energy_mj(self) -> float:
        """An estimate from the counts of operations, by `ENERGY_METHOD`."""
        return energy_mj(count_operations(self.model, self.views, self.spikes))

    @property
    def summary(self) -> str:
        width, height = size_of(self.mask)
        segmented = sum(region.segmented for region in self.regions)
        cycles = "" if self.cycles is None else f", {self.cycles:,} cycles"
        return (
            f"{width}x{height}, {segmented} of {len(self.regions)} regions segmented, "
            f"{sum(self.spikes.values()):,} spikes{cycles}"
        )

    def overlay(self, frame: Frame | Pixels, opacity: float = OPACITY) -> Image.Image:
        """The frame that gave this result, with the mask over it in the classes' colours."""
        pixels = np.asarray(frame.pixels if isinstance(frame, Frame) else frame)
        if pixels.dtype != np.uint8 or pixels.shape != (*self.mask.shape, 3):
            raise InputError(
                f"{Option('frame')} must be this result's own, uint8 {[*self.mask.shape, 3]}, "
                f"not {pixels.dtype} {list(pixels.shape)}"
            )
        if not (isinstance(opacity, Real) and 0 <= float(opacity) <= 1):
            raise wrong_argument("opacity", "0 to 1", opacity)
        return Image.fromarray(tinted(pixels, self.mask, self.model.colours, opacity))

    def __repr__(self) -> str:
        return f"<FrameResult: {self.summary}>"

    def _repr_html_(self) -> str:
        from segsnn.sw.output.result_page import result_page  # which imports this module

        return result_page(self)
