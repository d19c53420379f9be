"""The events that a still would have made, had the camera driven up to where it was taken."""

from collections.abc import Collection
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from segsnn.golden.inputs import Counts
from segsnn.sw.datasets.labelled import Mask, id_table
from segsnn.sw.frames import Pixels, Size, size_of
from segsnn.sw.readers.events import DARK_LEVEL
from segsnn.sw.training.augment import Window, log_uniform

Field = NDArray[np.float32]  # [height, width]


class Camera(NamedTuple):
    """Ranges to draw from."""

    looks: int  # at the scene in one window of events
    travel: tuple[float, float]  # metres in that window
    grain: tuple[float, float]  # of the near ground, in log intensity


# Between two frames of a video only the net change counts. A sensor also sees the way there, and
# the asphalt's grain, which a video codec drops.
VIDEO = Camera(1, (0.1, 1.2), (0.003, 0.1))
SENSOR = Camera(4, (0.04, 0.6), (0.05, 0.9))
SENSOR_SHARE = 0.3
CONTRAST = (0.1, 0.36)  # the change of log intensity that makes an event
NOISE = (0.005, 0.04)  # in log intensity
STRAY_EVENTS = (0.001, 0.08)  # for each pixel
_LOG_LEVELS = np.log(np.arange(256) + DARK_LEVEL).astype(np.float32)
_NOISE_VALUES = 2**21


def simulate_counts(
    rng: Generator,
    pixels: Pixels,
    mask: Mask,
    window: Window,
    *,
    ground: Collection[int],
    traffic: Collection[int],
) -> Counts:
    """For `pixels`, which show `window` of a frame. `ground` and `traffic` are class ids."""
    size = size_of(pixels)
    now = cv2.LUT(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), _LOG_LEVELS)
    camera = SENSOR if rng.random() < SENSOR_SHARE else VIDEO
    travel, looks = log_uniform(rng, *camera.travel), camera.looks
    right, down = _flow(rng, window, size, travel, _share(mask, traffic))
    nearness = np.linspace(*window.rows, size[1], dtype=np.float32).clip(0.05)[:, None] * 2
    grain = log_uniform(rng, *camera.grain) * nearness ** rng.uniform(0.7, 2)
    now = now + grain * _texture(rng, size) * _share(mask, ground)

    contrast, noise = log_uniform(rng, *CONTRAST), log_uniform(rng, *NOISE)
    columns, rows = np.meshgrid(*(np.arange(side, dtype=np.float32) for side in size))

    def level(ago: float) -> Field:
        places = columns + ago * right, rows + ago * down
        seen = cv2.remap(now, *places, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT) if ago else now
        return np.asarray((seen + noise * _normal(rng, size)) / contrast)

    reference = level(1) + (rng.uniform(0.15, 0.4) * _normal(rng, size)).clip(-0.85, 0.85)
    counts = _stray_events(rng, size)
    for look in reversed(range(looks)):
        steps = np.trunc(level(look / looks) - reference)
        reference += steps
        counts += cv2.merge([steps.clip(0, 50), (-steps).clip(0, 50)]).astype(np.uint8)
    return counts


def _flow(
    rng: Generator, window: Window, size: Size, travel: float, traffic: Field
) -> tuple[Field, Field]:
    """How far each pixel moves, in a street of flat ground between two walls."""
    across = np.linspace(*window.columns, size[0], dtype=np.float32) - rng.normal(0, 0.08)
    below = np.linspace(*window.rows, size[1], dtype=np.float32)[:, None] - rng.normal(0.02, 0.05)
    left_wall, right_wall = (log_uniform(rng, 4, 16) for _ in range(2))  # metres away
    walls = np.maximum(-across / left_wall, across / right_wall).clip(0.01)
    nearness = np.maximum(below / rng.uniform(1.3, 2.0), walls)  # in 1 / metres
    if rng.random() < 0.6:  # the traffic keeps pace
        nearness *= 1 - rng.uniform(0.6, 1.0) * traffic
    turn, pitch = rng.laplace(0, (0.005, 0.003)) * travel**0.7
    drift = traffic * rng.normal(0, 0.005 * travel**0.5)
    scale = size[1] / (window.rows[1] - window.rows[0])
    right = (float(turn) + drift + travel * nearness * across) * scale
    return right, (float(pitch) + travel * nearness * below) * scale


def _texture(rng: Generator, size: Size) -> Field:
    coarseness = rng.uniform(1, 2), rng.uniform(1, 3)
    width, height = (int(side / by) + 1 for side, by in zip(size, coarseness, strict=True))
    return np.asarray(cv2.resize(_normal(rng, (width, height)), size))


def _stray_events(rng: Generator, size: Size) -> Counts:
    counts = np.zeros((size[1], size[0], 2), np.uint8)
    if rng.random() < 0.35:
        strays = int(log_uniform(rng, *STRAY_EVENTS) * size[0] * size[1])
        counts.flat[rng.integers(counts.size, size=strays)] = 1
    return counts


def _share(mask: Mask, classes: Collection[int]) -> Field:
    """1 on those classes. Its edges are soft, or they would give the labels away."""
    chosen = cv2.LUT(mask, id_table(dict.fromkeys(classes, 1), default=0))
    return np.asarray(cv2.boxFilter(chosen, cv2.CV_32F, (11, 11)))


def _normal(rng: Generator, size: Size) -> Field:
    """A piece of one stock of normal noise: drawing it afresh takes longer than all the rest."""
    count = size[0] * size[1]
    first = rng.integers(_NOISE_VALUES - count)
    return _noise_stock()[first : first + count].reshape(size[::-1])


@cache
def _noise_stock() -> NDArray[np.float32]:
    return np.random.default_rng(0).standard_normal(_NOISE_VALUES, np.float32)
