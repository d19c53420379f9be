"""A small residual segmentation network, written and trained in snnTorch alone."""

import nir
import numpy as np
import snntorch as snn
import torch
import torch.nn.functional as F
from snntorch.export_nir import export_to_nir
from torch import nn

WIDTH, HEIGHT, SCALE = 64, 48, 4
CLASSES = {"sky": (120, 170, 240), "road": (90, 90, 90), "car": (200, 60, 60), "fence": (0, 0, 0)}
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def scenes(seed, count):
    """Sky over road, with a red car and a fence that only its stripes tell from the road."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    images, labels = [], []
    for _ in range(count):
        label = (y > rng.uniform(10, 36) + rng.uniform(-0.3, 0.3) * (x - 32)).astype(np.uint8)
        for class_id in (3, 2):
            left, top = rng.integers(WIDTH - 20), rng.integers(HEIGHT - 16)
            label[top : top + rng.integers(12, 24), left : left + rng.integers(14, 30)] = class_id
        colours = np.array([*CLASSES.values()])[[0, 1, 2, 1]] + rng.normal(0, 15, (4, 3))
        stripes = (label == 3) * 50 * np.sin(1.6 * x)
        image = colours[label] + stripes[..., None] + rng.normal(0, 12, (HEIGHT, WIDTH, 3))
        images.append(image.clip(0, 255).astype(np.uint8))
        labels.append(label)
    return np.stack(images), np.stack(labels)


class SumConv(nn.Conv2d):
    """The exporter sees a module's arguments, but no `+` outside one."""

    def forward(self, *spikes):
        return super().forward(sum(spikes))


def leaky(channels, scale, beta=0.5, reset="zero"):
    shape = channels, HEIGHT // scale, WIDTH // scale  # the exporter wants whole arrays
    return snn.Leaky(
        torch.full(shape, beta), torch.ones(shape), init_hidden=True, reset_mechanism=reset
    )


class Residual(nn.Module):
    def __init__(self, **neuron):
        super().__init__()
        self.stem, self.stem_lif = nn.Conv2d(3, 16, 3, 2, 1), leaky(16, 2, **neuron)
        self.down, self.down_lif = nn.Conv2d(16, 16, 3, 2, 1), leaky(16, 4, **neuron)
        self.a, self.a_lif = nn.Conv2d(16, 16, 3, 1, 1), leaky(16, 4, **neuron)
        self.b, self.b_lif = nn.Conv2d(16, 16, 3, 1, 2, dilation=2), leaky(16, 4, **neuron)
        self.scores = SumConv(16, len(CLASSES), 3, 1, 1)

    def forward(self, x):
        x = self.down_lif(self.down(self.stem_lif(self.stem(x))))
        return self.scores(x, self.b_lif(self.b(self.a_lif(self.a(x)))))


def run(network, images, steps):
    """snnTorch's own forward pass: the outputs, summed over time."""
    inputs = (torch.from_numpy(images / 255) - torch.tensor(MEAN)) / torch.tensor(STD)
    for module in network.modules():
        if isinstance(module, snn.Leaky):
            module.reset_mem()
    return sum(network(inputs.float().permute(0, 3, 1, 2)) for _ in range(steps))


def train(steps, updates=120, seed=0, **neuron):
    torch.manual_seed(seed)
    network = Residual(**neuron)
    optimiser = torch.optim.Adam(network.parameters(), 0.01)
    for update in range(updates):
        images, labels = scenes(1000 + update, 4)
        wanted = torch.from_numpy(labels[:, ::SCALE, ::SCALE]).long()
        optimiser.zero_grad()
        F.cross_entropy(run(network, images, steps) / steps, wanted).backward()
        optimiser.step()
    return network


@torch.no_grad()
def masks_of(network, images, steps):
    return run(network, images, steps).argmax(1).numpy().astype(np.uint8)


def save(network, path):
    nir.write(path, export_to_nir(network, torch.zeros(1, 3, HEIGHT, WIDTH), ignore_dims=[0]))
    return path
