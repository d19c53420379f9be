"""The two sums that sizes of maps, rings and tables come from."""

from segsnn.golden.model import Layer


def ceil_div(count: int, size: int) -> int:
    """How many pieces of `size` hold `count`: a map's columns, or a layer's groups of lanes."""
    return -(-count // size)


def reach(layer: Layer) -> int:
    """How many rows above and below its centre a layer reads."""
    return layer.dilation * (layer.kernel // 2)
