"""A NIR graph in discrete time, with its nodes in order and the shape of each."""

from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from segsnn.golden.errors import InputError, Option
from segsnn.sw.nir.files import NirFile, nir
from segsnn.sw.nir.nodes import (
    LEAKY_KINDS,
    NEURON_KINDS,
    SYNAPTIC_KINDS,
    Convolution,
    Neurons,
    Shape,
    check_kind,
    check_runs,
    meant_dense_shape,
    to_convolution,
    to_neurons,
    unchanged,
)
from segsnn.sw.nir.obstacles import Obstacles
from segsnn.sw.nir.settings import SNNTORCH_DT, Original

MAX_SENSOR_SIDE = 256
_NORSE_DT = 1e-3
_SPIKINGJELLY_DT = 1e-4
_LOST_SUM = (
    "The exporters of snnTorch and sinabs do not see a `+` in `forward`: "
    "pass the summands to a module as its arguments"
)


@dataclass(frozen=True, eq=False)
class Graph:
    """`nodes` has each node after its `sources`, from the first after the input to the last."""

    input: str
    nodes: dict[str, Convolution | Neurons]
    sources: dict[str, list[str]]
    shapes: dict[str, Shape]
    original: Original

    @property
    def last(self) -> str:
        return next(reversed(self.nodes))

    def spent_after(self, name: str) -> list[str]:
        """The sources of a node that no later node reads."""
        last_readers = {source: each for each in self.nodes for source in self.sources[each]}
        return [source for source in self.sources[name] if last_readers[source] == name]


def discretise(
    file: NirFile, original: Original, obstacles: Obstacles, *, reads_events: bool = False
) -> Graph:
    """Adds to `obstacles`, and raises their refusal if the graph's shape cannot be followed.

    Neurons that the core lacks get a stand-in, so that the caller can look for further obstacles.
    """
    for name, node in file.nodes.items():
        with obstacles.noting(_label(file, name)):
            check_kind(node)
    order, sources = _order(file, obstacles)
    with obstacles.noting():
        original = _with_dt(original, file)
    graph = Graph(order[0], {}, sources, {}, original)
    with obstacles.noting(_label(file, graph.input)):
        sides = np.ravel(file.nodes[graph.input].input_type["input"]).tolist()
        graph.shapes[graph.input] = _sensor(sides) if reads_events else _colours(sides)
    for name in order[1:-1]:
        if all(source in graph.shapes for source in sources[name]):
            with obstacles.noting(_label(file, name)):
                _add(graph, name, file.nodes[name], is_last=name == order[-2])
    if len(order) == 2:
        obstacles.add("there is no node between its input and its output")
    if len(order) == 2 or len(graph.nodes) < len(order) - 2:
        raise obstacles.refusal()
    return graph


def _add(graph: Graph, name: str, node: object, *, is_last: bool) -> None:
    given, *others = {graph.shapes[source] for source in graph.sources[name]}
    if others:
        raise InputError("its inputs differ in their number of channels, or in size")
    if isinstance(node, nir.Delay):  # which is already among the obstacles
        graph.nodes[name], graph.shapes[name] = unchanged(given), given
    elif isinstance(node, NEURON_KINDS):
        ones = np.ones(given.channels)
        graph.nodes[name], graph.shapes[name] = Neurons(ones, ones, ones), given
        graph.nodes[name] = to_neurons(node, given, graph.original, is_last=is_last)
    else:
        if given.size and isinstance(node, nir.Affine | nir.Linear):
            graph.shapes[name] = meant_dense_shape(node.weight, given)  # in case it is refused
        convolution = to_convolution(node, given)
        graph.shapes[name], graph.nodes[name] = convolution.shape_after(given), convolution
        check_runs(convolution, given)


def _label(file: NirFile, name: str) -> str:
    return f"{name!r} ({type(file.nodes[name]).__name__})"


def _colours(sides: list[int]) -> Shape:
    if sides[-3:-2] != [3]:
        raise InputError(
            f"it has shape {sides}, and a segmenter reads RGB, [3, height, width]. "
            f"For a classifier of events, give {Option('samples')}"
        )
    return Shape(3)


