"""The commands that load a model's weights, biases and thresholds."""

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.model import INPUT, Layer
from segsnn.hw import program
from segsnn.hw.limits import (
    COLOURS,
    FRACTION_BITS,
    KERNEL,
    PADDING_PIXEL,
    PARAMETER_BITS,
    STEM_WEIGHT_BITS,
    WEIGHT_BITS,
    Limits,
)
from segsnn.hw.protocol import Target, weight_target
from segsnn.sw.compiler.tasks import Task
from segsnn.sw.device.commands import entries, load

SILENT_THRESHOLD = 1  # for a lane with no channel, whose current is 0


def load_weights(tasks: list[Task], limits: Limits) -> bytes:
    stem, *others = tasks
    commands = [] if stem.layer.name == INPUT else [_load_stem(stem.layer, limits)]
    for cluster in range(limits.clusters):
        memory = _memory([task for task in others if cluster in task.clusters], limits.lanes)
        nibbles = memory.reshape(KERNEL, -1, 2).astype(np.uint8) & 0xF
        for row, pairs in enumerate(nibbles):
            packed = pairs[:, 0] | pairs[:, 1] << WEIGHT_BITS
            commands.append(load(weight_target(cluster, row), packed.tobytes()))
    return b"".join(commands)


def _memory(tasks: list[Task], lanes: int) -> NDArray[np.int32]:
    """A cluster's weights by kernel row, address, lane and horizontal tap."""
    last_words = (max(task.words[-1], task.parameter_word) for task in tasks)
    depth = max(last_words, default=program.ZERO_WORD) + 1
    memory = np.zeros((KERNEL, depth, lanes, KERNEL), np.int32)
    for task in tasks:
        layer = task.layer
        weight = layer.weight[task.channels].transpose(2, 1, 0, 3)
        channels = weight.shape[2]
        words = memory[:, task.words.start : task.words.stop, :channels]
        # A 1x1 kernel is the centre tap of every row, since the scanners share out its slots.
        words[..., slice(1, 2) if layer.kernel == 1 else slice(None)] = weight

        parameters = np.array([[0], [SILENT_THRESHOLD]]).repeat(lanes, axis=1)
        parameters[0, :channels] = _stored_bias(layer)[task.channels]
        if layer.threshold is not None:
            parameters[1, :channels] = layer.threshold[task.channels]
        rows = [program.BIAS_ROW, program.THRESHOLD_ROW]
        memory[rows, task.parameter_word] = parameters[..., None] >> WEIGHT_BITS * np.arange(KERNEL)
    return memory


def _stored_bias(layer: Layer) -> NDArray[np.int32]:
    """The core wants a fine bias with its fraction on top."""
    if not layer.fine_bias:
        return layer.bias
    whole_bits = PARAMETER_BITS - FRACTION_BITS
    whole, fraction = np.divmod(layer.bias.astype(np.int32), 2**FRACTION_BITS)
    return np.asarray(whole % 2**whole_bits | fraction << whole_bits)


def _load_stem(layer: Layer, limits: Limits) -> bytes:
    missing = limits.stem_channels - layer.channels
    weight = np.pad(layer.weight.astype(np.int64), [(0, missing), (0, 0), (0, 0), (0, 0)])
    # [pass, pair, half, colour, row, tap] to [pass, row, pair and tap, colour and half]
    paired = (
        weight.reshape(limits.stem_passes, -1, 2, COLOURS, KERNEL, KERNEL)
        .transpose(0, 4, 1, 5, 3, 2)
        .reshape(limits.stem_passes, KERNEL, -1, 2 * COLOURS)
    )
    fields = (paired + program.STEM_WEIGHT_OFFSET) << STEM_WEIGHT_BITS * np.arange(2 * COLOURS)
    words = np.zeros(program.stem_weights_shape(limits), "<u4")
    words[:, :KERNEL, : fields.shape[2]] = fields.sum(axis=3)

    # The core multiplies raw pixels. Its sum may wrap on the way, but the current is proved to fit.
    bias = np.pad(layer.bias, (0, missing)) - PADDING_PIXEL * weight.sum(axis=(1, 2, 3))
    threshold = np.pad(layer.arrays["threshold"], (0, missing), constant_values=SILENT_THRESHOLD)
    neurons = {
        channel: {"bias": int(bias[channel]), "threshold": int(threshold[channel])}
        for channel in range(limits.stem_channels)
    }
    return load(Target.STEM_WEIGHTS, words.tobytes()) + load(
        Target.STEM_NEURONS, entries(program.stem_neurons_layout(limits), [neurons])
    )
