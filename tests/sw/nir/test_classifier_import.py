"""Classifiers from each library's own exporter to the gateware, and those that are refused."""

from contextlib import closing

import h5py
import nir
import numpy as np
import pytest
import snntorch as snn
import torch
import torch.nn.functional as F
from snntorch.export_nir import export_to_nir
from torch import nn

from segsnn.golden.errors import InputError
from segsnn.golden.inputs import SpikeInput
from segsnn.golden.model_file import load_model
from segsnn.hw.limits import CORES
from segsnn.sim.pipe import SimulatedPipe
from segsnn.sw.api import Classifier
from segsnn.sw.nir.classifier_import import import_classifier
from segsnn.sw.nir.settings import Original
from tests.pages import commands, section
from tests.sw.nir.classifiers import (
    SIDE,
    bar,
    bar_counter,
    conv,
    flatten,
    neurons,
    pool,
    write,
    write_recordings,
)

pytestmark = pytest.mark.filterwarnings("ignore:nirtorch:DeprecationWarning")

STEPS = 8
SETTINGS = Original(time_steps=STEPS, reset="subtract")
ONE = np.float32(1)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    return write_recordings(tmp_path_factory.mktemp("bars"))


def batch(seeds):
    """Counts [T, recordings, 2, y, x], and the classes."""
    sensor, labels = SpikeInput(width=SIDE, height=SIDE), [seed % 3 for seed in seeds]
    recordings = (bar(label, seed) for label, seed in zip(labels, seeds, strict=True))
    counts = [sensor.counts(*(each[name] for name in "xytp"), STEPS) for each in recordings]
    return torch.tensor(np.stack(counts, 1)).float(), torch.tensor(labels)


def train(network, forward, rate, updates=16):
    optimiser = torch.optim.Adam(network.parameters(), rate)
    for update in range(updates):
        counts, labels = batch(range(100 + 6 * update, 106 + 6 * update))
        optimiser.zero_grad()
        F.cross_entropy(forward(counts), labels).backward()
        optimiser.step()


def assert_same_classes(path, samples, forward, original):
    """On the simulated gateware and in the library itself, for recordings that neither has seen."""
    imported = import_classifier(path, samples, original)
    counts, labels = batch(range(2000, 2024))
    with torch.no_grad():
        wanted = forward(counts).argmax(1).numpy()
    with closing(SimulatedPipe()) as pipe:
        classifier = Classifier(pipe, model=imported.model, verify=True)
        found = [each.class_id for each in classifier.run(counts.transpose(0, 1).numpy())]
    assert np.mean(wanted == labels.numpy()) > 0.9 and np.mean(wanted == found) > 0.9
    return imported


def leaky(*shape):
    return snn.Leaky(torch.full(shape, 0.9), torch.ones(shape), init_hidden=True)


def save_snntorch(layers, path, shape=(2, SIDE, SIDE)):
    nir.write(path, export_to_nir(layers, torch.zeros(1, *shape), ignore_dims=[0]))
    return path


def test_snntorch_s_convolutional_tutorial_with_a_beta_of_nine_tenths(samples, tmp_path):
    """With one pool before its neurons, and one after them, whose map is too large as it is."""
    torch.manual_seed(0)
    network = nn.Sequential(
        *(nn.Conv2d(2, 12, 5), nn.AvgPool2d(2), leaky(12, 15, 15)),
        *(nn.Conv2d(12, 32, 5), leaky(32, 11, 11), nn.AvgPool2d(2)),
        *(nn.Flatten(), nn.Linear(800, 3), leaky(3)),
    )

    def forward(counts):
        for place in 2, 4, 8:
            network[place].reset_mem()
        return sum(map(network, counts))

    train(network, forward, 0.005)
    path = save_snntorch(network, tmp_path / "n.nir")
    imported = assert_same_classes(path, samples, forward, SETTINGS)
    (note,) = imported.notes
    assert "['4.pool']" in note and imported.original.framework == "snntorch"


def test_snntorch_s_dense_tutorial_is_refused_for_its_size(samples, tmp_path):
    network = nn.Sequential(nn.Linear(784, 1000), leaky(1000), nn.Linear(1000, 3), leaky(3))
    with pytest.raises(InputError, match=r"'0' \(Affine\): it has 1000 channels.* holds 384"):
        import_classifier(save_snntorch(network, tmp_path / "n.nir", [784]), samples, SETTINGS)


