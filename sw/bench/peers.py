"""The golden model, beside the same network in float on the fastest runtimes for a CPU."""

import io
import time
import warnings
from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from segsnn.golden.integer import IntegerNetwork
from segsnn.golden.model import PIXEL_OFFSET, Model
from segsnn.golden.trainable import upsample
from segsnn.sw.bench.report import Row, Table
from segsnn.sw.bench.setup import Setup
from segsnn.sw.frames import Pixels

Runner = Callable[[Pixels], NDArray[np.uint8]]
LENGTH = 5  # times `count`


class FloatNetwork(nn.Module):
    """From pixels [height, width, 3] to class ids, as anyone would write it: with no counters."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        if any(layer.changed("reset", "decay", "fine_bias") for layer in model.layers):
            raise RuntimeError("the float network has no neurons that subtract or decay")
        self._model, self._scale = model, model.scale
        self._arrays = [
            {
                part: torch.tensor(array, dtype=torch.float32).to(
                    memory_format=torch.channels_last if array.ndim == 4 else torch.preserve_format
                )
                for part, array in layer.arrays.items()
            }
            for layer in model.layers
        ]
        self._paddings = [layer.dilation * (layer.kernel // 2) for layer in model.layers]

    def forward(self, image: Tensor) -> Tensor:
        pixels = image[None].permute(0, 3, 1, 2).float() - PIXEL_OFFSET
        spikes: dict[str, Tensor] = {}
        for layer, arrays, padding in zip(
            self._model.layers, self._arrays, self._paddings, strict=True
        ):
            first, *others = [spikes[name] for name in layer.sources] or [pixels]
            geometry = layer.stride, padding, layer.dilation
            currents = F.conv2d(sum(others, first), arrays["weight"], arrays["bias"], *geometry)
            if "threshold" in arrays:
                threshold = arrays["threshold"][:, None, None]
                spikes[layer.name] = self._fire(currents, threshold, layer.leak_shift)
        scores = upsample(currents.sum(0, keepdim=True), self._scale)
        return scores.max(1).indices[0, : image.shape[0], : image.shape[1]].to(torch.uint8)

    def _fire(self, currents: Tensor, threshold: Tensor, leak_shift: int) -> Tensor:
        if self._model.time_steps == 1:
            return (currents >= threshold).float()
        kept, fired = torch.zeros(()), []
        for current in currents.expand(self._model.time_steps, -1, -1, -1):
            fired.append(kept + current >= threshold)
            kept = torch.where(fired[-1], 0, torch.floor((kept + current) / 2**leak_shift))
        return torch.stack(fired).float()


def _golden(model: Model, example: Pixels) -> Runner:
    network = IntegerNetwork(model)
    return lambda pixels: network(pixels).mask


def _on_arrays(network: Callable[[Tensor], Tensor]) -> Runner:
    return torch.no_grad()(lambda pixels: network(torch.tensor(pixels)).numpy())


def _eager(model: Model, example: Pixels) -> Runner:
    return _on_arrays(FloatNetwork(model))


def _compiled(model: Model, example: Pixels) -> Runner:
    # Freezing lets the compiler pack the weights, and fuse into the convolutions.
    return _on_arrays(torch.compile(FloatNetwork(model).eval(), options={"freezing": True}))


def _onnx_runtime(model: Model, example: Pixels) -> Runner:
    import onnxruntime

    file, options = io.BytesIO(), onnxruntime.SessionOptions()
    with warnings.catch_warnings(action="ignore"):  # that the trace fixes the frame's size
        torch.onnx.export(FloatNetwork(model), (torch.tensor(example),), file, dynamo=False)  # type: ignore[arg-type]
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(file.getvalue(), options, ["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    return lambda pixels: session.run(None, {name: pixels})[0]


PEERS = {"eager PyTorch": _eager, "torch.compile": _compiled, "ONNX Runtime": _onnx_runtime}


def _time(run: Runner, setup: Setup) -> Row:
    samples, frames = setup.samples, LENGTH * setup.count
    equal = run(samples[0]) == setup.mask
    run(samples[0])  # a second call may still compile
    wall, cpu = time.perf_counter(), time.process_time()
    for index in range(frames):
        run(samples[index % len(samples)])
    seconds = (time.perf_counter() - wall) / frames
    return {
        "ms_a_frame": 1e3 * seconds,
        "CPU_ms": 1e3 * (time.process_time() - cpu) / frames,
        "frames_per_s": 1 / seconds,
        "pixels_unlike_golden": int((~equal).sum()),
    }


def golden(setup: Setup) -> list[Table]:
    example = setup.samples[0]
    rows: list[Row] = [{"runtime": "golden", **_time(_golden(setup.model, example), setup)}]
    for name, make in PEERS.items():
        try:
            rows.append({"runtime": name, **_time(make(setup.model, example), setup)})
        except (ImportError, RuntimeError) as error:  # it is not installed, or lacks a compiler
            rows.append({"runtime": name, "skipped": str(error).partition("\n")[0]})
    caption = (
        f"From pixels to mask, on the CPU. Threads for each: {torch.get_num_threads()}. The others "
        "run the same network in float32; only the golden model also counts spikes and operations."
    )
    return [Table("golden", "timed", caption, rows)]
