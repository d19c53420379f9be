"""Rewrites a stage of any kernel, stride and pool, exactly, as the core's 1x1 and 3x3 layers.

A map is stored with each square of pixels, a *cell*, as the channels of one place. Three cells
then span a wide kernel, a stride becomes a smaller cell, and a dense layer reads 3x3 large ones.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from segsnn.golden.model import STRIDES, Layer
from segsnn.sw.compiler.sizes import ceil_div
from segsnn.sw.nir.chain import Stage, last_read, pooled_size
from segsnn.sw.nir.nodes import Floats, Pair


@dataclass(frozen=True)
class Layout:
    """How a map lies on the core.

    cell      the side of a cell, in pixels
    extent    the rows and columns of a cell that have channels: fewer if the map is smaller
    grid      the rows and columns of cells
    channels  of one pixel
    clean     whether all that lies in the last cells past the map is silent, as padding must be
    parts     pixels that the reader pools anyway are in this many summed layers, not in channels
              of one, so that they share their weights
    pooled    those parts are one layer, which the core pools
    margin    silent pixels before the first row and column, which only the input has
    """

    cell: int
    extent: Pair
    grid: Pair
    channels: int
    clean: bool
    parts: Pair = (1, 1)
    pooled: bool = False
    margin: int = 0

    @property
    def part_count(self) -> int:
        return self.parts[0] * self.parts[1]

    @property
    def part_channels(self) -> int:
        return self.extent[0] * self.extent[1] * self.channels // self.part_count


class Placement(NamedTuple):
    """A stage as layers that read one layout and write another."""

    stage: Stage
    reads: Layout
    writes: Layout
    kernel: int
    stride: int
    origin: Pair
    is_relay: bool

    @property
    def overhangs(self) -> bool:
        """Whether it reads spare neurons where it should read padding."""
        return any(_overhangs(self.stage, self.reads, self.neurons.cell, axis) for axis in range(2))

    @property
    def neurons(self) -> Layout:
        """What it writes, before the core's pool."""
        if not self.writes.pooled:
            return self.writes
        return Layout(1, (1, 1), self.stage.size, self.stage.channels, clean=True)


def placements(
    stage: Stage, reads: Layout, next_pool: int, *, is_relay: bool = False
) -> Iterator[Placement]:
    """Every way to run `stage` on that layout, for a reader that pools by `next_pool`."""
    step = stage.convolution.stride * stage.pool
    cells = {
        stride * reads.cell // step: stride for stride in STRIDES if stride * reads.cell % step == 0
    }
    whole = max(stage.size)  # one cell for the whole map suits any stride
    for cell, stride in [*(each for each in cells.items() if each[0] < whole), (whole, 1)]:
        windows = [_window(stage, reads, cell, stride, axis) for axis in range(2)]
        if windows[0] is None or windows[1] is None or (is_relay and cell <= reads.cell):
            continue
        (top, down), (left, across) = windows[0], windows[1]
        kernel = max(down, across)
        for writes in layouts(stage, cell, next_pool, stays_clean=is_relay and reads.clean):
            if stride == 1 or not writes.pooled:  # the core cannot do both
                yield Placement(stage, reads, writes, kernel, stride, (top, left), is_relay)


def layouts(stage: Stage, cell: int, pool: int, *, stays_clean: bool) -> Iterator[Layout]:
    """Each way to store a stage's spikes in such cells, for a reader that pools by `pool`."""
    rows, columns = stage.size
    extent = min(cell, rows), min(cell, columns)
    grid = ceil_div(rows, cell), ceil_div(columns, cell)
    clean = stays_clean or rows % extent[0] == columns % extent[1] == 0
    yield (layout := Layout(cell, extent, grid, stage.channels, clean))
    for side in range(2, pool + 1):
        if pool % side == layout.cell % side == 0:
            yield from (replace(layout, parts=(side, across)) for across in (1, side))
    if layout.cell == 1 and pool % 2 == 0:
        grid = layout.grid[0] // 2, layout.grid[1] // 2
        yield replace(layout, cell=2, extent=(2, 2), grid=grid, parts=(2, 2), pooled=True)


