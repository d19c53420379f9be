"""Hand-built NIR graphs, with scalar parameters as many exporters write them."""

import nir
import numpy as np

from segsnn.sw.nir.settings import Original
from tests.networks import scene

CLASSES = {"a": (255, 0, 0), "b": (0, 255, 0), "c": (0, 0, 255)}
SETTINGS = {"time_steps": 2, "mean": [128 / 255], "std": [1 / 255], "reset": "zero"}
IMAGES = [scene(np.random.default_rng(seed), 48, 32) for seed in range(4)]


def original(**changes):
    return Original(**{"classes": CLASSES, **SETTINGS, **changes})


def conv(inputs, outputs, kernel=3, stride=1, *, seed=0, most=3, bias=0.0, **fields):
    """Weights are whole numbers, so that an import can be exact."""
    rng = np.random.default_rng([seed, inputs, outputs])
    weight = rng.integers(-most, most + 1, (outputs, inputs, kernel, kernel)).astype(np.float32)
    fields = {"padding": kernel // 2, "dilation": 1, "groups": 1, **fields}
    return nir.Conv2d((32, 48), weight, stride, bias=np.full(outputs, bias), **fields)


def lif(threshold=1.75, beta=0.5, **fields):
    """As snnTorch writes it."""
    values = {"tau": 1e-4 / (1 - beta), "r": 1 / (1 - beta), "v_leak": 0, "v_threshold": threshold}
    return nir.LIF(**{name: np.float32(value) for name, value in (values | fields).items()})


def pool(kind=nir.SumPool2d):
    return kind(kernel_size=2, stride=2, padding=(0, 0))


def write(path, nodes, paths=None, shape=(3, 32, 48)):
    """After a stem, `nodes` in a chain, or joined as in "stem a b, stem b output"."""
    chain = paths or " ".join(["stem", *nodes, "output"])
    edges = [("input", "first"), ("first", "stem")]
    for names in map(str.split, chain.split(",")):
        edges += zip(names, names[1:], strict=False)  # noqa: RUF007
    fixed = {
        "input": nir.Input(np.array(shape)),
        "first": conv(3, 8, stride=2),
        "stem": lif(100.75),
        "output": nir.Output(np.array([3, 16, 24])),
    }
    nir.write(path, nir.NIRGraph(fixed | nodes, edges, type_check=False), compression=None)
    return path
