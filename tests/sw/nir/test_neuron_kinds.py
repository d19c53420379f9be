"""Neurons that the core has only something like: held to their libraries, then imported."""

from dataclasses import replace

import nir
import numpy as np
import pytest
import snntorch as snn
import torch
from snntorch.export_nir import export_to_nir
from torch import nn

from segsnn.sw.nir import readings
from segsnn.sw.nir.classifier_import import import_classifier
from segsnn.sw.nir.core_neurons import plain_neurons
from segsnn.sw.nir.files import read_nir
from segsnn.sw.nir.graph import discretise
from segsnn.sw.nir.nodes import Neurons
from segsnn.sw.nir.obstacles import Obstacles
from segsnn.sw.nir.running import integrate, node_outputs
from segsnn.sw.nir.settings import Original
from tests.sw.nir.classifiers import bar_counter, write, write_recordings

pytestmark = pytest.mark.filterwarnings("ignore:nirtorch:DeprecationWarning")

STEPS = 16
ONE = np.float32(1)
COUNTS = torch.tensor(np.random.default_rng(0).poisson(0.5, (STEPS, 5, 8))).float()


def outputs_of_the_graph(path, **settings):
    obstacles, original = Obstacles(), Original(time_steps=STEPS, **settings)
    graph = discretise(read_nir(path), original, obstacles, reads_events=True)
    obstacles.refuse_any()
    *_, (_, outputs) = node_outputs(graph, COUNTS.reshape(STEPS, -1, 2, 2, 2))
    return outputs.flatten(2)


@pytest.mark.parametrize("kind", ["synaptic", "betas that were learnt past 0 and 1"])
def test_snntorch_s_neurons_fire_as_in_the_library(kind, tmp_path):
    torch.manual_seed(0)
    threshold = torch.full((4,), 0.3)
    if kind == "synaptic":
        alpha, beta = torch.linspace(0.3, 0.9, 4), torch.full((4,), 0.8)
        neurons = snn.Synaptic(alpha, beta, threshold, init_hidden=True)
    else:
        neurons = snn.Leaky(torch.tensor([-0.2, 0.7, 1, 1.3]), threshold, init_hidden=True)
    network = nn.Sequential(nn.Linear(8, 4), neurons)
    nn.init.uniform_(network[0].weight, -0.1, 0.2)
    with np.errstate(divide="ignore"):
        nir.write(tmp_path / "n.nir", export_to_nir(network, torch.zeros(1, 8), ignore_dims=[0]))
    neurons.reset_mem()
    wanted = torch.stack([network(each) for each in COUNTS])
    found = outputs_of_the_graph(tmp_path / "n.nir", reset="subtract", readout="spikes")
    assert 0.1 < wanted.mean() < 0.9 and torch.equal(found, wanted)


def test_norse_s_lif_cell_and_the_mean_of_its_li(tmp_path):
    norse = pytest.importorskip("norse.torch")
    from norse.torch.utils.export_nir import _extract_norse_module

    torch.manual_seed(0)
    modules = nn.Linear(8, 16), norse.LIFCell(), nn.Linear(16, 3), norse.LIBoxCell()
    nn.init.uniform_(modules[0].weight, 0, 0.4)
    voltages, hidden, last = [], None, None
    for counts in COUNTS:
        spikes, hidden = modules[1](modules[0](counts), hidden)
        voltage, last = modules[3](modules[2](spikes), last)
        voltages.append(voltage.detach())
    path = write(tmp_path / "n.nir", list(map(_extract_norse_module, modules)), [8])
    found = outputs_of_the_graph(path, framework="norse", reset="zero", readout="mean")
    assert spikes.any() and torch.allclose(found[0], torch.stack(voltages).mean(0), atol=1e-5)


@pytest.mark.parametrize("averaged", [False, True])
def test_plain_scores_of_a_steady_input_are_the_same(averaged):
    decay, synapse = np.array([0.2, 0.9, 1]), np.array([0.8, 0, 0.5])
    leaky = Neurons(decay, np.full(3, 2.0), None, synapse=synapse, averaged=averaged)
    gain, plain = plain_neurons(leaky, STEPS)
    steady = torch.ones(STEPS, 3)
    assert plain.synapse is None and (plain.decay == 1).all()
    assert torch.allclose(integrate(steady, replace(plain, gain=gain)), integrate(steady, leaky))


def test_synapses_and_a_leaky_read_out_import(tmp_path):
    """The classes' leaks differ, so much that the graph itself prefers some."""
    filters, _, pool, flatten, sums, _ = bar_counter()
    synaptic = nir.CubaLIF(3 * ONE, 5 * ONE, 5 * ONE, 0 * ONE, ONE)
    tau = np.array([1.0, 4, 16])
    scores = nir.Linear(sums.weight / tau[:, None] ** 0.8), nir.LI(tau, tau, 0 * tau)
    path = write(tmp_path / "n.nir", [filters, synaptic, pool, flatten, *scores])
    original = Original(time_steps=STEPS, reset="subtract", dt=1)
    imported = import_classifier(path, write_recordings(tmp_path / "bars"), original)
    assert imported.original.readout == "mean"
    assert imported.agreement.same_class == 100 > imported.agreement.accuracy > 50
    assert "in '1' a synapse" in imported.notes[0] and "in '5' a step keeps" in imported.notes[1]


@pytest.mark.parametrize(("wins", "losses", "chosen"), [(8, 4, "likely"), (6, 0, "other")])
def test_a_less_likely_reading_must_lead_by_more_than_chance(wins, losses, chosen, monkeypatch):
    classes = {"likely": np.zeros(100, int), "other": np.zeros(100, int)}
    classes["likely"][:wins] = classes["other"][100 - losses :] = 1
    monkeypatch.setattr(readings, "_run", lambda graph, _: readings._Run(classes[graph], {}))
    assert readings.best_reading(list(classes), np.zeros(1), [0] * 100)[0] == chosen
