"""From a frame and its events to its mask: gate, segment the regions that are due, paste."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from segsnn.golden.errors import InputError, Option
from segsnn.golden.gate import Box
from segsnn.golden.model import Model
from segsnn.sw.device import PIXEL_FORMATS, PixelFormat
from segsnn.sw.device.interface import Device, Pending, Queueing, RegionResult, submit
from segsnn.sw.device.pipe import Pipe
from segsnn.sw.device.pixel_forms import encode
from segsnn.sw.device.reference import GoldenDevice, MismatchError, VerifiedDevice
from segsnn.sw.frames import (
    NO_EVENTS,
    UNRECORDED,
    Events,
    Frame,
    Pixels,
    Size,
    check_frame_size,
    in_frame,
    size_of,
)
from segsnn.sw.gating.layout import Layout
from segsnn.sw.gating.masks import KeptMask
from segsnn.sw.gating.options import GATE_OFF, Gating
from segsnn.sw.gating.policies import PLANNERS, Plan, Region
from segsnn.sw.gating.steadying import Steadier
from segsnn.sw.models import DEFAULT_MODEL, model_path, open_model

SHIPPED_MODEL = model_path(DEFAULT_MODEL)

Coordinates = tuple[ArrayLike, ArrayLike]
_Item = TypeVar("_Item")


@dataclass(frozen=True, eq=False)
class FrameResult:
    """Counters are sums over the segmented regions, by layer name."""

    mask: NDArray[np.uint8]  # [height, width] of class ids
    regions: list[Region]
    cycles: int | None  # None on the golden model
    synaptic_ops: dict[str, int]
    spikes: dict[str, int]
    views: list[Box]  # what the network saw, in one pass each


@dataclass
class _Ticket:
    plan: Plan
    pending: Pending
    result: FrameResult | None = None


class _Run:
    """Frames of one size. They are planned in order and, perhaps later, finished in order."""

    def __init__(
        self, model: Model, device: Device, gating: Gating, size: Size, steady: bool
    ) -> None:
        layout = Layout(gating, *size, device.widest_region(), model.alignment)
        self.size, self.failed = size, False
        self._device, self._moves = device, gating.reuse == "move"
        self._planner = PLANNERS[gating.policy](gating, layout, device, steady)
        self._layers = [layer.name for layer in model.layers]
        self._kept = KeptMask(size)
        self._steadier = Steadier(size) if steady else None
        self._unfinished: deque[_Ticket] = deque()

    def submit(
        self, pixels: Pixels, events: Events | None, form: PixelFormat
    ) -> Callable[[], FrameResult]:
        """The first frame has None for its events."""
        with self._ended_by_failure():
            planner = self._planner
            plan = planner.first(pixels) if events is None else planner.next(pixels, events)
            images = [encode(pixels[piece.view.slices()], form) for piece in plan.pieces]
            ticket = _Ticket(plan, submit(self._device, images))
        self._unfinished.append(ticket)
        return lambda: self._collect(ticket)

    def _collect(self, ticket: _Ticket) -> FrameResult:
        """A mask builds on the one before, so earlier frames are finished first."""
        while ticket.result is None:
            with self._ended_by_failure():
                oldest = self._unfinished[0]
                oldest.result = self._finish(oldest.plan, oldest.pending())
            self._unfinished.popleft()
        return ticket.result

    def _finish(self, plan: Plan, results: list[RegionResult]) -> FrameResult:
        segmented = [region.box for region in plan.regions if region.segmented]
        reuses = len(segmented) < len(plan.regions)
        flow = plan.motion.flow if plan.motion and reuses and self._moves else None
        mask = self._kept.follow(flow)
        mask = mask.copy() if segmented else mask
        synaptic_ops = Counter(dict.fromkeys(self._layers, 0))
        spikes = synaptic_ops.copy()
        for (view, boxes), result in zip(plan.pieces, results, strict=True):
            for box in boxes:
                mask[box.slices()] = result.mask[box.slices(view.x0, view.y0)]
            synaptic_ops.update(result.synaptic_ops)
            spikes.update(result.spikes)
        if self._steadier:
            mask = self._steadier(mask, segmented, plan.motion)
        if segmented:
            self._kept.replace(mask)
        cycles = sum(result.cycles or 0 for result in results) if self._device.clock_hz else None
        views = [piece.view for piece in plan.pieces]
        return FrameResult(
            mask.copy(), plan.regions, cycles, dict(synaptic_ops), dict(spikes), views
        )

    @contextmanager
    def _ended_by_failure(self) -> Iterator[None]:
        """The device's counts and the kept mask no longer agree once a frame is lost."""
        try:
            yield
        except BaseException:
            self.failed = True
            raise


