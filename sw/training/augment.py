"""Random views of a labelled frame: other framing, other cameras, other light."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from segsnn.sw.datasets.labelled import Mask
from segsnn.sw.frames import Pixels, Size, size_of

ZOOM = (0.7, 1.55)
SLIGHT_ZOOM = (0.9, 1.15)
MAX_NOISE = 3  # grey levels


class Window(NamedTuple):
    """A rectangle of a frame, perhaps mirrored."""

    frame: Size
    corner: tuple[int, int]
    size: Size
    mirrored: bool = False

    @property
    def columns(self) -> tuple[float, float]:
        """Its left and right edges as seen, from the frame's centre and in the frame's heights."""
        left, right = self._edges(0)
        return (-right, -left) if self.mirrored else (left, right)

    @property
    def rows(self) -> tuple[float, float]:
        return self._edges(1)

    def _edges(self, axis: int) -> tuple[float, float]:
        first = self.corner[axis] - self.frame[axis] / 2
        return first / self.frame[1], (first + self.size[axis]) / self.frame[1]

    def cut(
        self, image: NDArray[np.uint8], size: Size, method: int = cv2.INTER_NEAREST_EXACT
    ) -> NDArray[np.uint8]:
        (left, top), (width, height) = self.corner, self.size
        part = cv2.resize(image[top : top + height, left : left + width], size, None, 0, 0, method)
        return np.asarray(cv2.flip(part, 1) if self.mirrored else part)


def whole_window(image: NDArray[np.uint8]) -> Window:
    return Window(size_of(image), (0, 0), size_of(image))


def random_window(
    rng: Generator, mask: Mask, size: Size, focus: int | None, zooms: tuple[float, float] = ZOOM
) -> Window:
    """To be zoomed to `size`. It holds a pixel of class `focus` if given."""
    frame = np.array(size_of(mask))
    zoom = log_uniform(rng, *zooms) * log_uniform(rng, 0.9, 1 / 0.9) ** np.array([0.5, -0.5])
    window = size / zoom
    window = np.maximum(window / max(1, *(window / frame)), 1).round().astype(int)
    spots = np.flatnonzero(mask == focus) if focus is not None else np.empty(0, int)
    spot = rng.choice(spots) if spots.size else rng.integers(mask.size)
    corner = np.array(divmod(spot, frame[0]))[::-1] - rng.uniform(0.1, 0.9, 2) * window
    left, top = corner.clip(0, frame - window).astype(int).tolist()
    width, height = window.tolist()
    return Window(size_of(mask), (left, top), (width, height), rng.random() < 0.5)


def relight(rng: Generator, pixels: Pixels, mask: Mask, sky: int | None) -> Pixels:
    """Change sharpness, saturation, white balance, exposure and contrast."""
    if sky is not None and rng.random() < 0.3:
        pixels = _clear_sky(rng, pixels, mask == sky)
    if rng.random() < 0.3:
        blur = rng.uniform(-0.7, 1.0)  # below zero it sharpens
        blurred = cv2.GaussianBlur(pixels, (5, 5), 1.0)
        pixels = np.asarray(cv2.addWeighted(pixels, 1 - blur, blurred, blur, 0))
    strength = rng.uniform(0.2, 1.0)
    saturation = log_uniform(rng, 0.5, 2.6) ** strength
    mix = saturation * np.eye(3) + (1 - saturation) / 3
    gains = (log_uniform(rng, 0.55, 1.7) * np.exp(rng.normal(0, 0.05, 3))) ** strength
    gamma = log_uniform(rng, 0.55, 1.5) ** strength
    black = rng.uniform(-0.05, 0.08) * strength
    return _graded(np.asarray(cv2.transform(pixels, mix)), gains, gamma, black)


def add_weather(rng: Generator, pixels: Pixels, mask: Mask, road: int | None) -> Pixels:
    """Now and then: pale concrete, cast shadows, fog, street lamps, or a grey camera."""
    if road is not None and rng.random() < 0.1:
        share = cv2.blur((mask == road).astype(np.float32), (3, 3))
        pixels = _blend(pixels, _graded(pixels, _tint(rng, 1.0, 0.97, 0.9), 0.5), share)
    if rng.random() < 0.15:
        shade = _graded(pixels, rng.uniform(0.25, 0.6) * _tint(rng, 0.9, 1.0, 1.2), 1.0)
        share = (_patches(rng, size_of(pixels)) * rng.uniform(3, 12) - 1).clip(0, 1)
        pixels = _blend(pixels, shade, share if road is None else share * (mask == road))
    draw = rng.random()
    if draw < 0.07:
        thickness = np.linspace(rng.uniform(0.4, 0.8), rng.uniform(0.1, 0.4), len(pixels))
        share = thickness.astype(np.float32)[:, None].repeat(pixels.shape[1], 1)
        return _blend(pixels, np.full_like(pixels, rng.integers(140, 220)), share)
    if draw < 0.14:
        lamps = _tint(rng, 1.0, 0.75, 0.4) ** rng.random()  # from white to sodium
        return _graded(pixels, rng.uniform(0.3, 0.8) * lamps, rng.uniform(1.0, 1.7))
    if draw < 0.2:
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        return np.asarray(cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB))
    return pixels


def add_night(rng: Generator, pixels: Pixels, mask: Mask, sky: int) -> Pixels:
    """Lamplight under a black sky. Real nights teach little of it: the teacher is unsure there."""
    lamps = _tint(rng, 1.0, 0.75, 0.4) ** rng.random()
    lit = _graded(pixels, rng.uniform(0.25, 0.8) * lamps, rng.uniform(1.0, 1.8))
    glow = _graded(pixels, log_uniform(rng, 0.02, 0.2) * lamps ** rng.uniform(-0.3, 1), 1.0)
    return _blend(lit, glow, cv2.blur((mask == sky).astype(np.float32), (3, 3)))


def add_noise(rng: Generator, pixels: Pixels, amplitude: int) -> Pixels:
    """Move each value by a whole number of grey levels, evenly from -amplitude to amplitude."""
    noise = rng.integers(-amplitude, amplitude + 1, pixels.shape, dtype=np.int16)
    return (noise + pixels).clip(0, 255).astype(np.uint8)


def _clear_sky(rng: Generator, pixels: Pixels, sky: NDArray[np.bool]) -> Pixels:
    """Turn the sky blue: in many data sets it is overcast or burnt out in every frame."""
    depth = np.linspace(rng.random(), rng.random(), len(pixels), dtype=np.float32)[:, None]
    share = cv2.blur(sky.astype(np.float32), (3, 3)) * depth
    tint = np.array([0.4, 0.6, 0.9]) * rng.uniform(0.85, 1.1) + rng.normal(0, 0.03, 3)
    return _blend(pixels, _graded(pixels, tint, 1.0), share)


def _graded(pixels: Pixels, gains: NDArray, gamma: float, black: float = 0.0) -> Pixels:
    """A tone curve, with a gain for each of red, green and blue."""
    levels = black + (1 - black) * gains * np.linspace(0, 1, 256)[:, None] ** gamma
    table = (levels.clip(0, 1) * 255).round().astype(np.uint8)
    return np.asarray(cv2.LUT(pixels, table[None]))


def _blend(pixels: Pixels, other: Pixels, share_of_other: NDArray) -> Pixels:
    return np.asarray(cv2.blendLinear(other, pixels, share_of_other, 1 - share_of_other))


def _tint(rng: Generator, *gains: float) -> NDArray[np.float64]:
    return np.asarray(gains * np.exp(rng.normal(0, 0.03, 3)))


def _patches(rng: Generator, size: Size) -> NDArray[np.float32]:
    """Smooth noise, stretched sideways as shadows on the ground are seen."""
    coarse = rng.standard_normal((rng.integers(6, 40), rng.integers(2, 8)), np.float32)
    return np.asarray(cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC))


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())
