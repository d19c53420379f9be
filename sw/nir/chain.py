"""A classifier's graph as a chain of stages, each one convolution of any shape and its neurons."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from segsnn.golden.errors import InputError
from segsnn.sw.nir.core_neurons import plain_neurons
from segsnn.sw.nir.graph import Graph
from segsnn.sw.nir.nodes import Convolution, Neurons, Pair, Shape, Sides, unchanged
from segsnn.sw.nir.obstacles import Obstacles
from segsnn.sw.nir.taps import bias_after, compose, taps_of

MAX_WEIGHTS = 4_000_000  # of a stage: far more than a core holds, and few enough to work with
POOL_SUFFIX = ".pool"
_JUST_UNDER_ONE = 1 - 1e-5  # neurons fire only above their threshold


@dataclass(frozen=True, eq=False)
class Stage:
    """Sums each square of `pool` inputs, convolves the sums, and feeds neurons of gain 1."""

    name: str
    given: Shape  # before the pool
    pool: int
    convolution: Convolution  # with no groups and no dilation
    size: Pair  # of the neurons, which may be fewer than the convolution has room for
    neurons: Neurons
    rate: float = 0.05  # the share of its inputs that fire in a step; typical, until it is measured
    pads_exactly: bool = True  # or may read, past its input, the spare neurons of the last cells

    @property
    def channels(self) -> int:
        return len(self.convolution.bias)

    @property
    def fires(self) -> bool:
        return self.neurons.threshold is not None


def stages_of(graph: Graph, obstacles: Obstacles) -> list[Stage]:
    """The last gives the scores. Raises the refusal of `obstacles` if the graph is no chain."""
    joins = [name for name in graph.nodes if len(graph.sources[name]) > 1]
    for name in joins:
        obstacles.add("it sums branches, and a classifier must be one chain of nodes", repr(name))
    if joins:
        raise obstacles.refusal()
    if (size := graph.shapes[graph.last].size) != (1, 1):
        obstacles.add(f"it ends in a map of size {size}, not one score a class", repr(graph.last))
    stages, linear, given = [], dict[str, Convolution](), graph.shapes[graph.input]
    for name, node in graph.nodes.items():
        if isinstance(node, Neurons):
            gain, plain = plain_neurons(node, graph.original.time_steps or 1)
            stages.append(_stage(name, given, linear, replace(plain, gain=gain), obstacles))
            linear, given = {}, graph.shapes[name]
        elif not _changes_nothing(node):
            linear[name] = node
    last = None if linear or len(stages) < 2 else stages[-1].neurons
    if last and last.several and last.decay.min() == 1:
        # Such neurons only count their current in thresholds, and the read-out does that finer.
        node, levels = stages[-1].convolution, np.asarray(last.threshold)
        counted = replace(node, weight=(node.weight.T / levels).T, bias=node.bias / levels)
        summing = Neurons(last.decay, last.gain, None)
        stages[-1] = replace(stages[-1], convolution=counted, neurons=summing)
    if linear or not stages or stages[-1].fires:
        ones = np.ones(graph.shapes[graph.last].channels)
        name = graph.last if linear else f"{graph.last}.count"
        stages.append(_stage(name, given, linear, Neurons(ones, ones, None), obstacles))
    if len(stages) == 1:  # the core's scores come from a layer of spikes
        obstacles.add("it has no layer of spiking neurons before its scores")
    return _trimmed(stages)


def copying_stage(reader: Stage, name: str, pool: int = 1) -> Stage:
    """Passes on what `reader` reads, as many spikes as each square of `pool` has."""
    ones = np.ones(reader.given.channels)
    copy = Convolution(np.diag(ones)[..., None, None], 0 * ones)
    rows, columns = (side // pool for side in reader.given.size or (0, 0))
    counting = Neurons(ones, ones, ones * _JUST_UNDER_ONE, ones, several=True)
    return Stage(name, reader.given, pool, copy, (rows, columns), counting, reader.rate)


def with_spiking_pools(stages: list[Stage]) -> Iterator[list[Stage]]:
    """`stages`, then the same with ever more of its pools as stages of their own, the last first.

    A map of pooled spikes is a fraction of the size. But the core fires once a step, so it then
    passes a count on over several.
    """
    yield stages
    for index in range(len(stages) - 1, 0, -1):
        if (reader := stages[index]).pool > 1:
            pool = copying_stage(reader, f"{stages[index - 1].name}{POOL_SUFFIX}", reader.pool)
            given, rate = reader.given._replace(size=pool.size), reader.rate * reader.pool
            pooled = replace(reader, given=given, pool=1, rate=rate)
            yield (stages := [*stages[:index], pool, pooled, *stages[index + 1 :]])


def _stage(
    name: str, given: Shape, linear: dict[str, Convolution], neurons: Neurons, obstacles: Obstacles
) -> Stage:
    taps, bias = taps_of(unchanged(given)), np.zeros(given.channels)
    pool, stride, shape = 1, 1, given
    for label, node in linear.items():
        is_pointwise = taps.keys() == {(0, 0)} and stride == 1
        shape = node.shape_after(shape)
        if is_pointwise and _is_pool(node):
            pool *= node.stride
            bias = bias * node.stride**2
            node = replace(node, weight=node.weight[..., :1, :1], stride=1)
        if any(node.padding) and (bias.any() or not is_pointwise):
            obstacles.add(
                "it pads the output of another linear node: neurons between them would run",
                repr(label),
            )
        window = np.ptp(list(taps), axis=0) + node.spans * stride + 1
        if window.prod() * given.channels * shape.channels > MAX_WEIGHTS:
            obstacles.add(
                f"it needs over {MAX_WEIGHTS:,} weights, far past the core's", repr(label)
            )
            raise obstacles.refusal()
        taps, bias = compose(taps, stride, taps_of(node)), bias_after(bias, node)
        stride *= node.stride
    first = np.min(list(taps), axis=0)
    weight = np.zeros((shape.channels, given.channels, *(np.ptp(list(taps), axis=0) + 1)))
    for offset, matrix in taps.items():
        weight[:, :, *(offset - first)] = matrix * neurons.gain[:, None]
    if not np.isfinite(weight).all() or shape.size is None:
        raise InputError(f"node {name!r}: the product of the weights before it is not finite")
    convolution = Convolution(weight, bias * neurons.gain, stride, (-int(first[0]), -int(first[1])))
    plain = replace(neurons, gain=np.ones_like(neurons.gain))
    return Stage(name, given, pool, convolution, shape.size, plain)


def _changes_nothing(node: Convolution) -> bool:
    """As a `Flatten` does."""
    by_itself = node.weight.shape == (node.groups, 1, 1, 1) and node.stride == 1
    return by_itself and not any(node.padding) and (node.weight == 1).all() and not node.bias.any()


def _is_pool(node: Convolution) -> bool:
    """Whether it sums squares that tile its input, with one weight for all places in a square."""
    tiles = node.weight.shape[2:] == (node.stride, node.stride) and node.dilation == (1, 1)
    return tiles and not any(node.padding) and (node.weight == node.weight[..., :1, :1]).all()


def _trimmed(stages: list[Stage]) -> list[Stage]:
    """Without the last rows and columns of neurons that nothing reads, as a pool leaves some."""
    *earlier, reader = stages
    if not earlier:
        return stages
    kept = np.minimum(pooled_size(reader), last_read(reader) + 1).clip(min=1) * reader.pool
    size = int(kept[0]), int(kept[1])
    reader = replace(reader, given=reader.given._replace(size=size))
    return [*_trimmed([*earlier[:-1], replace(earlier[-1], size=size)]), reader]


def pooled_size(stage: Stage) -> Sides:
    return np.floor_divide(np.asarray(stage.given.size, np.int64), stage.pool)


def last_read(stage: Stage) -> Sides:
    """The last row and column of the pooled input that the stage reads. It may be padding."""
    node = stage.convolution
    return np.asarray(np.subtract(stage.size, 1) * node.stride + node.spans - node.padding)
