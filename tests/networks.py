"""Seeded random networks whose neurons really fire, and images to run them on."""

from dataclasses import replace

import cv2
import numpy as np
import torch
import torch.nn.functional as F

from segsnn.golden.arithmetic import currents, fire, pooled, spikes_of
from segsnn.golden.inputs import SpikeInput
from segsnn.golden.integer import IntegerNetwork
from segsnn.golden.model import INPUT, Layer, Model
from segsnn.hw.limits import CORES


def conv(name, sources, channels, kernel=3, stride=1, dilation=1):
    return name, tuple(sources.split()), channels, kernel, stride, dilation


def sew_stage(name, sources, channels, stride=1, dilations=(1, 1)):
    """Two SEW blocks. Their output is the sum of `sew_sum(name)`."""
    first, second = dilations
    return [
        conv(f"{name}.a1", sources, channels, 3, stride, first),
        conv(f"{name}.b1", f"{name}.a1", channels, dilation=first),
        conv(f"{name}.s", sources, channels, 1, stride),
        conv(f"{name}.a2", f"{name}.s {name}.b1", channels, dilation=second),
        conv(f"{name}.b2", f"{name}.a2", channels, dilation=second),
    ]


def sew_sum(name):
    return f"{name}.s {name}.b1 {name}.b2"


STEM = conv("stem", "", 16, stride=2)
SHAPES = {
    "shortest": [conv("stem", "", 5, stride=2), conv("scores", "stem", 2, 1)],
    "strided": [
        STEM,
        conv("a", "stem", 40, stride=2),
        conv("b", "a", 7, 1, stride=2),
        conv("scores", "b", 32, stride=2),
    ],
    "dilated": [
        STEM,
        conv("a", "stem", 32, stride=2),
        conv("b", "a", 32, dilation=2),
        conv("c", "a b", 33, dilation=3),
        conv("scores", "c", 5, dilation=4),
    ],
    "segsnnnet": [
        STEM,
        *sew_stage("one", "stem", 32, 2),
        *sew_stage("two", sew_sum("one"), 64, 2),
        *sew_stage("three", sew_sum("two"), 64, 1, (2, 4)),
        conv("head", sew_sum("three"), 32),
        conv("scores", "head", 11, 1),
    ],
}


def random_shape(rng, limits=CORES["full"]):
    """A chain with random kernels, strides and dilations, and sums wherever layers match."""
    stem = conv("stem", "", int(rng.integers(4, limits.stem_channels + 1)), stride=2)
    shape, summable, strides = [stem], ["stem"], 1
    depth = int(rng.integers(2, 7))
    for index in range(depth):
        stride = 2 if strides < 4 and rng.random() < 0.4 else 1
        strides += stride - 1
        joins = stride == 1 and len(summable) < 3 and rng.random() < 0.6
        channels = shape[-1][2] if joins else int(rng.integers(4, 2 * limits.lanes + 6))
        if index == depth - 1:
            channels = int(rng.integers(2, limits.lanes + 1))
        dilation = 1 if stride == 2 else int(rng.integers(1, 5))
        kernel = int(rng.choice([1, 3, 3]))
        shape.append(conv(f"layer{index}", " ".join(summable), channels, kernel, stride, dilation))
        summable = [*summable, shape[-1][0]] if joins else [shape[-1][0]]
    return shape


