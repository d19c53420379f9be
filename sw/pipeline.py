"""From a frame and its events to its mask: the `Segmenter` that users call."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from typing import Protocol, TypeVar, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from segsnn.golden.errors import InputError, Option, wrong_argument
from segsnn.golden.inputs import EventInput
from segsnn.golden.model import Model
from segsnn.sw.confidence import calibration_of
from segsnn.sw.device import PIXEL_FORMATS, PixelFormat
from segsnn.sw.device.interface import Device, Queueing
from segsnn.sw.device.opening import open_device
from segsnn.sw.device.pipe import Pipe
from segsnn.sw.device.reference import GoldenDevice, MismatchError
from segsnn.sw.event_input import (
    check_needs_no_frames,
    check_pixel_form,
    network_input,
    reads_events,
)
from segsnn.sw.frames import (
    NO_EVENTS,
    UNRECORDED,
    Events,
    Frame,
    Pixels,
    Size,
    checked_pixels,
    in_frame,
    resize,
    size_of,
)
from segsnn.sw.gating.options import GATE_OFF, Gating
from segsnn.sw.gating.result import FrameResult
from segsnn.sw.gating.run import Run
from segsnn.sw.models import DEFAULT_MODEL, open_model
from segsnn.sw.scaling import enlarge_confidence, enlarge_mask, scale_box, scale_events

__all__ = ["FrameResult", "Segmenter"]

Coordinates = tuple[ArrayLike, ArrayLike] | tuple[ArrayLike, ArrayLike, ArrayLike]  # x, y and p
_Item = TypeVar("_Item")


@runtime_checkable
class _Arriving(Protocol):
    """Frames that may be long in coming, as a stream's are."""

    @property
    def next_has_come(self) -> bool: ...


