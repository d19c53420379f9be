"""What a notebook's reader sees of an object's HTML."""

import base64
import io
from dataclasses import replace
from xml.etree import ElementTree

from PIL import Image

# Markup, an entity, a formula and control characters.
ODD_NAMES = ('<script>alert("x")</script>', "</td>&amp; $x^$", "two\nlines\0")
ODD_NAMES_SHOWN = (*ODD_NAMES[:2], r"two\nlines\x00")


def with_odd_names(model):
    """For a chain of three layers and three classes."""
    layers = tuple(
        replace(layer, name=ODD_NAMES[index], sources=ODD_NAMES[:index][-1:])
        for index, layer in enumerate(model.layers)
    )
    return replace(model, layers=layers, classes=ODD_NAMES, provenance={"<b>": "<i>"})


class Page:
    def __init__(self, shown):
        self.root = ElementTree.fromstring(shown._repr_html_())
        self.text = "".join(self.root.itertext())
        self.tags = {element.tag for element in self.root.iter()}
        self.tables = [
            [["".join(cell.itertext()) for cell in row] for row in table.iterfind("tbody/tr")]
            for table in self.root.iter("table")
        ]
        (source,) = (image.get("src") for image in self.root.iter("img"))
        self.picture = Image.open(io.BytesIO(base64.b64decode(source.split(",")[1])))

    def has_only_its_own_markup(self):
        own = {"div", "img", "span", "table", "thead", "tbody", "tr", "th", "td"}
        return self.tags <= own and "mathjax_ignore" in self.root.get("class").split()
