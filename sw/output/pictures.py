"""Masks as pictures."""

from collections.abc import Iterable
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from segsnn.golden.model import Model
from segsnn.golden.text import printable
from segsnn.hw.limits import MAX_HEIGHT, MAX_WIDTH, MIN_SIDE
from segsnn.sw.frames import Frame, Pixels, size_of
from segsnn.sw.gating.result import FrameResult
from segsnn.sw.output.tint import coloured, tinted
from segsnn.sw.scaling import scale_box

EVENT_COLOUR = (0, 255, 230)
SEGMENTED_COLOUR = "yellow"
LINE = 24  # pixels, of the legend
_FONT = ImageFont.load_default(13)


def palette_mask(mask: NDArray[np.uint8], colours: Iterable[tuple[int, int, int]]) -> Image.Image:
    """Class ids to a program, and colours to a person."""
    image = Image.fromarray(mask)
    # Pillow saves only as many bits as the palette needs, which would cut an id of 255 short.
    image.putpalette(bytes(chain(*colours)).ljust(3 * 256, b"\0"))
    return image


def overlay(frame: Frame, result: FrameResult, model: Model) -> Image.Image:
    """The frame with its events and regions, beside the mask over it, above a legend."""
    shows_events = frame.events.span  # as a window's pixels do
    left = (
        _panel(Image.fromarray(frame.pixels)) if shows_events else _with_events(frame.pixels, frame)
    )
    panels = [_with_regions(left, result), _tinted(frame, result, model)]
    return _above_legend(panels, model, np.unique(result.mask).tolist())


def video_picture(frame: Frame, result: FrameResult, model: Model, caption: str) -> Image.Image:
    """The frame, its events under `caption`, and the mask with its regions."""
    events = _with_events(np.zeros_like(frame.pixels), frame)
    _write(ImageDraw.Draw(events), (5, 3), caption, "white")
    panels = [_panel(Image.fromarray(frame.pixels)), events]
    panels.append(_with_regions(_tinted(frame, result, model), result))
    return _above_legend(panels, model, range(len(model.classes)))


def mask_picture(result: FrameResult) -> Image.Image:
    """The mask in its classes' colours, with the regions if there are several."""
    panel = _panel(Image.fromarray(coloured(result.mask, result.model.colours)))
    return _with_regions(panel, result) if len(result.regions) > 1 else panel


def _panel(image: Image.Image) -> Image.Image:
    """As large as fits the core, and like the network's frame never thinner than it takes."""
    zoom = min(MAX_WIDTH / image.width, MAX_HEIGHT / image.height)
    width, height = (max(round(side * zoom), MIN_SIDE) for side in image.size)
    return image.resize((width, height), Image.Resampling.NEAREST)


def _with_events(background: Pixels, frame: Frame) -> Image.Image:
    marked, places = background.copy(), (frame.events.y, frame.events.x)
    marked[places] = marked[places] // 3 + np.array(EVENT_COLOUR, np.uint8) // 3 * 2
    return _panel(Image.fromarray(marked))


def _tinted(frame: Frame, result: FrameResult, model: Model) -> Image.Image:
    return _panel(Image.fromarray(tinted(frame.pixels, result.mask, model.colours)))


def _with_regions(panel: Image.Image, result: FrameResult) -> Image.Image:
    """Segmented regions come last, so that their outlines lie on top."""
    draw = ImageDraw.Draw(panel)
    for region in sorted(result.regions, key=lambda region: region.segmented):
        x0, y0, x1, y1 = scale_box(region.box, size_of(result.mask), panel.size)
        label, colour = ("segmented", SEGMENTED_COLOUR) if region.segmented else ("reused", "white")
        draw.rectangle((x0, y0, x1 - 1, y1 - 1), outline=colour, width=1 + 2 * region.segmented)
        _write(draw, (x0 + 5, y0 + 4), label if x1 - x0 >= 70 else label[0], colour)
    return panel


def _write(draw: ImageDraw.ImageDraw, place: tuple[float, float], text: str, colour: str) -> None:
    draw.text(place, text, colour, _FONT, stroke_width=2, stroke_fill="black")


def _above_legend(panels: list[Image.Image], model: Model, ids: Iterable[int]) -> Image.Image:
    width, height = panels[0].size
    picture = Image.new("RGB", (len(panels) * width, height + LINE * len(model.classes)), "white")
    for index, panel in enumerate(panels):
        picture.paste(panel, (index * width, 0))
    draw, x, y = ImageDraw.Draw(picture), 0.0, height
    for index in ids:
        name = printable(model.classes[index])
        width = 2 * LINE + int(_FONT.getlength(name))
        if x and x + width > picture.width:
            x, y = 0, y + LINE
        draw.rectangle((x + 4, y + 4, x + LINE - 4, y + LINE - 4), model.colours[index])
        draw.text((x + LINE, y + 4), name, "black", _FONT)
        x += width
    return picture.crop((0, 0, picture.width, y + LINE))
