"""Real footage for the gates: CamVid's drive, objects to paste into it, and pans."""

import os

import cv2
import numpy as np
from PIL import Image

from segsnn.sw.models import open_model

MODEL = open_model(os.environ.get("SEGSNN_GATE_MODEL", "drive"))  # a name or a file
CAR, PEDESTRIAN = 8, 9
OBJECT_PIXELS = 1500


def read_split(root, split, chosen=slice(None)):
    """The frames and their labels."""
    paths = (sorted((root / name).iterdir())[chosen] for name in (split, f"{split}annot"))
    return [[np.asarray(Image.open(path)) for path in each] for each in paths]


def cut_outs(frames, labels, kind):
    """The pixels and outline of each whole, compact object of a class, scaled to OBJECT_PIXELS."""
    for pixels, ids in zip(frames, labels, strict=True):
        _, parts, stats, _ = cv2.connectedComponentsWithStats((ids == kind).view(np.uint8))
        for part, (x, y, width, height, area) in enumerate(stats[1:], 1):
            whole = x > 0 and x + width < ids.shape[1] and width < 2 * height
            if whole and area > max(OBJECT_PIXELS / 2, 0.45 * width * height):
                place, scale = np.s_[y : y + height, x : x + width], (OBJECT_PIXELS / area) ** 0.5
                outline = (parts[place] == part).view(np.uint8)
                yield (
                    cv2.resize(pixels[place], None, None, scale, scale, cv2.INTER_AREA),
                    cv2.resize(outline, None, None, scale, scale, cv2.INTER_NEAREST) > 0,
                )


def pasted(rng, frame, cut_out):
    """The frame with the object standing somewhere below the horizon, and where it is."""
    pixels, outline = cut_out
    height, width = outline.shape
    x, y = rng.integers(frame.shape[1] - width), rng.integers(200, 330) - height
    where = np.zeros(frame.shape[:2], bool)
    where[y : y + height, x : x + width] = outline
    frame = frame.copy()
    frame[where] = pixels[outline]
    return frame, where


def pan(scene, step, size=(480, 360)):
    """A window that moves by `step`, as (x, y), from one side of the scene to the other."""
    room = np.subtract(scene.shape[1::-1], size)
    count = min(extent // abs(by) for extent, by in zip(room, step, strict=True) if by)
    start = np.where(np.less(step, 0), room, np.where(np.equal(step, 0), room // 2, 0))
    corners = (start + index * np.array(step) for index in range(count + 1))
    return [scene[y : y + size[1], x : x + size[0]].copy() for x, y in corners]
