import numpy as np
import pytest
import torch

from segsnn.golden.architecture import Widths, segsnnnet, shapes_of
from segsnn.golden.integer import IntegerNetwork, upsample_argmax
from segsnn.golden.layers import spike
from segsnn.golden.model import Model
from segsnn.golden.trainable import TrainableNetwork, upsample
from segsnn.sw.compiler import check_model

IMAGES = torch.tensor(np.random.default_rng(0).integers(0, 256, (2, 45, 61, 3), np.uint8))


def warmed_network(time_steps):
    """With batch norm statistics, and gains of both signs."""
    torch.manual_seed(time_steps)
    network = TrainableNetwork(segsnnnet(Widths(8, 8, 16, 16, 16), 3), time_steps)
    with torch.no_grad():
        for layer in network.spiking_layers:
            layer.momentum = 1.0
            layer.gain.mul_(torch.rand_like(layer.gain) + 0.5)[::2].neg_()
        network.readout.bias.normal_()
        network(IMAGES)
    return network.eval()


def model_of(network):
    colours = ((0, 0, 0),) * 3
    layers, time_steps = network.export(), network.time_steps
    return Model(layers=layers, classes=tuple("abc"), colours=colours, time_steps=time_steps)


def assert_same_spikes(network, model):
    logits, spikes = network(IMAGES[:1])
    for name, train in IntegerNetwork(model).spike_trains(IMAGES[0].numpy()).items():
        assert 0.01 < train.mean() < 0.5
        np.testing.assert_array_equal(spikes[name].detach(), train, name)
    return logits[0].detach()


@pytest.mark.parametrize("time_steps", [1, 2, 4])
def test_export_changes_nothing(time_steps):
    network = warmed_network(time_steps)
    model = model_of(network)
    logits = assert_same_spikes(network, model)
    scores = (logits * time_steps / network.readout.step()).round()
    np.testing.assert_array_equal(scores, IntegerNetwork(model)(IMAGES[0].numpy()).scores)


def test_folding_keeps_what_batch_norm_computes():
    stem = warmed_network(1).spiking_layers[0]
    pixels = IMAGES.permute(0, 3, 1, 2).float() - 128
    folded, normalised = stem(pixels, 1.0), stem.train()(pixels, 1.0)
    assert folded.mean() > 0.02
    assert (folded != normalised).float().mean() < 1e-3  # running variance is the unbiased one


@pytest.mark.parametrize("time_steps", [1, 3])
def test_fine_tuning_starts_from_the_very_model(time_steps):
    model = model_of(warmed_network(time_steps))
    network = TrainableNetwork(shapes_of(model), time_steps)
    network.adopt(model, {0: 2, 1: 1, 2: 0}, IMAGES)
    assert_same_spikes(network, model)
    np.testing.assert_array_equal(network.export()[-1].weight, model.layers[-1].weight[::-1])


def test_dead_channels_and_a_dense_readout_still_fit_the_core():
    network = TrainableNetwork(segsnnnet(Widths(), 3), 4)
    with torch.no_grad():
        for layer in network.spiking_layers:
            layer.weight[0] = layer.variance[1] = layer.gain[2] = 0
            layer.shift[3] = -1e6
        network.readout.weight.fill_(1)
        network.readout.bias.fill_(1)
    model = model_of(network)
    check_model(model)
    assert model.layers[1].bias[3] == -2047


def test_surrogate_is_a_rectangle():
    voltage = torch.tensor([-0.1, 0.1, 0.5, 0.9, 1.1], requires_grad=True)
    spikes = spike(voltage, 1.0)
    spikes.sum().backward()
    assert spikes.tolist() == [0, 0, 1, 1, 1]
    assert voltage.grad.tolist() == [0, 1, 1, 1, 0]
    assert spike(voltage, 0.5).tolist() == pytest.approx([0, 0.05, 0.75, 0.95, 1])


def test_training_upsamples_as_the_integer_network_does():
    scores = np.random.default_rng(0).integers(-4000, 4000, (5, 4, 6))
    smooth = upsample(torch.tensor(scores, dtype=torch.float64)[None], 8)[0]
    np.testing.assert_array_equal(smooth.argmax(0), upsample_argmax(scores, 8, 32, 48))
