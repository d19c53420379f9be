"""The user's choice of which parts of each frame to segment."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

from segsnn.golden.errors import InputError
from segsnn.hw.limits import MAX_REFRESH, MAX_REGIONS

Policy = Literal["off", "paper"]
POLICIES = get_args(Policy)
PAPER_REGIONS = (1, 3)


@dataclass(frozen=True, kw_only=True)
class Gating:
    """Under `paper`, a region is segmented once it has had more than `threshold` events a pixel,
    and in every `refresh`-th frame. Under `off`, always.
    """

    policy: Policy = "paper"
    regions: tuple[int, int] | None = None  # rows and columns
    overlap: int = 20  # pixels that the network sees beyond each inner side of a region
    threshold: float = 5.25
    refresh: int = 5

    def __post_init__(self) -> None:
        rows, columns = self.grid
        for name, valid, rule in (
            ("policy", self.policy in POLICIES, f"one of {', '.join(POLICIES)}"),
            ("regions", rows > 0 and 0 < rows * columns <= MAX_REGIONS, f"1 to {MAX_REGIONS}"),
            ("overlap", self.overlap >= 0, "0 or more"),
            ("threshold", 0 <= self.threshold < math.inf, "a number, 0 or more"),
            ("refresh", 1 <= self.refresh <= MAX_REFRESH, f"1 to {MAX_REFRESH}"),
        ):
            if not valid:
                value = f"{rows}x{columns}" if name == "regions" else getattr(self, name)
                raise InputError(f"--{name} must be {rule}, not {value}")

    @property
    def grid(self) -> tuple[int, int]:
        return self.regions or ((1, 1) if self.policy == "off" else PAPER_REGIONS)


GATE_OFF = Gating(policy="off")
