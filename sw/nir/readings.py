"""Runs a classifier's graph on recordings: to learn how it was meant, and to hold a model to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from segsnn.golden.errors import InputError
from segsnn.golden.model import Model
from segsnn.sw.classifying.classifier import Classifier
from segsnn.sw.nir.calibrating import BATCH
from segsnn.sw.nir.graph import Graph
from segsnn.sw.nir.nodes import Neurons
from segsnn.sw.nir.running import node_outputs

_CHANCE = 2  # standard deviations by which a wrong reading may lead
_LEAST_ACCURACY = 50.0  # per cent; below it, a setting is more likely wrong than the network


@dataclass(frozen=True)
class ClassAgreement:
    """In per cent of the recordings. The accuracies are by the names of their folders."""

    recordings: int
    same_class: float
    graph_accuracy: float
    accuracy: float
    silent: list[str]  # nodes that never fire in the graph itself

    def notes(self) -> list[str]:
        check = "check the time steps, the reset, the framework and dt"
        if self.silent:
            return [f"{self.silent} never fire in the graph itself: {check}"]
        if self.graph_accuracy < _LEAST_ACCURACY:
            return [f"the graph itself gets most samples wrong: {check}, and the classes' order"]
        return []


class _Run(NamedTuple):
    classes: NDArray[np.intp]
    rates: dict[str, float]  # the share of each node's neurons that fire in a step


def as_read(graph: Graph, counts: NDArray[np.uint8]) -> Tensor:
    """Counts by recording as the graph's input, [T, recordings, polarity, y, x]."""
    inputs = torch.from_numpy(counts).transpose(0, 1)
    return inputs.clamp(max=1) if graph.original.event_input == "binary" else inputs


def best_reading(
    graphs: Sequence[Graph], counts: NDArray[np.uint8], labels: Sequence[int]
) -> tuple[Graph, list[float]]:
    """The first that the most accurate beats by no more than chance, and its rates of spikes."""
    runs = [_run(graph, counts) for graph in graphs]
    is_right = np.array([run.classes == labels for run in runs], int)
    # A sign test, on the recordings that only one of two readings gets right.
    leads = is_right[is_right.sum(1).argmax()] - is_right
    best = int(np.argmax(leads.sum(1) <= _CHANCE * np.sqrt(np.abs(leads).sum(1))))
    return graphs[best], [float(np.mean(counts > 0)), *runs[best].rates.values()]


def compare(
    graph: Graph, model: Model, counts: NDArray[np.uint8], labels: Sequence[int]
) -> ClassAgreement:
    wanted, rates = _run(graph, counts)
    found = np.array([each.class_id for each in Classifier(model=model).run(counts)])
    return ClassAgreement(
        recordings=len(counts),
        same_class=100 * float(np.mean(found == wanted)),
        graph_accuracy=100 * float(np.mean(wanted == labels)),
        accuracy=100 * float(np.mean(found == labels)),
        silent=[name for name, rate in rates.items() if not rate],
    )


def _run(graph: Graph, counts: NDArray[np.uint8]) -> _Run:
    classes, rates = [], dict[str, float]()
    for batch in torch.split(as_read(graph, counts), BATCH, 1):
        for name, output in node_outputs(graph, batch.float()):
            if isinstance(node := graph.nodes[name], Neurons) and node.threshold is not None:
                share = int(output.count_nonzero()) / output[:, 0].numel() / len(counts)
                rates[name] = rates.get(name, 0) + share
        if not (scores := output.sum(0).flatten(1)).isfinite().all():
            raise InputError("its scores overflow on these recordings")
        classes.append(scores.numpy().argmax(1))
    return _Run(np.concatenate(classes), rates)
