"""What flows through the host: frames of pixels, and the events between them."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from segsnn.golden.errors import InputError, Option, as_size, wrong_argument
from segsnn.hw.limits import MAX_HEIGHT, MAX_WIDTH, MIN_SIDE

Pixels = NDArray[np.uint8]  # [height, width, 3], RGB
Size = tuple[int, int]  # width, height

ALL_FRAMES = slice(None)
MAX_PIXELS = 8192 * 8192  # of a frame
MAX_EVENTS = 20_000_000  # between two frames
POLARITY_FORMS = "1 and 0, 1 and -1, or true and false"


class _Places(NamedTuple):
    x: NDArray[np.integer]
    y: NDArray[np.integer]


class Events(_Places):
    """The pixels where events fell. They unpack as `x, y`, which is all that a gate needs."""

    on: NDArray[np.bool] | None = None  # whether each made its pixel brighter, if that is known
    span: tuple[int, int] | None = None  # the start and end of a window, in microseconds
    unscaled: "tuple[Events, Size] | None" = None  # the same events, on the pixels that made them

    def __new__(
        cls, x: NDArray[np.integer], y: NDArray[np.integer], on: NDArray[np.bool] | None = None
    ) -> Self:
        events = super().__new__(cls, x, y)
        events.on = on
        return events

    def places(self, width: int) -> NDArray[np.intp]:
        """Each one's index in a frame that is laid out row by row."""
        places = np.multiply(self.y, width, dtype=np.intp, casting="unsafe")
        return np.asarray(np.add(places, self.x, places, casting="unsafe"))


NO_EVENTS = Events(np.empty(0, np.uint16), np.empty(0, np.uint16))
UNRECORDED = Events(*NO_EVENTS)  # no events were recorded, so silence means nothing
ABSENT = Events(*NO_EVENTS)  # of a recording that has no events at all


class Frame(NamedTuple):
    name: str
    pixels: Pixels
    events: Events  # since the frame before, all inside the frame

    def __repr__(self) -> str:
        width, height = size_of(self.pixels)
        events = "no" if self.events is ABSENT else f"{len(self.events.x):,}"
        events = "unrecorded" if self.events is UNRECORDED else events
        return f"<Frame {self.name!r}: {width}x{height}, {events} events>"


def size_of(pixels: Pixels) -> Size:
    return pixels.shape[1], pixels.shape[0]


def fitted_size(size: Size) -> Size:
    """Scaled down to what the core takes, keeping the shape unless a side would get too short."""
    scale = min(1, MAX_WIDTH / size[0], MAX_HEIGHT / size[1])
    width, height = (max(min(side, MIN_SIDE), round(side * scale)) for side in size)
    return width, height


def resize(pixels: Pixels, size: Size | None = None) -> Pixels:
    """Resize to `size`, or else to the fitted size."""
    width, height = size_of(pixels)
    size = size or fitted_size((width, height))
    if size == (width, height):
        return pixels
    shrinks = size[0] <= width and size[1] <= height
    method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(pixels, size, interpolation=method))


def as_pixels(given: ArrayLike) -> Pixels:
    try:
        pixels = np.asarray(given)
    except ValueError:  # its parts have several shapes, as a `Frame`'s do
        pixels = np.asarray(None)
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3:
        found = f"{pixels.dtype} {list(pixels.shape)}" if pixels.ndim else type(given).__name__
        raise InputError(f"a frame must be uint8 [height, width, 3], not {found}")
    return pixels


def checked_pixels(given: ArrayLike) -> Pixels:
    width, height = size_of(pixels := as_pixels(given))
    if min(width, height) < MIN_SIDE or width * height > MAX_PIXELS:
        raise InputError(
            f"a frame must be {MIN_SIDE}x{MIN_SIDE} or more, up to the limit of "
            f"{MAX_PIXELS:,} pixels, not {width}x{height}"
        )
    return pixels


def check_frame_size(width: int, height: int, what: str) -> None:
    if not (MIN_SIDE <= width <= MAX_WIDTH and MIN_SIDE <= height <= MAX_HEIGHT):
        raise InputError(
            f"{what} must be {MIN_SIDE}x{MIN_SIDE} to {MAX_WIDTH}x{MAX_HEIGHT}, "
            f"not {width}x{height}"
        )


def check_size_option(size: Size | None) -> None:
    if size is not None:
        check_frame_size(*as_size("size", size), str(Option("size")))


def check_event_count(source: object, count: int) -> None:
    if count > MAX_EVENTS:
        raise InputError(f"{source}: more than the limit of {MAX_EVENTS:,} events in one frame")


def as_polarities(values: NDArray) -> NDArray[np.bool] | None:
    """True for ON. None unless they have one of the `POLARITY_FORMS`."""
    if values.dtype.kind not in "biuf":
        return None
    on = np.asarray(values == 1)
    return on if (on | (values == 0) | (values == -1)).all() else None


def as_events(*columns: ArrayLike) -> Events:
    """From a user's x and y, and perhaps polarities."""
    if len(columns) not in (2, 3):
        raise InputError(f"events must be (x, y) or (x, y, p), not {len(columns)} arrays")
    x, y, *p = arrays = list(map(np.asarray, columns))
    if x.ndim != 1 or any(each.shape != x.shape for each in arrays):
        names, shapes = "x, y and p" if p else "x and y", (str(each.shape) for each in arrays)
        raise InputError(f"events need flat {names} of one length, not {' and '.join(shapes)}")
    if len(x) and {x.dtype.kind, y.dtype.kind} & set("SU"):
        raise InputError("events' x and y must be numbers, not text")
    on = as_polarities(p[0]) if p else None
    if p and on is None:
        raise InputError(f"events' polarities must be {POLARITY_FORMS}")
    return Events(x, y, on)


def in_frame(given: Sequence[ArrayLike], size: Size) -> Events:
    """Round coordinates to pixels, and drop those outside the frame."""
    if given is ABSENT:
        raise InputError(
            "the gate or the model needs events, and this frame's recording has none: "
            f"open it with {Option('events', 'simulate')} or a file of events"
        )
    if not np.iterable(given):
        raise wrong_argument("events", "(x, y) or (x, y, p)", given)
    x, y = events = given if isinstance(given, Events) else as_events(*given)
    check_event_count("events", len(x))
    if x.dtype.kind in "iu" and y.dtype.kind in "iu" and within(events, size):
        return events
    pixels, inside = nearest_pixels(np.stack([x, y], -1), size)
    x, y = pixels[inside].astype(np.int32).T
    return Events(x, y, None if events.on is None else events.on[inside])


def within(events: Events, size: Size) -> bool:
    return not len(events.x) or all(
        axis.min() >= 0 and axis.max() < side for axis, side in zip(events, size, strict=True)
    )


def nearest_pixels(positions: NDArray, size: Size) -> tuple[NDArray[np.float64], NDArray[np.bool]]:
    pixels = np.floor(positions.astype(np.float64) + 0.5)
    return pixels, np.asarray(((pixels >= 0) & (pixels < size)).all(-1))
