"""However a chain is laid out for the core, it gives the scores of the graph as it was written."""

from dataclasses import replace

import nir
import numpy as np
import pytest
import torch

from segsnn.golden import arithmetic
from segsnn.golden.inputs import SpikeInput
from segsnn.golden.model import Model
from segsnn.hw.limits import Limits
from segsnn.sw.nir import planning
from segsnn.sw.nir.chain import stages_of
from segsnn.sw.nir.files import read_nir
from segsnn.sw.nir.graph import discretise
from segsnn.sw.nir.obstacles import Obstacles
from segsnn.sw.nir.running import node_outputs
from segsnn.sw.nir.settings import Original
from tests.sw.nir.classifiers import conv, flatten, neurons, pool, write

STEPS = 3


def random_chain(rng):
    """Whole weights, and every kind of window: the shape of the input, and the nodes."""
    shape = 2, *rng.integers(12, 23, 2)
    nodes, channels, size = [], 2, np.array(shape[1:])

    def window(node, kernel, stride, padding=0):
        nonlocal size
        nodes.append(node)
        size = (size + 2 * padding - kernel) // stride + 1

    for _ in range(rng.integers(1, 4)):
        if size.min() > 5 and (side := int(rng.choice([1, 2, 2, 3]))) > 1:
            window(pool(side), side, side)
        kernel = rng.integers(1, min(5, size.min()) + 1, 2)
        stride, padding = int(rng.choice([1, 1, 1, 2, 3])), int(rng.integers(kernel.min() // 2 + 1))
        weight = rng.integers(-2, 4, (rng.integers(2, 4), channels, *kernel)).astype(float)
        window(conv(weight, stride, padding, rng.integers(2)), kernel, stride, padding)
        if size.min() > 3 and rng.random() < 0.3:
            window(pool(2, stride=(stride := int(rng.integers(1, 3)))), 2, stride)
        nodes.append(neurons(int(np.abs(weight).mean() * weight[0].size / 4) + 1.5))
        channels = len(weight)
    if size.min() > 1 and rng.random() < 0.5:
        window(pool(), 2, 2)
    dense = rng.integers(-3, 4, (3, channels * size.prod())).astype(float)
    return shape, [*nodes, flatten(), nir.Linear(dense)]


def exact_numbers(stage):
    node, blank = stage.convolution, planning.blank_neurons(stage)
    threshold = np.ceil(stage.neurons.threshold).astype(np.int32) if stage.fires else None
    return planning.Numbers(
        node.weight, replace(blank, bias=node.bias.astype(np.int32), threshold=threshold)
    )


@pytest.fixture
def any_plans(monkeypatch):
    """A few plans by chance, in place of the best."""
    rng = np.random.default_rng(0)

    def some(found):
        return [found[index] for index in rng.permutation(len(found))[:3]]

    monkeypatch.setattr(planning, "_undominated", some)


def test_every_layout_is_exact(tmp_path, any_plans):
    seen, lively = set(), 0
    for seed in range(24):
        rng = np.random.default_rng(seed)
        shape, nodes = random_chain(rng)
        file, obstacles = read_nir(write(tmp_path / f"{seed}.nir", nodes, shape)), Obstacles()
        original = Original(time_steps=STEPS, reset="zero")
        graph = discretise(file, original, obstacles, reads_events=True)
        stages = stages_of(graph, obstacles)
        assert not obstacles
        reads = SpikeInput(height=int(shape[1]), width=int(shape[2]), levels=1 + seed % 2)
        counts = rng.binomial(reads.levels, 0.15, (STEPS, *shape))
        *_, (_, scores) = node_outputs(graph, torch.tensor(counts).float()[:, None])
        wanted = scores.sum(0).ravel().tolist()
        lively += any(wanted)
        for plan in planning.plans(stages, reads, Limits()):
            model = Model(
                layers=plan.layers([exact_numbers(stage) for stage in stages]),
                classes=("a", "b", "c"),
                colours=((0, 0, 0),) * 3,
                time_steps=STEPS,
                input=plan.input,
            )
            found = arithmetic.infer(model, plan.input.spikes(counts)).scores
            assert found.ravel().tolist() == wanted, seed
            for each in plan.placements:
                kinds = {
                    "relay": each.is_relay,
                    "parts": each.writes.part_count > 1 and not each.writes.pooled,
                    "pooled": each.writes.pooled,
                    "margin": each.reads.margin,
                    "origin": any(each.origin),
                    "overhang": not each.reads.clean,
                }
                seen |= {kind for kind, is_used in kinds.items() if is_used}
    assert lively >= 20 and seen == set(kinds)
