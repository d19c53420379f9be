"""From a frame and its events to its mask: gate, segment the regions that are due, paste."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from segsnn.golden.errors import InputError
from segsnn.golden.gate import Box, Decision
from segsnn.golden.model import Model
from segsnn.golden.model_file import load_model
from segsnn.sw.device import Device
from segsnn.sw.gating import GATE_OFF, Gating
from segsnn.sw.layout import Layout, lay_out
from segsnn.sw.pipe import Pipe
from segsnn.sw.readers.events import NO_EVENTS, in_frame
from segsnn.sw.readers.images import Pixels, size_of
from segsnn.sw.readers.recording import Frame
from segsnn.sw.reference import GoldenDevice, MismatchError, VerifiedDevice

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
    ) -> None:
        self.model = model if isinstance(model, Model) else load_model(model)
        if callable(device):
            self._device = device(self.model)
        else:
            from segsnn.sw.driver import Accelerator  # which brings Amaranth

            self._device = Accelerator(device, self.model)
        if verify:
            self._device = VerifiedDevice(self._device, self.model)
        self.clock_hz = self._device.clock_hz
        self.gating = gating
        self.restart()

    def restart(self, gating: Gating | None = None) -> None:
        """Make the next frame the first of a run, which is segmented in full."""
        self.gating = gating or self.gating
        self._previous: tuple[Layout, NDArray[np.uint8]] | None = None

    def push(
        self, pixels: Pixels, events: tuple[ArrayLike, ArrayLike] | None = None
    ) -> FrameResult:
        """Segment an RGB frame. A gate needs the `(x, y)` of the events since the one before."""
        pixels = np.asarray(pixels)
        if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3:
            raise InputError(
                f"a frame must be uint8 [height, width, 3], not {pixels.dtype} {list(pixels.shape)}"
            )
        size, gated = size_of(pixels), self.gating.policy != "off"
        if gated and self._previous:
            layout, mask = self._previous
            if mask.shape != pixels.shape[:2]:
                raise InputError(
                    "the size changes from {}x{} to {}x{}, but a gate reuses masks: "
                    "give --size".format(*size_of(mask), *size)
                )
            if events is None:
                raise InputError("a gate needs each frame's events, or else it would miss motion")
            counted = in_frame(*events, size)
        else:
            layout = lay_out(self.gating, *size, self._device.widest_region())
            mask, counted = np.empty(pixels.shape[:2], np.uint8), NO_EVENTS
            if gated:
                self._device.start_gate(layout.settings)

        self._previous = None  # if the device fails, its counts are lost and the run starts over
        always = [Decision(0, True)] * len(layout.views)
        decisions = self._device.decide(*counted) if gated else always
        regions = [Region(b, *d) for b, d in zip(layout.settings.boxes, decisions, strict=True)]
        due = [(r.box, view) for r, view in zip(regions, layout.views, strict=True) if r.segmented]
        results = self._device.segment([pixels[_window(view)] for _, view in due])
        synaptic_ops = Counter({layer.name: 0 for layer in self.model.layers})
        spikes = synaptic_ops.copy()
        for (box, view), result in zip(due, results, strict=True):
            mask[_window(box)] = result.mask[_window(box, view.x0, view.y0)]
            synaptic_ops.update(result.synaptic_ops)
            spikes.update(result.spikes)
        self._previous = layout, mask
        cycles = sum(result.cycles or 0 for result in results) if self.clock_hz else None
        return FrameResult(mask.copy(), regions, cycles, dict(synaptic_ops), dict(spikes))

    def run(
        self, frames: Iterable[Frame], gating: Gating | None = None
    ) -> Iterator[tuple[Frame, FrameResult]]:
        """Restart, and push each frame of a recording."""
        self.restart(gating)
        if self.gating.policy != "off" and getattr(frames, "events", True) is None:
            raise InputError("a gate needs events, and this recording has none")
        for frame in frames:
            try:
                result = self.push(frame.pixels, frame.events)
            except (InputError, MismatchError) as error:
                raise type(error)(f"frame {frame.name}: {error}") from None
            yield frame, result


def _window(box: Box, left: int = 0, top: int = 0) -> tuple[slice, slice]:
    return slice(box.y0 - top, box.y1 - top), slice(box.x0 - left, box.x1 - left)
