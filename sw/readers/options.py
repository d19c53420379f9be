"""What a user may say of files that do not say it themselves."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, get_args

from segsnn.golden.errors import InputError, Option, as_size

TimeUnit = Literal["s", "ms", "us", "ns"]
Encoding = Literal["evt2", "evt3"]

TIME_UNITS: dict[TimeUnit, Fraction] = {  # in microseconds
    "s": Fraction(10**6),
    "ms": Fraction(1000),
    "us": Fraction(1),
    "ns": Fraction(1, 1000),
}
ENCODINGS: tuple[Encoding, ...] = get_args(Encoding)
BIT_DEPTHS = range(8, 17)
MAX_SENSOR_SIDE = 4096
DEFAULT_WINDOW = "50ms"  # of events, for each mask: DSEC's time between frames
_CHOICES: dict[str, Iterable[object]] = {
    "bit_depth": BIT_DEPTHS,
    "time_unit": TIME_UNITS,
    "frame_time_unit": TIME_UNITS,
    "encoding": ENCODINGS,
}


def check_choice(name: str, value: object) -> None:
    if value not in (None, *_CHOICES[name]):
        listed = ", ".join(map(str, _CHOICES[name]))
        raise InputError(f"{Option(name)} must be one of {listed}, not {value}")


@dataclass(frozen=True, kw_only=True)
class Formats:
    """The keywords of `open_recordings` of the same names."""

    bit_depth: int | None = None
    sensor_size: tuple[int, int] | None = None
    time_unit: TimeUnit | None = None
    frame_time_unit: TimeUnit | None = None
    encoding: Encoding | None = None
    polarity: bool = True

    def __post_init__(self) -> None:
        for name in _CHOICES:
            check_choice(name, getattr(self, name))
        sides = () if self.sensor_size is None else as_size("sensor_size", self.sensor_size)
        if not all(0 < side <= MAX_SENSOR_SIDE for side in sides):
            raise InputError(
                f"{Option('sensor_size', self.sensor_size)}: "
                f"each side must be 1 to {MAX_SENSOR_SIDE}"
            )
