"""The commands that load a model's weights, biases and thresholds."""

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.model import Layer
from segsnn.hw import limits, program
from segsnn.hw.limits import CLUSTERS, KERNEL, LANES, STEM_CHANNELS, WEIGHT_BITS
from segsnn.hw.protocol import Target, weight_target
from segsnn.sw.compiler.tasks import Task
from segsnn.sw.device.commands import entries, load

SILENT_THRESHOLD = 1  # for a lane with no channel, whose current is 0


def load_weights(tasks: list[Task]) -> bytes:
    stem, *others = tasks
    commands = [_load_stem(stem.layer)]
    for cluster in range(CLUSTERS):
        bank = _bank([task for task in others if cluster in task.clusters])
        nibbles = bank.reshape(KERNEL, -1, 2).astype(np.uint8) & 0xF
        for row, pairs in enumerate(nibbles):
            packed = pairs[:, 0] | pairs[:, 1] << WEIGHT_BITS
            commands.append(load(weight_target(cluster, row), packed.tobytes()))
    return b"".join(commands)


def _bank(tasks: list[Task]) -> NDArray[np.int32]:
    """Weights by kernel row, address, lane and horizontal tap."""
    blocks = max((task.block + task.blocks for task in tasks), default=1)
    bank = np.zeros((KERNEL, blocks * LANES, LANES, KERNEL), np.int32)
    for task in tasks:
        layer = task.layer
        weight = layer.weight[task.channels].transpose(2, 1, 0, 3)
        _, inputs, lanes, _ = weight.shape
        words = bank[:, task.block * LANES :][:, :inputs, :lanes]
        # A 1x1 kernel is the centre tap of every row, since the scanners share out its slots.
        words[..., slice(1, 2) if layer.kernel == 1 else slice(None)] = weight

        parameters = np.array([[0], [SILENT_THRESHOLD]]).repeat(LANES, axis=1)
        parameters[0, :lanes] = layer.bias[task.channels]
        if layer.threshold is not None:
            parameters[1, :lanes] = layer.threshold[task.channels]
        rows = [program.BIAS_ROW, program.THRESHOLD_ROW]
        bank[rows, task.number] = parameters[..., None] >> WEIGHT_BITS * np.arange(KERNEL)
    return bank


def _load_stem(layer: Layer) -> bytes:
    missing = STEM_CHANNELS - layer.channels
    weight = np.pad(layer.weight.astype(np.int64), [(0, missing), (0, 0), (0, 0), (0, 0)])
    # [pair, half, colour, row, tap] to [row, pair and tap, colour and half]
    paired = (
        weight.reshape(-1, 2, 3, KERNEL, KERNEL).transpose(3, 0, 4, 2, 1).reshape(KERNEL, -1, 6)
    )
    fields = (paired + program.STEM_WEIGHT_OFFSET) << limits.STEM_WEIGHT_BITS * np.arange(6)
    words = np.zeros((KERNEL, program.STEM_ROW_STRIDE), "<u4")
    words[:, : fields.shape[1]] = fields.sum(axis=2)

    # The core multiplies raw pixels. Its sum may wrap on the way, but the current is proved to fit.
    bias = np.pad(layer.bias, (0, missing)) - limits.PADDING_PIXEL * weight.sum(axis=(1, 2, 3))
    threshold = np.pad(layer.arrays["threshold"], (0, missing), constant_values=SILENT_THRESHOLD)
    neurons = {
        channel: {"bias": int(bias[channel]), "threshold": int(threshold[channel])}
        for channel in range(STEM_CHANNELS)
    }
    return load(Target.STEM_WEIGHTS, words.tobytes()) + load(
        Target.STEM_NEURONS, entries(program.StemNeurons, [neurons])
    )