def _window(stage: Stage, reads: Layout, cell: int, stride: int, axis: int) -> Pair | None:
    """The origin and the kernel that hold what one cell of neurons reads, if any do."""
    node, pool, side = stage.convolution, stage.pool, stage.size[axis]
    first = -node.padding[axis] * pool
    last = first + ((min(cell, side) - 1) * node.stride + node.weight.shape[2 + axis]) * pool - 1
    given = int(pooled_size(stage)[axis])
    if side <= cell:  # weights that no other cell shares can leave out what is past the map
        first, last = max(first, 0), min(last, given * pool - 1)
    if stage.pads_exactly and _overhangs(stage, reads, cell, axis):
        return None
    first, last = ((pixel + reads.margin) // reads.cell for pixel in (first, last))
    for kernel in (1, 3):
        for origin in (0, 1):
            has_room = origin + stride * (ceil_div(side, cell) - 1) < reads.grid[axis]
            if has_room and origin - kernel // 2 <= first and last <= origin + kernel // 2:
                return origin, kernel
    return None


def _overhangs(stage: Stage, reads: Layout, cell: int, axis: int) -> bool:
    is_shared = stage.size[axis] > cell
    return is_shared and not reads.clean and last_read(stage)[axis] >= pooled_size(stage)[axis]


def layers_of(
    placement: Placement, weight: Floats, neurons: Layer, sources: Sequence[str]
) -> list[Layer]:
    """`weight` is the stage's in whole numbers, and `neurons` has all else by channel."""
    writes, layers = placement.neurons, []
    with_zeros = np.pad(weight.astype(np.int8), [(0, 0), (0, 0), (0, 1), (0, 1)])
    for part in np.ndindex(*writes.parts):
        down, across = (_kernel_indices(placement, part[axis], axis) for axis in range(2))
        # [out, in], then [pixel written, tap, pixel read] for the rows and for the columns
        spread = with_zeros[:, :, down][..., across].transpose(2, 5, 0, 4, 7, 1, 3, 6)
        kernels = spread.reshape(writes.part_channels, -1, placement.kernel, placement.kernel)
        levels = placement.reads.part_channels // kernels.shape[1]  # of the input's counts
        by_channel = {
            name: np.tile(values, len(down) * len(across))
            for name, values in neurons.arrays.items()
        }
        suffix = ".{}{}".format(*part) if writes.part_count > 1 else ""
        layers.append(
            replace(
                neurons,
                name=placement.stage.name + suffix,
                sources=tuple(sources),
                stride=placement.stride,
                origin=placement.origin,
                size=writes.grid,
                pool=2 if placement.writes.pooled else 1,
                **by_channel | {"weight": np.tile(kernels, (1, levels, 1, 1))},  # type: ignore[arg-type]
            )
        )
    return layers


def _kernel_indices(placement: Placement, part: int, axis: int) -> np.ndarray:
    """[pixel written, tap, pixel read]: the stage's row or column of weights, or -1 for none."""
    stage, reads, writes = placement.stage, placement.reads, placement.neurons
    node = stage.convolution
    written = np.arange(part, writes.extent[axis], writes.parts[axis])[:, None, None]
    cells = placement.origin[axis] - placement.kernel // 2 + np.arange(placement.kernel)[:, None]
    pixels = cells * reads.cell + np.arange(0, reads.extent[axis], reads.parts[axis]) - reads.margin
    pooled = pixels // stage.pool
    index = pooled + node.padding[axis] - written * node.stride
    is_read = (index >= 0) & (index < node.weight.shape[2 + axis])
    if writes.grid[axis] == 1:
        is_read &= (pooled >= 0) & (pooled < pooled_size(stage)[axis])
    return np.where(is_read, index, -1)
