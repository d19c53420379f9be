"""Takes out the events of pixels that fire by themselves."""

import cv2
import numpy as np

from segsnn.sw.frames import Events, Size

HOT_COUNT = 3  # events in one frame
MOST_NEIGHBOURS = 1  # of the eight that may fire too: hot pixels come in pairs
CLUMP_COUNT = 64  # events in one frame, above which a few neighbours are no excuse...
CLUMP_SHARE = 1 / 6  # ...for this share of those in 7x7 pixels; a thin line has a seventh


def without_hot_pixels(events: Events, size: Size) -> Events:
    """An edge crosses neighbouring pixels together. A hot pixel fires alone, or in a tiny clump."""
    if not len(events.x):
        return events
    width, height = size
    pixels = events.y.astype(np.intp) * width + events.x.astype(np.intp)
    counts = np.bincount(pixels, minlength=width * height).reshape(height, width)
    active = cv2.boxFilter(
        (counts > 0).view(np.uint8), -1, (3, 3), normalize=False, borderType=cv2.BORDER_CONSTANT
    )
    hot = (counts >= HOT_COUNT) & (active <= 1 + MOST_NEIGHBOURS)
    if counts.max() > CLUMP_COUNT:
        around = cv2.boxFilter(
            counts.astype(np.float32), -1, (7, 7), normalize=False, borderType=cv2.BORDER_CONSTANT
        )
        hot |= (counts > CLUMP_COUNT) & (counts > CLUMP_SHARE * around)
    if not hot.any():
        return events
    kept = ~hot.take(pixels)
    return Events(events.x[kept], events.y[kept])
