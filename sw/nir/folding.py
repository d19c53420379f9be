"""Folds a graph's linear nodes together, to leave one convolution before each layer of neurons.

Where no one convolution will do, relays make one do. A relay is a layer that only copies spikes,
to another place or channel, so that a SEW sum of relays pools or concatenates without loss.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from segsnn.golden.errors import InputError
from segsnn.golden.model import DILATIONS, PIXEL_OFFSET, STRIDES, check_layer_count
from segsnn.sw.nir.core_neurons import plain_neurons
from segsnn.sw.nir.graph import Graph
from segsnn.sw.nir.nodes import MAX_CHANNELS, RING_CHANNELS, Convolution, Floats, Neurons
from segsnn.sw.nir.taps import Taps, bias_after, compose, taps_of


@dataclass(frozen=True, eq=False)
class RealLayer:
    """A `Layer` before quantisation. Its neurons' gain is 1: that is in the weights."""

    name: str
    sources: tuple[str, ...]
    weight: Floats
    bias: Floats
    neurons: Neurons
    stride: int
    dilation: int


class _Term(NamedTuple):
    """Cell i takes `taps[offset]` times the source's cell `stride * i + offset`."""

    source: str
    stride: int
    taps: Taps

    def shares_weights(self, other: "_Term") -> bool:
        return (self.stride, self.taps.keys()) == (other.stride, other.taps.keys()) and all(
            np.array_equal(matrix, other.taps[offset]) for offset, matrix in self.taps.items()
        )


class _Signal(NamedTuple):
    """A node's output: a sum of terms and a bias, on a grid `scale` times coarser than pixels."""

    terms: list[_Term]
    bias: Floats
    scale: int


