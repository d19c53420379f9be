"""From a frame and its events to its mask: gate, segment the regions that are due, paste."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from segsnn.golden.errors import InputError
from segsnn.golden.gate import Box
from segsnn.golden.model import Model
from segsnn.golden.model_file import load_model
from segsnn.sw.device.interface import Device
from segsnn.sw.device.pipe import Pipe
from segsnn.sw.device.reference import GoldenDevice, MismatchError, VerifiedDevice
from segsnn.sw.device.ycbcr import encode
from segsnn.sw.frames import (
    NO_EVENTS,
    UNRECORDED,
    Events,
    Frame,
    Pixels,
    check_frame_size,
    in_frame,
    size_of,
)
from segsnn.sw.gating.hot_pixels import without_hot_pixels
from segsnn.sw.gating.layout import Layout
from segsnn.sw.gating.motion import Motion, MovedMask, Origins
from segsnn.sw.gating.options import GATE_OFF, PIXEL_FORMATS, Gating, PixelFormat

SHIPPED_MODEL = Path(__file__).with_name("models") / "camvid.safetensors"


class Region(NamedTuple):
    box: Box
    events: int  # the count that the gate compared; 0 with the gate off
    segmented: bool


@dataclass(frozen=True, eq=False)
class FrameResult:
    """Counters are sums over the segmented regions, by layer name."""

    mask: NDArray[np.uint8]  # [height, width] of class ids
    regions: list[Region]
    cycles: int | None  # None on the golden model
    synaptic_ops: dict[str, int]
    spikes: dict[str, int]
    views: list[Box]  # what the network saw, in one pass each


class Step(NamedTuple):
    """A frame, with what the host works out from it before the gate decides."""

    pixels: Pixels
    events: Events | None  # inside the frame; None where nothing was recorded
    origins: Origins | None  # None after a cut, or where nothing needs the motion


@dataclass
class _Run:
    layout: Layout
    mask: MovedMask
    spent: int


class Segmenter:
    """Segments the frames of one run after another, keeping the last mask for reuse.

    `device` is a pipe to the gateware, which stays the caller's to close, or a function from the
    model to a `Device`. With `verify`, a difference from the golden model raises `MismatchError`.
    """

    def __init__(
        self,
        device: Pipe | Callable[[Model], Device] = GoldenDevice,
        *,
        model: Model | str | Path = SHIPPED_MODEL,
        gating: Gating = GATE_OFF,
        verify: bool = False,
        pixels: PixelFormat = "rgb",
    ) -> None:
        if pixels not in PIXEL_FORMATS:
            raise InputError(f"--pixels must be one of {', '.join(PIXEL_FORMATS)}, not {pixels}")
        self.model = model if isinstance(model, Model) else load_model(model)
        if callable(device):
            self.device = device(self.model)
        else:
            from segsnn.sw.device.driver import Accelerator  # which brings Amaranth

            self.device = Accelerator(device, self.model)
        if verify:
            self.device = VerifiedDevice(self.device, self.model)
        self.clock_hz = self.device.clock_hz
        self.gating, self.pixels = gating, pixels
        self._scale = self.model.scale
        self.restart()

    def restart(self, gating: Gating | None = None) -> None:
        """Make the next frame the first of a run, which is segmented in full."""
        self.gating = gating or self.gating
        self._run: _Run | None = None
        self._motion = Motion() if self.gating.needs_motion else None

    def push(
        self, pixels: Pixels, events: tuple[ArrayLike, ArrayLike] | None = None
    ) -> FrameResult:
        """Segment an RGB frame. A gate needs the `(x, y)` of the events since the one before."""
        pixels = np.asarray(pixels)
        if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3:
            raise InputError(
                f"a frame must be uint8 [height, width, 3], not {pixels.dtype} {list(pixels.shape)}"
            )
        size, counted = size_of(pixels), None
        check_frame_size(*size, "a frame")
        if self._run and size != (earlier := self._run.layout.size):
            sizes = "from {}x{} to {}x{}".format(*earlier, *size)
            raise InputError(f"the size changes {sizes}, but a gate reuses masks: give --size")
        if self._run and self.gating.needs_events and events is not UNRECORDED:
            if events is None:
                raise InputError("a gate needs each frame's events, or else it would miss motion")
            counted = in_frame(*events, size)
        return self.advance(Step(pixels, counted, self._motion(pixels) if self._motion else None))

    def advance(self, step: Step) -> FrameResult:
        """The rest of `push`, for runs that share the work on a frame."""
        run, regions = self._decide(step)
        pieces = run.layout.pieces([region.box for region in regions if region.segmented])
        views = [piece.view for piece in pieces]
        images = [step.pixels[_window(view)] for view in views]
        results = self.device.segment(images if self.pixels == "rgb" else [*map(encode, images)])

        moves = self.gating.reuse == "move" and not all(region.segmented for region in regions)
        mask = run.mask.follow(step.origins if moves else None)
        synaptic_ops = Counter({layer.name: 0 for layer in self.model.layers})
        spikes = synaptic_ops.copy()
        for (view, boxes), result in zip(pieces, results, strict=True):
            for box in boxes:
                mask[_window(box)] = result.mask[_window(box, view.x0, view.y0)]
            synaptic_ops.update(result.synaptic_ops)
            spikes.update(result.spikes)
        if self.gating.policy != "off":
            kept = MovedMask(mask.copy()) if pieces else run.mask
            self._run = _Run(run.layout, kept, run.layout.ticks(pieces))
        cycles = sum(result.cycles or 0 for result in results) if self.clock_hz else None
        return FrameResult(mask, regions, cycles, dict(synaptic_ops), dict(spikes), views)

    def _decide(self, step: Step) -> tuple[_Run, list[Region]]:
        gating, size = self.gating, size_of(step.pixels)
        run, self._run = self._run, None  # if the device fails, its counts are lost with the run
        unrecorded = gating.needs_events and step.events is None
        events = step.events if gating.needs_events and step.events else NO_EVENTS
        if run is None or (gating.follows_scenes and (step.origins is None or unrecorded)):
            layout = Layout(gating, *size, self.device.widest_region(), self._scale)
            run, events = _Run(layout, MovedMask(np.empty(size[::-1], np.uint8)), 0), NO_EVENTS
            if gating.policy == "off":
                return run, [Region(box, 0, True) for box in layout.boxes]
            self.device.start_gate(layout.settings)
        if gating.policy == "adaptive":
            events = without_hot_pixels(events, size)
        decisions = self.device.decide(*events, run.spent)
        return run, [Region(box, *d) for box, d in zip(run.layout.boxes, decisions, strict=True)]

    def run(
        self, frames: Iterable[Frame], gating: Gating | None = None
    ) -> Iterator[tuple[Frame, FrameResult]]:
        """Restart, and push each frame of a recording."""
        self.restart(gating)
        if self.gating.needs_events and getattr(frames, "events", True) is None:
            raise InputError("a gate needs events, and this recording has none")
        for frame in frames:
            yield frame, self.push_frame(frame)

    def push_frame(self, frame: Frame) -> FrameResult:
        """`push`, with the frame's name in any error."""
        try:
            return self.push(frame.pixels, frame.events)
        except (InputError, MismatchError) as error:
            raise type(error)(f"frame {frame.name}: {error}") from None


def _window(box: Box, left: int = 0, top: int = 0) -> tuple[slice, slice]:
    return slice(box.y0 - top, box.y1 - top), slice(box.x0 - left, box.x1 - left)
