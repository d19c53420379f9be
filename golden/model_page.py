"""A model as a notebook shows it: a diagram, and tables of its layers, classes and origin."""

from PIL import Image, ImageDraw, ImageFont

from segsnn.golden import markup
from segsnn.golden.model import LAYER_HEADINGS, Model, layer_scales
from segsnn.golden.text import printable

# The diagram's measures, in pixels. It has a row for each layer.
WIDTH, ROW, LONGEST_BAR = 520, 22, 220
ARC_PER_ROW, WIDEST_ARC = 14, 70
BAR_COLOURS = {2: "#c6dbef", 4: "#6baed6", 8: "#2171b5", 16: "#08306b"}  # by scale


def model_page(model: Model) -> str:
    classes = zip(model.classes, map(markup.swatch, model.colours), strict=True)
    return markup.page(
        model.summary,
        markup.picture(diagram(model), "the layers, and which of them each reads"),
        markup.table(LAYER_HEADINGS, model.layer_rows()),
        markup.table(("id", "class", "colour"), ((i, *each) for i, each in enumerate(classes))),
        *(f"{key}: {value}" for key, value in model.provenance.items()),
    )


def diagram(model: Model) -> Image.Image:
    """A bar for each layer, as long as its channels, and an arc down from each of its sources."""
    image = Image.new("RGB", (WIDTH, ROW * len(model.layers)), "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(13)
    rows = {layer.name: row for row, layer in enumerate(model.layers)}
    scales, most = layer_scales(model.layers), max(layer.channels for layer in model.layers)
    sizes = [row[LAYER_HEADINGS.index("size")] for row in model.layer_rows()]
    for row, layer in enumerate(model.layers):
        y, scale = ROW * row + ROW // 2, scales[layer.name]
        for source in layer.sources:
            apart = row - rows[source]
            reach = min(ARC_PER_ROW * apart, WIDEST_ARC)
            draw.arc((WIDEST_ARC - reach, y - ROW * apart, WIDEST_ARC + reach, y), 90, 270, "grey")
        end = WIDEST_ARC + LONGEST_BAR * layer.channels // most
        draw.rectangle((WIDEST_ARC, y - 7, end, y + 7), BAR_COLOURS.get(scale, "silver"))
        label = f"{printable(layer.name)}: {layer.channels} at {sizes[row]}"
        draw.text((end + 6, y), label, "black", font, anchor="lm")
    return image
