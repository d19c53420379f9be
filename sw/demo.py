"""A generated drive: we brake to a halt in a street, and an oncoming car passes.

The street is flat painted cards, placed in metres: x to the right, y up and z ahead.
"""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw

from segsnn.hw.limits import MAX_HEIGHT, MAX_WIDTH
from segsnn.sw.frames import Pixels, resize
from segsnn.sw.readers.events import EventSimulator
from segsnn.sw.readers.footage import Footage, numbered
from segsnn.sw.readers.recording import Recording

TRAVEL = (0, 0.6, 0.9, 1, 1, 1, 1, 1)  # the camera's z in each frame
CANVAS = (2 * MAX_WIDTH, 2 * MAX_HEIGHT)  # drawn large and scaled down, to smooth the edges
PROJECTION = np.array([[1200, 0, 640], [0, -1200, 470], [0, 0, 1]])
CAMERA_HEIGHT = 1.3

Colour = tuple[int, int, int]
Point = tuple[float, float, float]


class Card(NamedTuple):
    paint: Image.Image
    corner: Point  # of the paint's top left
    across: Point
    down: Point


def demo_recording() -> Recording:
    street = _street()
    footage = Footage(
        numbered(len(TRAVEL)),
        lambda indices: (partial(_photograph, street, index) for index in indices),
    )
    return Recording(Path("demo"), "demo", footage, range(len(TRAVEL)), None, EventSimulator)


def _photograph(street: list[Card], index: int) -> Pixels:
    camera = np.array([0, CAMERA_HEIGHT, TRAVEL[index]])
    sky = np.linspace((205, 225, 248), (275, 270, 262), CANVAS[1]).clip(0, 255).astype(np.uint8)
    canvas = Image.fromarray(sky[:, None]).resize(CANVAS)
    for card in (*street, *_car((60, 70, 95), 3.1, 11.6 - 0.4 * index)):
        axes = [np.divide(card.across, card.paint.width), np.divide(card.down, card.paint.height)]
        homography = PROJECTION @ np.column_stack([*axes, card.corner - camera])
        seen = cv2.warpPerspective(np.asarray(card.paint), homography, CANVAS)
        layer = Image.fromarray(seen)
        canvas.paste(layer, mask=layer)
    pixels = cv2.GaussianBlur(resize(np.asarray(canvas)), (3, 3), 0.6)
    noise = np.random.default_rng(index).normal(0, 1, pixels.shape)
    return np.asarray((pixels + noise).clip(0, 255), np.uint8)


def _street() -> list[Card]:
    """All that stands still, furthest first."""
    cards = [Card(_ground(), (-9, 0, 73), (18, 0, 0), (0, 0, -70))]
    cards.append(_upright(_house((140, 130, 120)), 0, 70, 18, 9))
    walls = [(150, 132, 110), (112, 84, 70), (165, 155, 138), (128, 105, 85), (140, 135, 128)]
    for block, z in enumerate(range(58, 0, -11)):
        for x, choice in ((-7, block), (8.5, block + 2)):
            height = 8 + choice * 7 % 4
            paint = _house(walls[choice % len(walls)])
            cards.append(Card(paint, (x, height, z), (0, 0, 12), (0, -height, 0)))
    for seed, (x, z) in enumerate([(6, 48), (-4.5, 42), (6.5, 30), (-5, 17)]):
        cards.append(_upright(_tree(seed), x, z, 5.5, 7.5))
    return [*cards, *_car((130, 135, 142), -0.7, 12)]


def _upright(paint: Image.Image, x: float, z: float, width: float, height: float) -> Card:
    return Card(paint, (x - width / 2, height, z), (width, 0, 0), (0, -height, 0))