def test_the_tutorial_of_sinabs(samples, tmp_path):
    sinabs = pytest.importorskip("sinabs")
    torch.manual_seed(0)

    def block(inputs, outputs):
        return (
            nn.Conv2d(inputs, outputs, 3, 1, 1, bias=False),
            nn.ReLU(),
            sinabs.layers.SumPool2d(2),
        )

    blocks = *block(2, 8), *block(8, 16), *block(16, 32), *block(32, 64)
    ann = nn.Sequential(*blocks, nn.Conv2d(64, 3, 2, bias=False), nn.ReLU(), nn.Flatten())
    train(ann, lambda counts: ann[:-2](counts.sum(0)).flatten(1) / 10, 0.002)
    network = sinabs.from_model(ann, batch_size=1).spiking_model
    graph = sinabs.to_nir(network, torch.zeros(1, 2, SIDE, SIDE))
    graph.infer_types()
    nir.write(tmp_path / "n.nir", graph)

    def forward(counts):
        scores = []
        for recording in counts.transpose(0, 1):
            sinabs.reset_states(network)
            scores.append(network(recording).sum(0))
        return torch.stack(scores)

    imported = assert_same_classes(tmp_path / "n.nir", samples, forward, SETTINGS)
    assert imported.original.spikes == "several"


def test_spikingjelly_s_tutorials(samples, tmp_path):
    exchange = pytest.importorskip("spikingjelly.activation_based.nir_exchange")
    from spikingjelly.activation_based import functional, neuron

    torch.manual_seed(0)
    network = nn.Sequential(
        nn.Flatten(), nn.Linear(2 * SIDE**2, 3, bias=False), neuron.LIFNode(2.0)
    )

    def forward(counts):
        functional.reset_net(network)
        return sum(map(network, counts))

    train(network, forward, 0.02)
    functional.reset_net(network)
    exchange.export_to_nir(network, torch.zeros(1, 2, SIDE, SIDE), tmp_path / "dense.nir")
    original = Original(time_steps=STEPS, reset="zero", framework="spikingjelly")
    assert_same_classes(tmp_path / "dense.nir", samples, forward, original)

    def block(inputs):
        return nn.Conv2d(inputs, 128, 3, padding=1), neuron.IFNode(), nn.AvgPool2d(2)

    dense = nn.Linear(128 * 8 * 8, 512), neuron.IFNode(), nn.Linear(512, 3)
    wide = nn.Sequential(*block(2), *block(128), nn.Flatten(), *dense, neuron.IFNode())
    graph = exchange.export_to_nir(wide, torch.zeros(1, 2, SIDE, SIDE))
    nir.write(tmp_path / "wide.nir", graph, compression=None)
    with pytest.raises(InputError, match=r"(?s)512 channels.* holds 384.*over 4,000,000 weights"):
        import_classifier(tmp_path / "wide.nir", samples, original)


def test_the_opening_of_the_page(tmp_path, monkeypatch, segsnn):
    monkeypatch.chdir(tmp_path)
    write_recordings(tmp_path / "NMNIST")
    write("cnn_sinabs.nir", bar_counter())
    imported, scored, run = (segsnn(*command) for command in commands(section("nir.md")))
    assert imported["agreement"]["same_class"] == scored["accuracy"] == 100
    assert (scored["device"], scored["verified"], scored["recordings"]) == ("sim", True, 9)
    assert {each["class"] for each in run["results"]} == {"2"}
    assert "a classifier" in segsnn.refused("export-nir", imported["out"], "--out", "again.nir")


def test_the_nir_paper_s_network(real_data, tmp_path, segsnn):
    data, model = real_data("nmnist"), tmp_path / "m.safetensors"
    words = "--out", model, "--samples", data, "--time-steps", 32, "--reset", "subtract"
    assert segsnn("import-nir", real_data("nir/cnn_sinabs.nir"), *words)["notes"] == []
    assert load_model(model).classes == tuple("0123456789")
    assert segsnn("eval", data, "--model", model, "--device", "golden")["accuracy"] >= 97
    report = segsnn("eval", data, "--model", model, "--verify", "--frames", "::20")
    assert report["cycles_per_recording"] < 20_000


def test_a_refusal_lists_every_obstacle(samples, tmp_path, segsnn):
    nodes = [
        *(conv(np.ones((200, 2, 3, 3))), nir.LIF(ONE, ONE, ONE, ONE), nir.Delay(ONE)),
        *(pool(16), flatten(), nir.Linear(np.ones((5, 800))), nir.IF(ONE, ONE, ONE)),
    ]
    path = write(tmp_path / "n.nir", nodes)
    message = segsnn.refused("import-nir", path, "--out", tmp_path / "m", "--samples", samples)
    causes = (
        "give --time-steps",
        "'1' (LIF): its v_leak",
        "'2' (Delay)",
        "v_reset",
        "5 scores",
        "regrouping",
    )
    assert all(cause in message for cause in ("there are 7 obstacles", *causes)), message


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"edges": [("1", "0")]}, "form a loop"),
        (
            {"nodes": [conv(np.ones((2, 2, 1, 1))), *bar_counter()], "edges": [("input", "1")]},
            "chain",
        ),
        ({"nodes": bar_counter()[:2]}, r"ends in a map of size \(16, 16\)"),
        ({"nodes": [*bar_counter()[:2], *bar_counter()[3:]]}, "reads 192 values.*768.*MaxPool2d"),
        ({"nodes": [conv(np.ones((2, 2, 3, 3)), 1, 1), *bar_counter()]}, "pads the output"),
        ({"nodes": [pool(40), *bar_counter()]}, "larger than its 34x34 input"),
        ({"shape": (3, SIDE, SIDE)}, "a classifier reads events.*give images"),
        ({"shape": [784], "nodes": [nir.Linear(np.ones((3, 784))), neurons()]}, "outside.*28x28"),
        (
            {"nodes": [nir.Linear(np.ones((256, 2312))), neurons(), nir.Linear(np.ones((3, 256)))]},
            "the weight memory is full",
        ),
    ],
)
def test_refused_for_a_stated_limit(samples, tmp_path, changes, cause):
    path = write(tmp_path / "n.nir", **{"nodes": bar_counter()} | changes)
    with pytest.raises(InputError, match=f"(?s){cause}"):
        import_classifier(path, samples, SETTINGS)