class Segmenter:
    """Segments the frames of one run after another, keeping the last mask for reuse.

    `device` is a pipe to the gateware, which stays the caller's to close, or a function from the
    model to a `Device`. `model` may be a shipped model's name, or a file. With `verify`, a
    difference from the golden model raises `MismatchError`. With `steady`, a class that lasts
    for one frame only is not shown. With `confidence`, results say how likely each pixel is right.
    """

    def __init__(
        self,
        device: Pipe | Callable[[Model], Device] = GoldenDevice,
        *,
        model: Model | str | PathLike[str] = DEFAULT_MODEL,
        gating: Gating = GATE_OFF,
        verify: bool = False,
        pixels: PixelFormat = "rgb",
        steady: bool = False,
        confidence: bool = False,
    ) -> None:
        if pixels not in PIXEL_FORMATS:
            raise InputError(
                f"{Option('pixels')} must be one of {', '.join(PIXEL_FORMATS)}, not {pixels}"
            )
        self.model = model if isinstance(model, Model) else open_model(model)
        self._reads_events = reads_events(self.model)
        check_pixel_form(self.model, pixels)
        if confidence:
            calibration_of(self.model)
        self.device = open_device(device, self.model, verify=verify)
        self.clock_hz = self.device.clock_hz
        self.gating, self.pixels = GATE_OFF, pixels
        self.steady, self.confidence = steady, confidence
        self.restart(gating)

    def restart(self, gating: Gating | None = None) -> None:
        """Make the next frame the first of a run, which is segmented in full."""
        if not isinstance(gating, Gating | None):
            raise wrong_argument("gating", "a Gating(...)", gating)
        self.gating = gating or self.gating
        self._run: Run | None = None
        self._blind = False  # whether the kept mask was made with nothing to see

    def push(self, pixels: Pixels, events: Coordinates | None = None) -> FrameResult:
        """Segment an RGB frame, given the events since the one before.

        A gate needs their `(x, y)`, and a model that reads events their `(x, y, p)`.
        A frame over 640x440 is scaled down for the network. Events, the mask and the regions are
        in the frame's own pixels all the same; only the result's `views` are in the network's.
        """
        return self.submit(pixels, events)()

    def submit(
        self, pixels: Pixels, events: Coordinates | None = None
    ) -> Callable[[], FrameResult]:
        """`push` in two halves: send the frame now, and call what this returns for its result.

        The arrays may be changed at once, and further frames may be submitted meanwhile.
        """
        pixels = checked_pixels(pixels)
        fitted = resize(pixels)
        collect, size = self._submit_fitted(fitted, events, size_of(pixels)), size_of(pixels)
        return collect if fitted is pixels else lambda: _enlarged(collect(), size)

    def _submit_fitted(
        self, pixels: Pixels, events: Coordinates | None, own_size: Size
    ) -> Callable[[], FrameResult]:
        size = size_of(pixels)
        run = self._run_to_continue(size, own_size)
        inside = scale_events(self._events_inside(events, own_size, not run), own_size, size)
        channels = network_input(self.model.input, pixels, inside)
        if isinstance(self.model.input, EventInput):
            pixels = np.zeros_like(pixels)  # optical flow on a picture of events misleads a gate
            run = None if self._blind and len(inside.x) else run
            self._blind = inside is UNRECORDED or ((self._blind or not run) and not len(inside.x))
        if run:
            return run.submit(pixels, channels, inside, self.pixels)
        self._run = Run(self.model, self.device, self.gating, size, self.steady, self.confidence)
        self._first_size = own_size
        return self._run.submit(pixels, channels, None, self.pixels)

    def _run_to_continue(self, size: Size, own_size: Size) -> Run | None:
        run = self._run
        if run is None or run.failed or (size != run.size and self.gating.policy == "off"):
            return None
        if size != run.size:
            sizes = "from {}x{} to {}x{}".format(*self._first_size, *own_size)
            raise InputError(
                f"the size changes {sizes}, but a gate reuses masks: give {Option('size')}"
            )
        return run

    def run(
        self, frames: Iterable[Frame], gating: Gating | None = None
    ) -> Iterator[tuple[Frame, FrameResult]]:
        """Restart, and segment each frame of a recording.

        If the device can queue, the next frame is on its way before a result is yielded, unless a
        stream has yet to deliver it.
        """
        self.restart(gating)
        needs_events = self._reads_events or self.gating.needs_events
        if needs_events and getattr(frames, "events", True) is None:
            who = "this model" if self._reads_events else "a gate"
            raise InputError(f"{who} needs events, and this recording has none")
        submitted = ((frame, self._submit_frame(frame)) for frame in frames)
        queues = isinstance(self.device, Queueing)
        stream = frames if isinstance(frames, _Arriving) else None
        for frame, collect in _one_behind(submitted, stream) if queues else submitted:
            with _named(frame):
                result = collect()
            yield frame, result

    def push_frame(self, frame: Frame) -> FrameResult:
        """`push`, with the frame's name in any error."""
        collect = self._submit_frame(frame)
        with _named(frame):
            return collect()

    def _submit_frame(self, frame: Frame) -> Callable[[], FrameResult]:
        if not hasattr(frame, "pixels"):
            raise wrong_argument("frames", "a recording, or else hold items of type Frame", frame)
        if getattr(frame.events, "span", None):  # its pixels are only a picture of the events
            check_needs_no_frames(self.model.input, "the recording")
        with _named(frame):
            return self.submit(frame.pixels, frame.events)

    def _events_inside(self, events: Coordinates | None, size: Size, first: bool) -> Events:
        if not self._reads_events and (first or not self.gating.needs_events):
            return NO_EVENTS
        if events is None:
            raise InputError(
                "this model reads events: give each frame's (x, y, p), empty if it has none"
                if self._reads_events
                else "a gate needs each frame's events, or else it would miss motion"
            )
        return in_frame(events, size)


def _enlarged(result: FrameResult, size: Size) -> FrameResult:
    fitted = size_of(result.mask)
    regions = [each._replace(box=scale_box(each.box, fitted, size)) for each in result.regions]
    confidence = None if result.confidence is None else enlarge_confidence(result.confidence, size)
    return replace(
        result, mask=enlarge_mask(result.mask, size), regions=regions, confidence=confidence
    )


@contextmanager
def _named(frame: Frame) -> Iterator[None]:
    try:
        yield
    except (InputError, MismatchError) as error:
        raise type(error)(f"frame {frame.name}: {error}") from None


def _one_behind(items: Iterable[_Item], stream: _Arriving | None) -> Iterator[_Item]:
    """Each item once the next has been made. One that is made is not lost if the next fails."""
    held: list[_Item] = []
    try:
        for item in items:
            yield from held
            held = [item]
            if stream and not stream.next_has_come:
                yield held.pop()
    except Exception:
        yield from held
        raise
    yield from held
