"""Generated recordings in N-MNIST's format, and hand-built NIR graphs that classify them."""

from itertools import pairwise

import nir
import numpy as np

SIDE = 34
CLASSES = ("0", "1", "2")  # a bar that lies flat, upright or slanted
EVENT = np.dtype([("x", int), ("y", int), ("t", int), ("p", int)])  # as tonic has them


def bar(class_id, seed, events=1200):
    rng = np.random.default_rng([class_id, seed])
    t = np.sort(rng.integers(300_000, size=events))
    along = rng.uniform(-11, 11, events)
    across = rng.normal(rng.uniform(-3, 3), 0.7, events) + t / 150_000 - 1
    angle = (0, np.pi / 2, np.pi / 4)[class_id] + rng.normal(0, 0.12)
    places = (along + 1j * across) * np.exp(1j * angle) + (17 + 17j)
    found = np.zeros(events, EVENT)
    found["x"], found["y"] = (part.clip(0, SIDE - 1) for part in (places.real, places.imag))
    found["t"], found["p"] = t, rng.integers(2, size=events)
    return found


def as_bytes(events):
    x, y, t, p = (events[name] for name in "xytp")
    return np.stack([x, y, p << 7 | t >> 16, t >> 8, t], 1).astype(np.uint8).tobytes()


def write_recordings(root, train=8, test=3):
    for split, seeds in ("Train", range(train)), ("Test", range(1000, 1000 + test)):
        for class_id, name in enumerate(CLASSES):
            (root / split / name).mkdir(parents=True)
            for seed in seeds:
                (root / split / name / f"{seed:05}.bin").write_bytes(as_bytes(bar(class_id, seed)))
    return root


def conv(weight, stride=1, padding=0, bias=0, dilation=1):
    return nir.Conv2d(
        (SIDE, SIDE), weight, stride, padding, dilation, 1, np.zeros(len(weight)) + bias
    )


def neurons(threshold=1.0):
    return nir.IF(np.float32(1), np.float32(threshold))


def pool(side=2, kind=nir.SumPool2d, stride=None):
    return kind(kernel_size=side, stride=stride or side, padding=(0, 0))


def flatten():
    return nir.Flatten(np.array([1, 1, 1]), 0)


def bar_counter():
    """A 5x5 filter for each class's bar, a pool, and a dense layer that sums each filter's map."""
    y, x = np.mgrid[-2:3, -2:3]
    lines = np.array([np.exp(-(away**2.0)) for away in (y, x, (x - y) / 2**0.5)])
    filters = (lines - lines.mean((1, 2), keepdims=True))[:, None].repeat(2, 1)
    sums = nir.Linear(np.eye(3).repeat(8 * 8, 1) / 4)
    return [conv(filters, 2, 1), neurons(), pool(), flatten(), sums, neurons()]


def write(path, nodes, shape=(2, SIDE, SIDE), edges=()):
    """A chain whose nodes are named by their places."""
    named = {
        "input": nir.Input(np.array(shape)),
        **{str(place): node for place, node in enumerate(nodes)},
        "output": nir.Output(np.array([len(CLASSES)])),
    }
    graph = nir.NIRGraph(named, [*pairwise(named), *edges], type_check=False)
    nir.write(path, graph, compression=None)
    return path