def test_the_small_core_says_what_it_lacks(samples, tmp_path):
    path = write(tmp_path / "n.nir", bar_counter())
    with pytest.raises(InputError, match="no spike input"):
        import_classifier(path, samples, SETTINGS, limits=CORES["small"])


def test_too_little_agreement_writes_nothing(samples, tmp_path, segsnn):
    """The scores are a leaky voltage that only the last step counts in, which the core sums."""
    rng = np.random.default_rng(0)
    last = nir.LI(np.float32(1), ONE, 0 * ONE)
    path = write(
        tmp_path / "n.nir", [*bar_counter()[:4], nir.Linear(rng.normal(size=(3, 192))), last]
    )
    words = "--samples", samples, "--time-steps", 32, "--reset", "zero", "--dt", 1
    words += "--readout", "voltage"
    message = segsnn.refused("import-nir", path, "--out", tmp_path / "m", *words)
    assert "a step keeps 0 of the voltage" in message and "--min-agreement is 90" in message
    assert not (tmp_path / "m").exists()


def test_files_from_before_nir_gave_shapes(samples, tmp_path):
    path = write(tmp_path / "n.nir", bar_counter(), (1, 2, SIDE, SIDE))
    with h5py.File(path, "r+") as file:
        del file["node/nodes/0/input_shape"], file["node/nodes/3/input_type"]
    assert import_classifier(path, samples, SETTINGS).agreement.accuracy == 100


def test_files_from_before_nir_had_ends_and_a_number_for_each_neuron(samples, tmp_path):
    path = write(tmp_path / "n.nir", bar_counter())
    with h5py.File(path, "r+") as file:
        graph = file["node"]
        edges = graph["edges"][1:-1]
        del graph["nodes/input"], graph["nodes/output"], graph["edges"]
        del graph["nodes/5/v_threshold"], graph["nodes/5/v_reset"]
        graph["edges"], graph["nodes/5/v_threshold"] = edges, np.ones(3)
    assert import_classifier(path, samples, SETTINGS).agreement.accuracy == 100


def test_odd_maps_with_strides_and_padding(samples, tmp_path):
    """17 columns of neurons need cells of two, and so have an 18th where padding should be."""
    filters = bar_counter()[0].weight.repeat(5, 0)
    blur = conv(np.eye(3).repeat(10, 0).repeat(5, 1)[..., None, None] * np.full((3, 3), 0.06), 2, 1)
    sums = nir.Linear(np.eye(3).repeat(10 * 9 * 9, 1))
    path = write(
        tmp_path / "n.nir", [conv(filters, 2, 2), neurons(), blur, neurons(), flatten(), sums]
    )
    imported = import_classifier(path, samples, SETTINGS)
    (note,) = imported.notes
    assert "['3'] read spare neurons" in note and imported.agreement.accuracy == 100


def test_a_bias_on_counted_spikes_is_kept(samples, tmp_path):
    favour = nir.Affine(np.eye(3), np.array([0, 50.0, 0]))
    imported = import_classifier(write(tmp_path / "n", [*bar_counter(), favour]), samples, SETTINGS)
    assert imported.agreement.same_class == 100 > imported.agreement.accuracy


def test_obstacles_after_a_refused_node_are_listed_too(samples, tmp_path):
    transposed = [nir.Linear(np.ones((2312, 64))), nir.IF(ONE, ONE, ONE)]
    with pytest.raises(InputError, match=r"(?s)'0'.*transposed.*'1'.*v_reset"):
        import_classifier(write(tmp_path / "a.nir", transposed), samples, SETTINGS)

    def block(inputs, outputs):
        return conv(np.ones((outputs, inputs, 5, 5)), 1, 2), neurons(), pool()

    dense = flatten(), nir.Linear(np.ones((3, 128 * 4 * 4)))
    wide = [*block(2, 32), *block(32, 64), *block(64, 128), *dense]
    with pytest.raises(InputError, match=r"(?s)'4': .*no regrouping.*'10': .*no regrouping"):
        import_classifier(write(tmp_path / "b.nir", wide), samples, SETTINGS)