def _sensor(sides: list[int]) -> Shape:
    """A flat input is a square sensor, with one polarity or two."""
    if len(sides) < 3:
        shapes = [[each, side, side] for each in (1, 2) for side in range(1, MAX_SENSOR_SIDE + 1)]
        sides = next((each for each in shapes if sides[-1:] == [np.prod(each)]), sides)
    if len(sides) < 3 or sides[-3] not in (1, 2):
        raise InputError(
            f"it has shape {sides}, and a classifier reads events: [2, height, width] with both "
            f"polarities, or [1, height, width]. For a segmenter of frames, give {Option('images')}"
        )
    if not all(1 <= side <= MAX_SENSOR_SIDE for side in sides[-2:]):
        raise InputError(f"it has shape {sides}, and a side may be 1 to {MAX_SENSOR_SIDE}")
    return Shape(int(sides[-3]), (int(sides[-2]), int(sides[-1])))


def _order(file: NirFile, obstacles: Obstacles) -> tuple[list[str], dict[str, list[str]]]:
    """The nodes from the one input to the one output, and the sources of each."""
    sources: dict[str, list[str]] = {name: [] for name in file.nodes}
    faults, order = [], []
    for source, target in sorted(file.edges):
        if lacking := sorted({source, target} - sources.keys()):
            faults.append(f"an edge names {lacking[0]!r}, which is no node")
        elif source in sources[target]:
            faults.append(f"the edge {(source, target)} is there twice")
        else:
            sources[target].append(source)
    try:
        order = list(TopologicalSorter(sources).static_order())
    except CycleError as error:
        faults.append(
            f"nodes {error.args[1][:-1]} form a loop: the core runs feed-forward networks"
        )
    read = {source for source, _ in file.edges}
    astray = []
    for name, node in file.nodes.items():
        is_input, is_output = isinstance(node, nir.Input), isinstance(node, nir.Output)
        if is_input == bool(sources[name]) or is_output == (name in read):
            astray.append(name)
        if is_output and len(sources[name]) > 1:
            faults.append(f"nodes {sources[name]} all lead to the output. {_LOST_SUM}")
    if astray:
        faults.append(f"nodes {astray} are not on a path from input to output. {_LOST_SUM}")
    for kind in (nir.Input, nir.Output):
        if len(ends := [name for name, node in file.nodes.items() if isinstance(node, kind)]) != 1:
            faults.append(f"its {kind.__name__} nodes are {ends}, but the core has one")
    for fault in faults:
        obstacles.add(fault)
    if faults:
        raise obstacles.refusal()
    return order, sources


def _with_dt(original: Original, file: NirFile) -> Original:
    """Fill in the time step that the framework takes. snnTorch's files are known by theirs."""
    if original.dt is not None:
        return original
    nodes = file.nodes.values()
    try:
        leaky = [
            (float(np.min(_membrane_tau(node))), float(np.min(node.r)))
            for node in nodes
            if isinstance(node, LEAKY_KINDS)
        ]
        leakless = [float(np.min(node.r)) for node in nodes if isinstance(node, nir.IF)]
    except (ValueError, TypeError):
        raise InputError("a neuron's tau or r is not an array of numbers") from None
    framework = original.framework
    if not framework and leaky and all(np.isclose(tau / SNNTORCH_DT, r) for tau, r in leaky):
        framework = "snntorch"
    dt = {None: None, "snntorch": SNNTORCH_DT, "norse": _NORSE_DT, "sinabs": 1.0}.get(framework)
    if framework == "norse" and any(tau < 0.999 * _NORSE_DT for tau, _ in leaky):
        dt = _NORSE_DT**2  # Norse 1.1 writes tau * dt, which would be shorter than a step
    if framework == "spikingjelly":
        # Its exporter takes any dt. An IF shows it, and so does a LIF without `decay_input`.
        shown = [1 / r for r in leakless if r > 0] + [tau / r for tau, r in leaky if r > 1]
        dt = shown[0] if shown else _SPIKINGJELLY_DT
    return replace(original, framework=framework, dt=dt)


def _membrane_tau(node: Any) -> Any:
    return node.tau_mem if isinstance(node, SYNAPTIC_KINDS) else node.tau
