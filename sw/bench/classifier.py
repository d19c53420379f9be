"""The NIR paper's classifier of N-MNIST on each core, beside sinabs and snnTorch on this CPU."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from segsnn.golden.inputs import SpikeInput
from segsnn.golden.model import Model
from segsnn.hw.limits import Limits
from segsnn.sw.bench.report import Row, Table
from segsnn.sw.bench.setup import Setup
from segsnn.sw.classifying.classifier import Classifier
from segsnn.sw.classifying.recordings import SPLITS, open_labelled, read_counts
from segsnn.sw.compiler import Program, obstacles
from segsnn.sw.nir.settings import Original

GRAPH, RECORDINGS = "nir/cnn_sinabs.nir", "nmnist"  # in the folder of data
STEPS = 32
LENGTH = 4  # times `count`
BATCHES = (1, 8, 40)

Peer = Callable[[Tensor], Tensor]  # from counts [batch, T, polarity, y, x] to scores


def classifier(setup: Setup) -> list[Table]:
    if not setup.data or not all((setup.data / name).exists() for name in (GRAPH, RECORDINGS)):
        lacking = f"The folder of data has no {GRAPH} and {RECORDINGS}/."
        return [Table("classifier", "simulated", lacking, [{"skipped": "no data"}])]
    from segsnn.sw.nir.classifier_import import import_classifier  # which needs the extra

    graph, folder = setup.data / GRAPH, setup.data / RECORDINGS
    model = import_classifier(graph, folder, Original(time_steps=STEPS, reset="subtract")).model
    found = [file for files in open_labelled(folder, SPLITS).classes.values() for file in files]
    files = [found[i] for i in np.linspace(0, len(found) - 1, LENGTH * setup.count, dtype=int)]
    on_cores = (
        f"{graph.name} at {STEPS} time steps, on {len(files)} recordings: the clock over the mean "
        "cycles, behind a link that never stalls."
    )
    on_cpu = (
        "By CPU time. The libraries run the graph in float32 on counts that are already in memory. "
        "The host's part is reading a file and making the words that the core is sent."
    )
    return [
        Table("classifier", "simulated", on_cores, list(_on_cores(setup, model, files))),
        Table("classifier_peers", "timed", on_cpu, list(_on_cpu(graph, model, files))),
    ]


def _on_cores(setup: Setup, model: Model, files: Sequence[Path]) -> Iterator[Row]:
    for core, limits in setup.cores.items():
        if causes := obstacles(model, limits):
            yield {"core": core, "skipped": causes[0]}
            continue
        with closing(setup.simulator(core)) as pipe:
            cycles = np.mean(
                [each.cycles or 0 for each in Classifier(pipe, model=model).run(files)]
            )
            rate = float(pipe.clock_hz / cycles)
        yield {"core": core, "cycles_a_recording": round(cycles), "recordings_per_s": rate}


def _on_cpu(graph: Path, model: Model, files: Sequence[Path]) -> Iterator[Row]:
    reads = model.input
    assert isinstance(reads, SpikeInput)
    program, start = Program(model, Limits()), time.process_time()
    for file in files:
        program.spike_words(reads.spikes(read_counts(file, reads, STEPS)))
    yield {"runtime": "the host's part", "batch": 1, "recordings_per_s": _rate(len(files), start)}
    counts = torch.from_numpy(np.stack([read_counts(file, reads, STEPS) for file in files])).float()
    for name, make in {"sinabs": _sinabs, "snnTorch": _snntorch}.items():
        try:
            for batch in (size for size in BATCHES if size <= len(files)):
                rate = _time(
                    make(graph, batch), torch.split(counts[: len(files) // batch * batch], batch)
                )
                yield {"runtime": name, "batch": batch, "recordings_per_s": rate}
        except ImportError as error:
            yield {"runtime": name, "skipped": str(error)}


@torch.inference_mode()
def _time(peer: Peer, batches: Sequence[Tensor]) -> float:
    peer(batches[0])  # the first call sets its kernels up
    start = time.process_time()
    return _rate(sum(len(peer(batch)) for batch in batches), start)


def _rate(count: int, start: float) -> float:
    return count / max(time.process_time() - start, 1e-6)


def _sinabs(graph: Path, batch: int) -> Peer:
    import sinabs  # type: ignore[import-untyped,import-not-found,unused-ignore]

    network = _sequential(graph, partial(sinabs.layers.IAFSqueeze, batch_size=batch))

    def run(counts: Tensor) -> Any:
        sinabs.reset_states(network)
        return network(counts.flatten(0, 1)).unflatten(0, (batch, STEPS)).sum(1)

    return run


def _snntorch(graph: Path, batch: int) -> Peer:
    import snntorch  # type: ignore[import-untyped]

    network = _sequential(graph, partial(snntorch.Leaky, beta=1.0, init_hidden=True))

    def run(counts: Tensor) -> Any:
        for module in network:
            if isinstance(module, snntorch.Leaky):
                module.reset_mem()
        return sum(map(network, counts.unbind(1)))

    return run


def _sequential(graph: Path, neurons: Callable[[], nn.Module]) -> nn.Sequential:
    """The graph as one would write it by hand, with no interpreter of graphs around it."""
    from segsnn.sw.nir.files import nir, read_nir

    file, network = read_nir(graph), nn.Sequential()
    following = dict(file.edges)
    name = following["input"]
    while not isinstance(node := file.nodes[name], nir.Output):
        module: nn.Module
        if isinstance(node, nir.Conv2d):
            outputs, inputs, kernel, _ = node.weight.shape
            stride, padding = int(np.max(node.stride)), int(np.max(node.padding))
            module = nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False)
        elif isinstance(node, nir.Affine | nir.Linear):
            module = nn.Linear(node.weight.shape[1], len(node.weight), bias=False)
        elif isinstance(node, nir.SumPool2d):
            module = nn.AvgPool2d(int(np.max(node.kernel_size)), divisor_override=1)
        else:
            module = neurons() if isinstance(node, nir.IF) else nn.Flatten()
        if hasattr(node, "weight"):
            module.load_state_dict({"weight": torch.tensor(node.weight)})
        network.append(module)
        name = following[name]
    return network
