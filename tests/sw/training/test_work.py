"""The work that training pays for, against the cycles that the gateware's engines spend."""

from contextlib import closing

import numpy as np
import pytest
import torch

from segsnn.golden.architecture import shapes_of
from segsnn.golden.integer import IntegerNetwork
from segsnn.hw.core.messages import EngineState
from segsnn.hw.limits import CORES
from segsnn.sim.pipe import SimulatedPipe
from segsnn.sw.compiler import Program
from segsnn.sw.device.driver import Driver
from segsnn.sw.training.work import engine_cycles
from tests.networks import conv, random_model, textured

CONTROL_STEPS = 3  # with which a job loads its biases and thresholds, and ends


@pytest.mark.parametrize("core", ["small", "full"])
def test_each_layers_work_is_the_simulators(core):
    limits = CORES[core]
    two_groups = limits.lanes + 8
    shape = [
        conv("stem", "", 8, stride=2),
        conv("a", "stem", two_groups, stride=2),
        conv("b", "a", two_groups, dilation=3),
        conv("pointwise", "a b", 12, kernel=1),
        conv("strided", "a b", 12, kernel=1, stride=2),
        conv("down", "pointwise", 12, stride=2),
        conv("scores", "strided down", 5),
    ]
    model, image = random_model(shape, np.random.default_rng(0), rate=0.35), textured(0, 320, 40)
    with closing(SimulatedPipe(limits)) as pipe:
        Driver(pipe, model).segment([image])
        busy = pipe.take_profile()[..., [EngineState.SILENT, EngineState.SPIKES]].sum(axis=(0, 2))

    trains = IntegerNetwork(model).spike_trains(image)
    spikes = {name: torch.tensor(train).float() for name, train in trains.items()}
    stem, *shapes = shapes_of(model)
    tasks = Program(model, limits).tasks
    for layer in shapes:
        own = [task.number for task in tasks if task.layer.name == layer.name]
        jobs = len(own) * -(-trains[layer.sources[0]].shape[2] // layer.stride)
        paid_for = engine_cycles((stem, layer), spikes, limits)
        beyond_the_rows_ends = jobs * layer.dilation
        least = paid_for + beyond_the_rows_ends
        # Scanners that wait for their words fall out of step, which takes a few cycles more.
        assert least <= busy[own].sum() <= 1.05 * least + jobs * CONTROL_STEPS, layer