def scene(rng, width, height):
    """Blocks of colour under noise, so that masks have both flat parts and edges."""
    blocks = rng.integers(0, 256, (height // 12 + 1, width // 12 + 1, 3))
    image = blocks.repeat(12, 0).repeat(12, 1)[:height, :width]
    return (image + rng.integers(-20, 21, image.shape)).clip(0, 255).astype(np.uint8)


def random_model(shape, rng, time_steps=1, rate=0.2):
    """Random weights, with thresholds set on a sample so that about `rate` of the neurons fire."""
    sample = torch.from_numpy(scene(rng, 96, 96) - 128.0).permute(2, 0, 1)
    layers, trains = [], {}
    for name, sources, channels, kernel, stride, dilation in shape:
        inputs = (
            sum(trains[s] for s in sources) if sources else sample.expand(time_steps, -1, -1, -1)
        )
        most = 8 if sources else 16
        weight = rng.integers(-most, most, (channels, inputs.shape[1], kernel, kernel))
        # Thin out wide layers, whose worst case would not fit the accumulators.
        weight *= rng.random(weight.shape) < 400 / (weight[0].size * max(len(sources), 1))
        padding = dilation * (kernel // 2)
        sums = F.conv2d(inputs, torch.from_numpy(weight).double(), None, stride, padding, dilation)
        by_channel = sums.transpose(0, 1).flatten(1).numpy()
        bias = (rng.integers(-3, 4, channels) - by_channel.mean(1)).astype(np.int32)
        threshold = (np.quantile(by_channel, 1 - rate, axis=1) + bias).astype(np.int32) + 1
        layer = Layer(
            name=name,
            sources=sources,
            weight=weight.astype(np.int8),
            bias=bias,
            threshold=threshold,
            stride=stride,
            dilation=dilation,
            leak_shift=int(rng.integers(0, 3)),
        )
        currents = sums.numpy() + bias[:, None, None]
        spikes = fire(currents, threshold[:, None, None], layer.leak_shift)
        trains[name] = torch.from_numpy(spikes).double()
        layers.append(layer)

    scores = layers[-1]
    weight = scores.weight // 2 if scores.weight[0].size * time_steps > 300 else scores.weight
    return model_of([*layers[:-1], replace(scores, weight=weight, threshold=None)], time_steps)


def spiking(name, sources, channels, kernel=3, **options):
    """A layer of `random_classifier`, with any of `Layer`'s options."""
    return name, tuple(sources.split()), channels, kernel, {"leak_shift": 0} | options


def random_spikes(rng, reads, time_steps, rate=0.15):
    """Spikes whose rate differs from channel to channel and from call to call."""
    rates = 2 * rate * rng.random((reads.shape[0], 1, 1))
    return (rng.random((time_steps, *reads.shape)) < rates).astype(np.uint8)


def random_classifier(shape, rng, reads, time_steps):
    """Random weights, with thresholds that make the neurons gather several steps' currents."""
    layers, maps = [], {INPUT: random_spikes(rng, reads, time_steps).astype(np.int64)}
    for name, sources, channels, kernel, options in shape:
        inputs = sum(maps[source] for source in sources or [INPUT])
        weight = rng.integers(-7, 8, (channels, inputs.shape[1], kernel, kernel), np.int8)
        weight *= rng.random(weight.shape) < 60 / (weight[0].size * max(len(sources), 1))
        zeros = np.zeros(channels, np.int32)
        layer = Layer(
            name=name, sources=sources, weight=weight, bias=zeros, threshold=None, **options
        )
        sums = currents(layer, inputs) / layer.unit
        spread = int(sums.std()) + 1
        bias = spread * rng.random(channels) / 2 - sums.mean((0, 2, 3))
        bias = (bias * (layer.unit if layer.fine_bias else 1)).round().astype(np.int32)
        threshold = rng.integers(spread, 2 * spread + 1, channels, np.int32)
        layer = replace(layer, bias=bias, threshold=threshold)
        maps[name] = pooled(spikes_of(layer, inputs), layer.pool)
        layers.append(layer)
    return model_of([*layers[:-1], replace(layers[-1], threshold=None)], time_steps, input=reads)


def random_classifier_shape(rng, lanes=32):
    """A `SpikeInput` and layers down to 1x1, with every option of `Layer` drawn at random."""
    rows, columns = rng.integers(3, 15, 2).tolist()
    levels = int(rng.choice([1, 4, 5, 8, 9, lanes + 1]))
    reads = SpikeInput(width=columns, height=rows, levels=levels)
    shape, sources = [], ""
    while (rows, columns) != (1, 1) or not shape:
        stride = int(rng.integers(1, 3))
        origin = tuple(int(rng.integers(min(side, 2))) for side in (rows, columns))
        most = [
            len(range(o, side, stride)) for o, side in zip(origin, (rows, columns), strict=True)
        ]
        size = tuple(max(side - int(rng.integers(3)), 1) for side in most)
        pool = int(rng.integers(1, 3)) if min(size) > stride == 1 else 1
        twins = int(rng.integers(1, 3))
        channels = int(rng.integers(4, lanes + 1 if twins > 1 else 2 * lanes))
        names = [f"layer{len(shape) + twin}" for twin in range(twins)]
        for name in names:
            neurons = [
                {"leak_shift": int(rng.integers(3))},
                {"reset": "subtract", "fine_bias": bool(rng.integers(2))},
                {"decay": int(rng.integers(1, 49)), "fine_bias": bool(rng.integers(2))},
                {"decay": int(rng.integers(1, 49)), "reset": "subtract"},
            ][rng.integers(4)]
            place = {"stride": stride, "origin": origin, "size": size, "pool": pool}
            kernel, once = int(rng.choice([1, 3, 3])), bool(rng.random() < 0.3)
            shape.append(
                spiking(name, sources, channels, kernel, bias_once=once, **place, **neurons)
            )
        sources, (rows, columns) = " ".join(names), (side // pool for side in size)
    classes, fine = int(rng.integers(2, lanes + 1)), bool(rng.integers(2))
    return reads, [*shape, spiking("scores", sources, classes, 1, fine_bias=fine)]


def model_of(layers, time_steps=1, **options):
    count = layers[-1].channels
    return Model(
        layers=tuple(layers),
        classes=tuple(f"class{i}" for i in range(count)),
        colours=tuple((i, i, i) for i in range(count)),
        time_steps=time_steps,
        **options,
    )


def with_thresholds(model, threshold):
    """The same weights, with one threshold for every neuron after the first layer."""
    stem, *middle, scores = model.layers
    middle = [replace(layer, threshold=np.full_like(layer.bias, threshold)) for layer in middle]
    return replace(model, layers=(stem, *middle, scores))


def assert_matches_golden(device, model, images):
    """Every pixel and counter of `device` equals the golden model's. Returns its results."""
    golden, results = IntegerNetwork(model), device.segment(images)
    for image, result in zip(images, results, strict=True):
        expected = golden(image)
        assert result.spikes == expected.spikes
        assert result.synaptic_ops == expected.synaptic_ops
        np.testing.assert_array_equal(result.mask, expected.mask)
    return results


def assert_fires(model, results):
    """Every layer spikes and works, and the masks are not all one class."""
    for result in results:
        assert all(result.spikes[layer.name] > 0 for layer in model.layers[:-1])
        assert all(result.synaptic_ops[layer.name] > 0 for layer in model.layers[1:])
    assert len({int(class_id) for result in results for class_id in result.mask.ravel()}) > 1


def textured(seed, width, height):
    """Blobs of every size, which optical flow can follow."""
    rng = np.random.default_rng(seed)
    octaves = (rng.random((height // size + 2, width // size + 2, 3)) for size in (4, 12, 40))
    total = sum(
        cv2.resize(each, (width, height), interpolation=cv2.INTER_CUBIC) for each in octaves
    )
    return (total * 100 - 20).clip(0, 255).astype(np.uint8)
