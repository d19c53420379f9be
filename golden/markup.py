"""HTML for notebooks, in which a user's names stay text."""

import base64
import html
import io
from collections.abc import Iterable, Sequence

from PIL import Image

from segsnn.golden.text import printable

Colour = tuple[int, int, int]


class Markup(str):
    """HTML that this module has made. Any other value is shown as it reads."""


def page(*parts: object) -> Markup:
    """Parts below each other. The classes keep MathJax from reading `$...$` as a formula."""
    blocks = (_element("div", part) for part in parts)
    return _element("div", *blocks, attributes=' class="tex2jax_ignore mathjax_ignore"')


def table(headings: Sequence[str], rows: Iterable[Iterable[object]]) -> Markup:
    def line(tag: str, cells: Iterable[object]) -> Markup:
        return _element("tr", *(_element(tag, cell) for cell in cells))

    body = _element("tbody", *(line("td", row) for row in rows))
    return _element("table", _element("thead", line("th", headings)), body)


def picture(image: Image.Image, description: str) -> Markup:
    image.save(png := io.BytesIO(), "PNG")
    encoded = base64.b64encode(png.getvalue()).decode()
    return Markup(f'<img alt="{_html(description)}" src="data:image/png;base64,{encoded}"/>')


def swatch(colour: Colour) -> Markup:
    style = ' style="color: #{:02x}{:02x}{:02x}"'.format(*colour)
    return _element("span", "\N{FULL BLOCK}", attributes=style)


def _element(tag: str, *children: object, attributes: str = "") -> Markup:
    return Markup(f"<{tag}{attributes}>{''.join(map(_html, children))}</{tag}>")


def _html(value: object) -> str:
    if isinstance(value, Markup):
        return value
    return f"{value:,}" if isinstance(value, int) else html.escape(printable(value))
