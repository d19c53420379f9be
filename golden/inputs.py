"""What a model reads, and how events become the three channels of its first layer."""

from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np
from numpy.typing import NDArray

from segsnn.golden.errors import InputError

Counts = NDArray[np.uint8]  # [height, width, 2]: each pixel's ON and OFF events, up to 255
MAX_NEIGHBOURHOOD = 15  # its sum of counts must fit 16 bits


@dataclass(frozen=True)
class FrameInput:
    """Red, green and blue."""

    kind: ClassVar[str] = "frames"


@dataclass(frozen=True)
class EventInput:
    """ON events, OFF events, and all events in a square of side `neighbourhood`."""

    kind: ClassVar[str] = "events"
    neighbourhood: int = 5

    def __post_init__(self) -> None:
        if self.neighbourhood not in range(1, MAX_NEIGHBOURHOOD + 1, 2):
            raise InputError(
                f"neighbourhood is {self.neighbourhood}, not odd and 1 to {MAX_NEIGHBOURHOOD}"
            )

    def channels(self, counts: Counts) -> NDArray[np.uint8]:
        both, side = cv2.add(counts[..., 0], counts[..., 1]), self.neighbourhood
        around = cv2.boxFilter(both, cv2.CV_16U, (side, side), normalize=False)
        return np.asarray(cv2.merge([_levels(counts), _levels(around)]), np.uint8)


@dataclass(frozen=True)
class FrameAndEventInput:
    """ON events, OFF events, and the frame in grey."""

    kind: ClassVar[str] = "both"

    def channels(self, counts: Counts, pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        return np.asarray(cv2.merge([_levels(counts), grey]), np.uint8)


ModelInput = FrameInput | EventInput | FrameAndEventInput
INPUTS: dict[str, type[ModelInput]] = {
    each.kind: each for each in (FrameInput, EventInput, FrameAndEventInput)
}


def _levels(counts: NDArray) -> NDArray[np.uint8]:
    """`255 n / (n + typical)`, where `typical` is the mean of the counts that are not zero.

    A faster camera or a lower contrast threshold then gives much the same picture.
    """
    typical = max(int(counts.sum(dtype=np.int64)) / max(np.count_nonzero(counts), 1), 1)
    possible = np.arange(int(counts.max()) + 1)
    return (255 * possible / (possible + typical)).round().astype(np.uint8).take(counts)