def _weather(paint: Image.Image, strength: float) -> Image.Image:
    """Mottle at several scales, as no real surface is even."""
    random = np.random.default_rng(0)
    mottle = sum(
        cv2.resize(random.normal(size=(paint.height // n, paint.width // n)), paint.size)
        for n in (2, 6, 20)
    )
    pixels = np.array(paint)
    pixels[..., :3] = (pixels[..., :3] * (1 + strength * np.atleast_3d(mottle))).clip(0, 255)
    return Image.fromarray(pixels)


def _ground() -> Image.Image:
    paint = Image.new("RGBA", (720, 2800), (128, 122, 114))  # 40 pixels a metre
    draw = ImageDraw.Draw(paint)
    for y in range(0, 2800, 30):
        draw.line((0, y, 720, y), (100, 96, 90))
    draw.rectangle((262, -9, 540, 2809), (84, 86, 92), (150, 147, 140), 5)
    draw.rectangle((267, 0, 535, 2800), None, (50, 50, 52), 2)
    for y in range(0, 2800, 200):
        draw.rectangle((400, y, 403, y + 90), (200, 200, 195))
    return _weather(paint, 0.025)


def _house(wall: Colour) -> Image.Image:
    paint = Image.new("RGBA", (360, 300), wall)
    draw = ImageDraw.Draw(paint)
    for y in (22, 112, 206):
        draw.line((0, y - 16, 360, y - 16), (70, 62, 56), 4)
        for x in range(18, 350, 58):
            draw.rectangle((x, y, x + 32, y + 58), (32, 36, 44), (190, 186, 178), 3)
            draw.line((x, y + 28, x + 32, y + 28), (170, 168, 160), 2)
    draw.rectangle((0, 284, 360, 300), (66, 60, 56))
    draw.line((2, 0, 2, 300), (40, 38, 38), 5)
    return _weather(paint, 0.06)


def _tree(seed: int) -> Image.Image:
    random = np.random.default_rng(seed)
    paint = Image.new("RGBA", (220, 300))
    draw = ImageDraw.Draw(paint)
    draw.rectangle((104, 120, 116, 300), (44, 38, 32))
    boughs = random.uniform((55, 45), (165, 175), (24, 2))
    for x, y in boughs.repeat(250, 0) + random.normal(0, 15, (6000, 2)):
        light = random.uniform(0.3, 1.5 - y / 300)
        draw.circle((x, y), 2, tuple(int(light * value) for value in (56, 74, 44)))
    return paint


def _car(body: Colour, x: float, z: float) -> list[Card]:
    """Its shadow, the flank that faces the camera, and its near end."""
    dark, glass = (14, 14, 18), (28, 36, 46)
    end, flank = Image.new("RGBA", (180, 150)), Image.new("RGBA", (400, 150))
    draw = ImageDraw.Draw(end)
    draw.rounded_rectangle((6, 100, 174, 150), 6, dark)
    draw.polygon([(34, 2), (146, 2), (174, 60), (6, 60)], body)
    draw.polygon([(40, 9), (140, 9), (158, 50), (22, 50)], glass)
    draw.rounded_rectangle((0, 52, 179, 122), 14, body)
    draw.line((10, 57, 170, 57), (190, 200, 215), 3)
    draw.rounded_rectangle((2, 98, 177, 124), 8, tuple(value // 2 for value in body))
    draw.rectangle((66, 80, 114, 92), (200, 200, 185))
    for left in (5, 143):
        draw.rounded_rectangle((left, 64, left + 32, 82), 5, (150, 30, 30) if x < 0 else "silver")
    draw = ImageDraw.Draw(flank)
    draw.polygon([(0, 55), (50, 4), (270, 4), (330, 55), (400, 66), (400, 126), (0, 126)], body)
    draw.polygon([(20, 52), (60, 12), (262, 12), (310, 52)], glass)
    for axle in (70, 320):
        draw.circle((axle, 118), 31, "grey", dark, 14)
    shadow = Image.new("RGBA", (64, 64), (*dark, 220))
    return [
        Card(shadow, (x - 1, 0, z + 4), (2, 0, 0), (0, 0, -4.5)),
        Card(_weather(flank, 0.08), (x - 0.85 * np.sign(x), 1.5, z), (0, 0, 4), (0, -1.5, 0)),
        _upright(_weather(end, 0.08), x, z, 1.8, 1.5),
    ]
