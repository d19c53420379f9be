"""A convolution as a matrix for each offset that it reads, in which form two compose."""

import numpy as np

from segsnn.sw.nir.nodes import Convolution, Floats, Pair

Taps = dict[Pair, Floats]  # [out, in], by the offset in rows and columns that it reads


def taps_of(node: Convolution) -> Taps:
    outputs, inputs, rows, columns = node.weight.shape
    group = np.arange(outputs) // (outputs // node.groups)
    dense = np.zeros((outputs, node.groups, inputs, rows, columns))
    dense[np.arange(outputs), group] = node.weight
    (down, across), (top, left) = node.dilation, node.padding
    return {
        (y * down - top, x * across - left): dense[..., y, x].reshape(outputs, -1)
        for y, x in np.ndindex(rows, columns)
    }


def compose(inner: Taps, stride: int, outer: Taps) -> Taps:
    """`outer` applied to the output of `inner`, which has that stride."""
    product: Taps = {}
    for (y, x), second in outer.items():
        for (dy, dx), first in inner.items():
            offset = y * stride + dy, x * stride + dx
            product[offset] = product.get(offset, 0) + second @ first
    return product


def bias_after(bias: Floats, node: Convolution) -> Floats:
    """What `node` makes of a constant input, away from the border."""
    return np.asarray(node.bias + sum(matrix @ bias for matrix in taps_of(node).values()))
