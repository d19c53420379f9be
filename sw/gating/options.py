"""The user's choice of which parts of each frame to segment."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal, get_args

from segsnn.golden.errors import InputError, Option
from segsnn.hw.limits import MAX_REFRESH, MAX_REGIONS

Policy = Literal["off", "paper", "adaptive", "periodic"]
Reuse = Literal["copy", "move"]
POLICIES, REUSES = get_args(Policy), get_args(Reuse)
PAPER_THRESHOLD, PAPER_REFRESH = 5.25, 5
BUDGET, MIN_BUDGET = 0.22, 0.01
ADAPTIVE_REFRESH = 30
MOST_COLUMNS, COLUMN_WIDTH = 8, 32  # of the adaptive gate's own grid


@dataclass(frozen=True, kw_only=True)
class Gating:
    """What is left as None takes the policy's default.

    `adaptive` holds `budget`, a share of the work of segmenting everything. `paper` segments a
    region that has had more than `threshold` events a pixel. Both of them, and `periodic`,
    segment a whole frame at least every `refresh` frames. `off` segments everything.
    """

    policy: Policy | None = None  # `paper` if a threshold is given, else `adaptive`
    regions: tuple[int, int] | None = None  # rows and columns
    overlap: int = 20  # pixels that the network sees beyond each inner side of a region
    threshold: float | None = None
    refresh: int | None = None
    budget: float | None = None
    reuse: Reuse | None = None

    def __post_init__(self) -> None:
        self._default(policy="adaptive" if self.threshold is None else "paper")
        self._check_ranges()
        for name, owner in (("threshold", "paper"), ("budget", "adaptive")):
            if getattr(self, name) is not None and self.policy not in (owner, "off"):
                raise InputError(
                    f"{Option(name)} belongs to {_policy(owner)}, not {_policy(self.policy)}"
                )
        if self.policy == "adaptive":
            self._default(budget=min(max(BUDGET, 1.5 / (self.refresh or math.inf)), 1))
            self._default(refresh=max(ADAPTIVE_REFRESH, math.ceil(3 / (self.budget or 1))))
            if (self.budget or 1) * (self.refresh or 1) < 1:
                raise InputError(
                    f"{Option('refresh', self.refresh)} alone takes more than "
                    f"{Option('budget', self.budget)}"
                )
        if self.policy == "paper":
            self._default(threshold=PAPER_THRESHOLD, reuse="copy")
        if self.policy != "off":
            self._default(refresh=PAPER_REFRESH, reuse="move")

    @property
    def needs_events(self) -> bool:
        return self.policy in ("paper", "adaptive")

    @property
    def follows_scenes(self) -> bool:
        """Whether the run starts again after a cut, and due neighbours are segmented as one."""
        return self.policy in ("adaptive", "periodic")

    @property
    def needs_motion(self) -> bool:
        return self.policy != "off" and (self.follows_scenes or self.reuse == "move")

    def grid(self, width: int) -> tuple[int, int]:
        """Rows and columns, for a frame of this width."""
        if self.policy == "adaptive":
            return self.regions or (1, min(max(width // COLUMN_WIDTH, 1), MOST_COLUMNS))
        return self.regions or ((1, 3) if self.policy == "paper" else (1, 1))

    def _default(self, **values: Any) -> None:
        for name, value in values.items():
            if getattr(self, name) is None:
                object.__setattr__(self, name, value)

    def _check_ranges(self) -> None:
        for name, valid, rule in (
            ("policy", POLICIES.__contains__, f"one of {', '.join(POLICIES)}"),
            ("reuse", REUSES.__contains__, f"one of {', '.join(REUSES)}"),
            ("regions", _is_whole_pair, "rows and columns, as two whole numbers"),
            ("overlap", _is_whole, "a whole number"),
            ("refresh", _is_whole, "a whole number"),
            ("threshold", _is_number, "a number"),
            ("budget", _is_number, "a number"),
            (
                "regions",
                lambda n: min(n) > 0 and math.prod(n) <= MAX_REGIONS,
                f"1 to {MAX_REGIONS}",
            ),
            ("overlap", lambda n: n >= 0, "0 or more"),
            ("threshold", lambda n: 0 <= n < math.inf, "a number, 0 or more"),
            ("refresh", lambda n: 1 <= n <= MAX_REFRESH, f"1 to {MAX_REFRESH}"),
            ("budget", lambda n: MIN_BUDGET <= n <= 1, f"{MIN_BUDGET} to 1"),
        ):
            if (value := getattr(self, name)) is not None and not valid(value):
                option = _policy() if name == "policy" else Option(name)
                raise InputError(f"{option} must be {rule}, not {_shown(value)}")


def _shown(value: Any) -> str:
    if _is_whole_pair(value):
        return "{}x{}".format(*value)
    return repr(value) if isinstance(value, str) else str(value)


def _is_number(value: object) -> bool:
    return isinstance(value, Real)


def _is_whole(value: object) -> bool:
    return isinstance(value, Integral)


def _is_whole_pair(value: object) -> bool:
    return isinstance(value, tuple | list) and len(value) == 2 and all(map(_is_whole, value))


def _policy(value: str | None = None) -> Option:
    return Option("policy", value, flag="--gate")


GATE_OFF = Gating(policy="off")