class Segmenter:
    """Segments the frames of one run after another, keeping the last mask for reuse.

    `device` is a pipe to the gateware, which stays the caller's to close, or a function from the
    model to a `Device`. `model` may be a shipped model's name, or a file. With `verify`, a
    difference from the golden model raises `MismatchError`. With `steady`, a class that lasts
    for one frame only is not shown.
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
    ) -> None:
        if pixels not in PIXEL_FORMATS:
            raise InputError(
                f"{Option('pixels')} must be one of {', '.join(PIXEL_FORMATS)}, not {pixels}"
            )
        self.model = model if isinstance(model, Model) else open_model(model)
        if callable(device):
            self.device = device(self.model)
        else:
            from segsnn.sw.device.driver import Accelerator  # which brings Amaranth

            self.device = Accelerator(device, self.model)
        if verify:
            self.device = VerifiedDevice(self.device, self.model)
        self.clock_hz = self.device.clock_hz
        self.gating, self.pixels, self.steady = gating, pixels, steady
        self.restart()

    def restart(self, gating: Gating | None = None) -> None:
        """Make the next frame the first of a run, which is segmented in full."""
        self.gating = gating or self.gating
        self._run: _Run | None = None

    def push(self, pixels: Pixels, events: Coordinates | None = None) -> FrameResult:
        """Segment an RGB frame. A gate needs the `(x, y)` of the events since the one before."""
        return self.submit(pixels, events)()

    def submit(
        self, pixels: Pixels, events: Coordinates | None = None
    ) -> Callable[[], FrameResult]:
        """`push` in two halves: send the frame now, and call what this returns for its result.

        The arrays may be changed at once, and further frames may be submitted meanwhile.
        """
        pixels = _checked(pixels)
        size, run = size_of(pixels), self._run
        if run is None or run.failed or (size != run.size and self.gating.policy == "off"):
            self._run = _Run(self.model, self.device, self.gating, size, self.steady)
            return self._run.submit(pixels, None, self.pixels)
        if size != run.size:
            sizes = "from {}x{} to {}x{}".format(*run.size, *size)
            raise InputError(
                f"the size changes {sizes}, but a gate reuses masks: give {Option('size')}"
            )
        return run.submit(pixels, self._events_inside(events, size), self.pixels)

    def run(
        self, frames: Iterable[Frame], gating: Gating | None = None
    ) -> Iterator[tuple[Frame, FrameResult]]:
        """Restart, and segment each frame of a recording.

        If the device can queue, the next frame is on its way before a result is yielded.
        """
        self.restart(gating)
        if self.gating.needs_events and getattr(frames, "events", True) is None:
            raise InputError("a gate needs events, and this recording has none")
        submitted = ((frame, self._submit_frame(frame)) for frame in frames)
        queues = isinstance(self.device, Queueing)
        for frame, collect in _one_behind(submitted) if queues else submitted:
            with _named(frame):
                result = collect()
            yield frame, result

    def push_frame(self, frame: Frame) -> FrameResult:
        """`push`, with the frame's name in any error."""
        with _named(frame):
            return self.push(frame.pixels, frame.events)

    def _submit_frame(self, frame: Frame) -> Callable[[], FrameResult]:
        with _named(frame):
            return self.submit(frame.pixels, frame.events)

    def _events_inside(self, events: Coordinates | None, size: Size) -> Events:
        if not self.gating.needs_events:
            return NO_EVENTS
        if events is None:
            raise InputError("a gate needs each frame's events, or else it would miss motion")
        return UNRECORDED if events is UNRECORDED else in_frame(*events, size)


def _checked(pixels: ArrayLike) -> Pixels:
    pixels = np.asarray(pixels)
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3:
        raise InputError(
            f"a frame must be uint8 [height, width, 3], not {pixels.dtype} {list(pixels.shape)}"
        )
    check_frame_size(*size_of(pixels), "a frame")
    return pixels


@contextmanager
def _named(frame: Frame) -> Iterator[None]:
    try:
        yield
    except (InputError, MismatchError) as error:
        raise type(error)(f"frame {frame.name}: {error}") from None


def _one_behind(items: Iterable[_Item]) -> Iterator[_Item]:
    """Each item once the next has been made. One that is made is not lost if the next fails."""
    held: list[_Item] = []
    try:
        for item in items:
            yield from held
            held = [item]
    except Exception:
        yield from held
        raise
    yield from held