@dataclass
class Folded:
    """`notes` names each way in which the core will differ from the graph."""

    input: str
    time_steps: int
    layers: dict[str, RealLayer] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def add(self, name: str, signal: _Signal, neurons: Neurons) -> None:
        terms = signal.terms
        if not all(term.shares_weights(terms[0]) for term in terms):
            terms = self._concatenate(name, terms)
        weight, dilation = _kernel(terms[0])
        sources = tuple(term.source for term in terms if term.source != self.input)
        if len(sources) != len(terms):
            if self.layers:
                raise InputError("only the core's first layer reads pixels")
            margin = 1 - weight.shape[2] // 2  # the first layer is always 3x3
            weight = np.pad(weight, [(0, 0), (0, 0), (margin, margin), (margin, margin)])
        if name in self.layers:
            raise InputError(f"a layer named {name!r} is needed twice")
        check_layer_count(len(self.layers) + 1)
        gain, plain = plain_neurons(neurons, self.time_steps)
        self.layers[name] = RealLayer(
            name,
            sources,
            weight * gain[:, None, None, None],
            signal.bias * gain,
            plain,
            terms[0].stride,
            dilation,
        )

    def convolve(self, name: str, signal: _Signal, node: Convolution) -> _Signal:
        taps = taps_of(node)
        terms = signal.terms
        if any(node.padding):
            terms = [each for term in terms for each in self._unpool(term)]
            overlap = any(not 0 <= at < t.stride for t in terms for pair in t.taps for at in pair)
            if overlap or np.abs(signal.bias).max() > 1e-6:
                self.notes.append(
                    f"{name!r} pads its input with zeros, and the core with "
                    + ("mid grey" if terms[0].source == self.input else "silent neurons")
                    + ": the border differs"
                )
        composed = []
        for term in terms:
            product = compose(term.taps, term.stride, taps)
            composed.append(_Term(term.source, term.stride * node.stride, product))
            _kernel(composed[-1])  # refused now, by this node's name
        return _Signal(composed, bias_after(signal.bias, node), signal.scale * node.stride)

    def _unpool(self, term: _Term) -> list[_Term]:
        """A pool of spikes as the sum of one relay for each place in its window."""
        matrix, *others = term.taps.values()
        is_pool = others and all(np.array_equal(matrix, other) for other in others)
        if not is_pool or term.stride == 1 or term.source == self.input:
            return [term]
        copy = np.eye(matrix.shape[1])
        terms = []
        for y, x in term.taps:
            name = f"{term.source}.pool{y}{x}"
            if name not in self.layers:
                self._relay(name, _Term(term.source, term.stride, {(y, x): copy}))
            terms.append(_Term(name, 1, {(0, 0): matrix}))
        return terms

    def _concatenate(self, name: str, terms: list[_Term]) -> list[_Term]:
        """Terms with weights of their own, as relays to channels of their own."""
        stride = min(term.stride for term in terms)
        kinds: list[list[_Term]] = []
        for term in terms:
            if term.stride != stride and term.taps.keys() != {(0, 0)}:
                raise InputError("its inputs differ in stride: a 1x1 shortcut would run")
            if not (same := [kind for kind in kinds if term.shares_weights(kind[0])]):
                kinds.append([term])
            else:
                same[0].append(term)
        empty = [np.zeros_like(next(iter(kind[0].taps.values()))) for kind in kinds]
        ends = np.cumsum([0, *(matrix.shape[1] for matrix in empty)])
        if ends[-1] > MAX_CHANNELS:
            raise InputError(
                f"its inputs have {ends[-1]} channels, and a ring holds {RING_CHANNELS}"
            )
        taps = {
            offset: np.hstack([k[0].taps.get(offset, z) for k, z in zip(kinds, empty, strict=True)])
            for offset in {offset for term in terms for offset in term.taps}
        }
        relays: list[str] = []
        for kind, start, end in zip(kinds, ends, ends[1:], strict=False):
            copy = {(0, 0): np.eye(ends[-1])[:, start:end]}
            for term in kind:
                relays.append(f"{name}.in{len(relays)}")
                self._relay(relays[-1], _Term(term.source, term.stride // stride, copy))
        return [_Term(relay, stride, taps) for relay in relays]

    def _relay(self, name: str, term: _Term) -> None:
        ones = np.ones(len(next(iter(term.taps.values()))))
        self.add(name, _Signal([term], 0 * ones, 0), Neurons(ones, ones, ones / 2))


def fold(graph: Graph) -> Folded:
    """The first layer reads `pixel - 128`, and the last gives the scores."""
    folded = Folded(graph.input, graph.original.steps)
    gain, offset = graph.original.normalisation
    pixels = _Term(graph.input, 1, {(0, 0): np.diag(gain)})
    signals = {graph.input: _Signal([pixels], offset + gain * PIXEL_OFFSET, 1)}
    for name, node in graph.nodes.items():
        try:
            signal = _sum([signals[source] for source in graph.sources[name]])
            if isinstance(node, Convolution):
                signal = folded.convolve(name, signal, node)
            else:
                folded.add(name, signal, node)
                spikes = _Term(name, 1, {(0, 0): np.eye(len(signal.bias))})
                signal = _Signal([spikes], np.zeros_like(signal.bias), signal.scale)
            if name == graph.last and (isinstance(node, Convolution) or node.threshold is not None):
                ones = np.ones_like(signal.bias)
                scores = f"{name}.count" if name in folded.layers else name
                folded.add(scores, signal, Neurons(ones, ones, None))
        except InputError as error:
            raise InputError(f"node {name!r}: {error}") from None
        signals[name] = signal
        for source in graph.spent_after(name):
            del signals[source]
    return folded


def _sum(signals: list[_Signal]) -> _Signal:
    if len({signal.scale for signal in signals}) > 1:
        raise InputError("its inputs differ in size")
    terms: dict[str, _Term] = {}
    for source, stride, taps in (term for signal in signals for term in signal.terms):
        total = terms.setdefault(source, _Term(source, stride, {})).taps
        total |= {offset: total.get(offset, 0) + matrix for offset, matrix in taps.items()}
    bias = np.sum([signal.bias for signal in signals], axis=0)
    return _Signal(list(terms.values()), bias, signals[0].scale)


def _kernel(term: _Term) -> tuple[Floats, int]:
    """The 1x1 or 3x3 weight and the dilation that make up a term."""
    offsets = np.array(list(term.taps))
    dilation, *others = {abs(int(each)) for each in offsets.flat} - {0} or {1}
    widest = max(DILATIONS) if term.stride == 1 else 1
    if others or term.stride not in STRIDES or dilation > widest:
        rows, columns = np.ptp(offsets, axis=0) + 1
        raise InputError(
            f"since the last neurons, the window has grown to {rows}x{columns} with stride "
            f"{term.stride}: one 3x3 convolution, with stride 2 or a dilation up to "
            f"{max(DILATIONS)}, would run"
        )
    side = 3 if offsets.any() else 1
    weight = np.zeros((*next(iter(term.taps.values())).shape, side, side))
    for (y, x), matrix in term.taps.items():
        weight[:, :, y // dilation + side // 2, x // dilation + side // 2] = matrix
    return weight, dilation
