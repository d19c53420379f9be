"""Networks written in SpikingJelly, through its own exporter."""

import numpy as np
import pytest
import torch
from torch import nn

from segsnn.golden.errors import InputError
from segsnn.sw.nir.importer import import_nir
from tests.sw.nir.graphs import IMAGES, original

exchange = pytest.importorskip("spikingjelly.activation_based.nir_exchange")
functional = pytest.importorskip("spikingjelly.activation_based.functional")
neuron = pytest.importorskip("spikingjelly.activation_based.neuron")

STEPS = 4
NEURONS = {
    "IF": lambda threshold: neuron.IFNode(v_threshold=threshold),
    "LIF": lambda threshold: neuron.LIFNode(tau=2.0, v_threshold=threshold / 2),
    "LIF, whole input": lambda threshold: neuron.LIFNode(2.0, False, v_threshold=threshold),
}


class Residual(nn.Module):
    """Its numbers are whole, so voltages often equal the threshold, at which SpikingJelly fires."""

    def __init__(self, neurons):
        super().__init__()
        self.stem, self.stem_spikes = nn.Conv2d(3, 8, 3, 2, 1, bias=False), neurons(300.0)
        self.block, self.block_spikes = nn.Conv2d(8, 8, 3, 1, 1, bias=False), neurons(4.0)
        self.scores = nn.Conv2d(8, 3, 1, bias=False)
        generator = torch.Generator().manual_seed(0)
        for weight in self.requires_grad_(False).parameters():
            weight.random_(-3, 4, generator=generator)

    def forward(self, pixels):
        spikes = self.stem_spikes(self.stem(pixels))
        return self.scores(spikes + self.block_spikes(self.block(spikes)))


def export(kind, path, **options):
    """Returns the masks of SpikingJelly's own forward pass."""
    network = Residual(NEURONS[kind])
    pixels = torch.from_numpy(np.stack(IMAGES) - np.float32(128)).permute(0, 3, 1, 2)
    exchange.export_to_nir(network, pixels[:1], path, **options)
    functional.reset_net(network)
    masks = sum(network(pixels) for _ in range(STEPS)).argmax(1).numpy()
    assert len(np.unique(masks)) > 1
    return masks


@pytest.mark.parametrize(
    ("kind", "written_with", "given"),
    [
        *((kind, {}, {}) for kind in NEURONS),
        ("IF", {"dt": 1e-3}, {}),
        ("IF", {"dt": 1.0}, {}),
        ("LIF, whole input", {"dt": 1e-3}, {}),
        ("LIF", {"dt": 1e-3}, {"dt": 1e-3}),
    ],
)
def test_every_class_is_spikingjellys_own(tmp_path, kind, written_with, given):
    masks = export(kind, tmp_path / "n.nir", **written_with)
    settings = original(time_steps=STEPS, framework="spikingjelly", **given)
    imported = import_nir(tmp_path / "n.nir", IMAGES, settings, masks=masks)
    assert (imported.rounded, imported.notes, imported.agreement.given_masks) == ([], [], 100)
    assert {layer.shared for layer in imported.agreement.layers.values()} == {100}


def test_its_time_step_is_not_guessed(tmp_path):
    export("IF", tmp_path / "n.nir")
    with pytest.raises(InputError, match="time step, which framework also sets: give dt"):
        import_nir(tmp_path / "n.nir", IMAGES, original())
