"""What the network reads of a frame and its events."""

import cv2
import numpy as np

from segsnn.golden.errors import InputError
from segsnn.golden.inputs import Counts, EventInput, FrameInput, ModelInput
from segsnn.sw.frames import POLARITY_FORMS, Events, Pixels, Size, size_of


def network_input(kind: ModelInput, pixels: Pixels, events: Events) -> Pixels:
    """The three channels of the first layer. The events lie inside the frame."""
    if isinstance(kind, FrameInput):
        return pixels
    return channels(kind, pixels, count_events(events, size_of(pixels)))


def channels(kind: ModelInput, pixels: Pixels, counts: Counts) -> Pixels:
    if isinstance(kind, FrameInput):
        return pixels
    return kind.channels(counts) if isinstance(kind, EventInput) else kind.channels(counts, pixels)


def count_events(events: Events, size: Size) -> Counts:
    """Each pixel's ON and OFF events. They all lie inside `size`."""
    if events.unscaled:
        return _resized(count_events(*events.unscaled), size)
    width, height = size
    if not len(events.x):
        return np.zeros((height, width, 2), np.uint8)
    if events.on is None:
        raise InputError(f"this model needs each event's polarity, as {POLARITY_FORMS}")
    places = np.multiply(events.y, width, dtype=np.intp, casting="unsafe")
    np.add(places, events.x, places, casting="unsafe")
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
