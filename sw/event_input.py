"""What the network reads of a frame and its events, and what a model of events needs."""

from typing import Any

import cv2
import numpy as np

from segsnn.golden.errors import InputError, Option
from segsnn.golden.inputs import (
    Counts,
    EventInput,
    FrameAndEventInput,
    FrameInput,
    ModelInput,
    SpikeInput,
)
from segsnn.golden.model import Model
from segsnn.hw.limits import MAX_REFRESH
from segsnn.sw.device import PixelFormat
from segsnn.sw.frames import Events, Frame, Pixels, Size, in_frame, resize, size_of
from segsnn.sw.gating.options import Gating
from segsnn.sw.models import EVENT_MODEL
from segsnn.sw.scaling import scale_events


def event_gating(**options: Any) -> Gating:
    """A `Gating` with the defaults that suit a model of events alone.

    Its adaptive gate segments wherever something moves, and keeps the mask elsewhere. It never
    refreshes, since a still scene makes no events and so shows the network nothing.
    """
    if Gating(**options).policy != "adaptive":
        return Gating(**options)
    defaults: dict[str, Any] = {"budget": 1, "refresh": MAX_REFRESH, "reuse": "copy"}
    return Gating(**defaults | options)


def reads_events(model: Model) -> bool:
    """Of a model that segments. A classifier is refused."""
    if isinstance(model.input, SpikeInput):
        raise InputError("this model gives one class for a whole recording, and makes no masks")
    return not isinstance(model.input, FrameInput)


def check_pixel_form(model: Model, form: PixelFormat) -> None:
    if reads_events(model) and form != "rgb":
        raise InputError(
            f"{Option('pixels', form)} is lossy and made for colour, so it would spoil the "
            f"events that this model reads: use {Option('pixels', 'rgb')}"
        )


def check_needs_no_frames(kind: ModelInput, source: object) -> None:
    if not isinstance(kind, EventInput):
        raise InputError(
            f"{source} has no frames, and this model reads frames: "
            f"for events alone, give {Option('model', EVENT_MODEL)} or a model like it"
        )


def frame_input(model: Model, frame: Frame) -> Pixels:
    """`network_input` for a frame of any size."""
    fitted, size = resize(frame.pixels), size_of(frame.pixels)
    if not reads_events(model):
        return fitted
    events = scale_events(in_frame(frame.events, size), size, size_of(fitted))
    return network_input(model.input, fitted, events)


def network_input(kind: ModelInput, pixels: Pixels, events: Events) -> Pixels:
    """The three channels of the first layer. The events lie inside the frame."""
    if isinstance(kind, FrameInput):
        return pixels
    return channels(kind, pixels, count_events(events, size_of(pixels)))


def channels(kind: ModelInput, pixels: Pixels, counts: Counts) -> Pixels:
    if isinstance(kind, EventInput):
        return kind.channels(counts)
    return kind.channels(counts, pixels) if isinstance(kind, FrameAndEventInput) else pixels


def count_events(events: Events, size: Size) -> Counts:
    """Each pixel's ON and OFF events. They all lie inside `size`."""
    if events.unscaled:
        return _resized(count_events(*events.unscaled), size)
    width, height = size
    if not len(events.x):
        return np.zeros((height, width, 2), np.uint8)
    if events.on is None:
        raise InputError("this model needs the events' polarities too: (x, y, p)")
    places = events.places(width)
    places *= 2
    places += ~events.on
    counts = np.bincount(places, minlength=2 * width * height)
    return counts.clip(max=255, out=counts).astype(np.uint8).reshape(height, width, 2)


def _resized(counts: Counts, size: Size) -> Counts:
    """Every new pixel sums equally many old ones, or the network would see a grid of lines."""
    block = [max(old // new, 1) for old, new in zip(size_of(counts), size, strict=True)]
    sums = cv2.boxFilter(counts, -1, block, normalize=False)  # which stop at 255
    for axis, new in enumerate(size[::-1]):
        sums = sums.take((2 * np.arange(new) + 1) * sums.shape[axis] // (2 * new), axis)
    return np.asarray(sums, np.uint8)
