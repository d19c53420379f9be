"""Small models that read events, and events whose right reading is known."""

from dataclasses import replace

import numpy as np

from segsnn.golden.inputs import INPUTS
from segsnn.golden.model_file import save_model
from segsnn.sw.device.reference import GoldenDevice
from tests.sw.helpers import small_model

SENSOR = (96, 48)


def model_of(kind="events"):
    return replace(small_model(), input=INPUTS[kind]())


def write_model(folder, kind="events", model=None):
    path = folder / f"{kind}.safetensors"
    save_model(replace(model or small_model(), input=INPUTS[kind]()), path)
    return path


def burst(seed=0, start=0, duration=50_000, count=3000, size=SENSOR):
    """t, x, y and p, with an event at the start and one in the far corner."""
    rng = np.random.default_rng(seed)
    t = np.sort(rng.integers(start, start + duration, count))
    x, y, p = rng.integers([[size[0]], [size[1]], [2]], size=(3, count))
    t[0], x[0], y[0] = start, size[0] - 1, size[1] - 1
    return np.stack([t, x, y, p])


def counts_of(x, y, p, size=SENSOR):
    counts = np.zeros((size[1], size[0], 2), int)
    np.add.at(counts, (y, x, 1 - np.asarray(p, int)), 1)
    return counts.clip(max=255).astype(np.uint8)


def mask_of(model, counts, *pixels):
    """Without the host's part."""
    (result,) = GoldenDevice(model).segment([model.input.channels(counts, *pixels)])
    return result.mask
