"""What maps onto the core keeps every spike of the unfolded graph. The rest is refused by name."""

import nir
import numpy as np
import pytest

from segsnn.golden.errors import InputError
from segsnn.hw.limits import CORES
from segsnn.sw.nir.importer import import_nir
from tests.sw.nir.graphs import IMAGES, conv, lif, original, pool, write

SCORES = conv(8, 3, 1)
GAINS = 2.0 ** np.arange(-2, 6) * [1, -1, 1, 1, 1, 1, 1, 1]
ONE = np.float32(1)
BLOCK = {"a": conv(8, 8), "x": lif(), "b": conv(8, 8, seed=1), "y": lif(), "scores": SCORES}


def after_stem(**nodes):
    return nodes | {"spikes": lif(), "scores": SCORES}, None


def subgraph():
    ports = {"in": nir.Input(np.array([8])), "out": nir.Output(np.array([8]))}
    edges = [("in", "conv"), ("conv", "lif"), ("lif", "out")]
    return nir.NIRGraph({"conv": conv(8, 8), "lif": lif(), **ports}, edges, type_check=False)


FOLDS = {
    "a SEW sum": (BLOCK, "stem a x b y scores output, stem scores"),
    "a shortcut into the voltage": (BLOCK, "stem a x b y scores output, stem y"),
    "a strided shortcut into the voltage": (
        BLOCK | {"a": conv(8, 8, stride=2), "s": conv(8, 8, 1, 2)},
        "stem a x b y scores output, stem s y",
    ),
    "two branches": (
        {"a": conv(8, 8), "b": conv(8, 8, 1), "x": lif(), "scores": SCORES},
        "stem a x scores output, stem b x",
    ),
    "a pool before a 3x3": after_stem(pool=pool(), a=conv(8, 8)),
    "a pool before a 1x1": after_stem(pool=pool(), a=conv(8, 8, 1, seed=2)),
    "an average after a 1x1": after_stem(
        a=conv(8, 8, 1, seed=2), pool=pool(nir.AvgPool2d), gain=nir.Scale(4 * ONE)
    ),
    "a scale": after_stem(a=conv(8, 8), gain=nir.Scale(np.sign(GAINS)[:, None, None])),
    "a batch norm": after_stem(a=conv(8, 8), norm=nir.Affine(np.diag(np.sign(GAINS)), GAINS // 4)),
    "groups": after_stem(a=conv(2, 8, groups=4)),
    "a 2x2 kernel": after_stem(a=conv(8, 8, 2, 2, padding="valid")),
    "same padding": after_stem(a=conv(8, 8, padding="same", dilation=3)),
    "a subgraph": ({"block": subgraph(), "scores": SCORES}, None),
    "IF and I": (
        {"a": conv(8, 8), "x": nir.IF(ONE, 2 * ONE), "scores": SCORES, "sum": nir.I(ONE)},
        None,
    ),
    "counted spikes": ({"scores": conv(8, 3), "x": lif()}, None),
}


@pytest.mark.parametrize("name", FOLDS)
def test_folds_exactly(tmp_path, name):
    path = write(tmp_path / "n.nir", *FOLDS[name])
    imported = import_nir(path, IMAGES, original(readout="spikes"))
    assert (imported.rounded, imported.notes, imported.agreement.pixels) == ([], [], 100)
    assert all(0 < each.original == each.imported for each in imported.agreement.layers.values())
    assert {each.shared for each in imported.agreement.layers.values()} == {100}
    assert sum(share is not None for share in imported.agreement.classes.values()) > 1


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        (after_stem(a=conv(8, 8, 5)), "'a'.*5x5.*3x3 would run"),
        (after_stem(a=conv(8, 8, stride=3)), "'a'.*stride"),
        (after_stem(a=conv(8, 8, dilation=5, padding=5)), "'a'.*dilation"),
        (after_stem(a=conv(8, 8, stride=2, dilation=2, padding=2)), "'a'.*5x5 with stride 2"),
        (after_stem(a=conv(8, 8, padding=0)), "'a'.*padding"),
        (after_stem(a=conv(8, 8), b=pool()), "'b'.*4x4 with stride 2.*would run"),
        (after_stem(a=conv(7, 8)), "'a'.*its input has 8"),
        (after_stem(a=conv(8, 8, bias=np.inf)), "'a'.*not finite"),
        (after_stem(a=nir.Flatten(np.array([8, 16, 24]))), "'a' .Flatten.*1x1 Conv2d"),
        (after_stem(a=nir.Linear(np.ones((8, 8)))), "'a' .Linear.*1x1 Conv2d"),
        (after_stem(a=nir.Delay(ONE)), "'a' .Delay"),
        (after_stem(a=nir.I(ONE)), "'a' .I.*only spikes"),
        (after_stem(a=lif(v_reset=0.5)), "'a'.*v_reset"),
        (after_stem(a=nir.Scale(np.arange(8.0 * 16 * 24).reshape(8, 16, 24))), "'a'.*each of its"),
        ((BLOCK, "stem a x b y scores output, x a"), "form a loop"),
        ((BLOCK, "stem a x b y output, scores output"), "do not see a `.`"),
        ((BLOCK | {"a": conv(3, 8, 3, 2)}, "input a x b y scores output, stem b"), "reads pixels"),
        (({"first": conv(3, 32, stride=2), "s": conv(32, 3)}, "stem s output"), "at most 16"),
        (({"a": conv(8, 416), "x": lif(), "s": conv(416, 3)}, None), "'x'.*a ring holds 12"),
        (({"scores": conv(8, 4)}, None), "4 channels for 3 classes"),
    ],
)
def test_refused_by_name(tmp_path, graph, cause):
    with pytest.raises(InputError, match=f"(?s)n.nir: .*{cause}"):
        import_nir(write(tmp_path / "n.nir", *graph), IMAGES, original())


@pytest.mark.parametrize("missing", ["time_steps", "mean", "std", "classes", "reset", "readout"])
def test_nothing_is_guessed(tmp_path, missing):
    path = write(tmp_path / "n.nir", *FOLDS["counted spikes"])
    with pytest.raises(InputError, match=f"does not record.*give {missing}$"):
        import_nir(path, IMAGES, original(**{"readout": "spikes", missing: None}))


@pytest.mark.parametrize(
    ("settings", "tau"),
    [
        ({"framework": "norse"}, 2e-3),
        ({"framework": "norse"}, 2e-6),  # as Norse 1.1 writes it
        ({"framework": "sinabs"}, 1 / np.log(2)),
        ({"dt": 0.5}, 1),
    ],
)
def test_each_framework_s_half_leak(tmp_path, settings, tau):
    def imported(name, stem, **changes):
        path = write(tmp_path / name, {"stem": stem, "scores": SCORES}, "stem scores output")
        return import_nir(path, IMAGES, original(**changes))

    halving = lif(100.75 / 2, tau=tau, r=1)
    theirs, ours = imported("a", halving, **settings), imported("b", lif(100.75))
    assert theirs.notes == [] and theirs.agreement == ours.agreement
    with pytest.raises(InputError, match="give dt"):
        imported("c", halving)


def test_another_leak_is_reported_and_measured(tmp_path):
    path = write(tmp_path / "n.nir", {"a": conv(8, 8), "x": lif(9, beta=0.4), "scores": SCORES})
    imported = import_nir(path, IMAGES, original(time_steps=4), min_agreement=0)
    assert imported.notes == ["in 'x' a step keeps 0.4 of the voltage, and on the core 0.5"]
    assert imported.agreement.layers["x"].shared < 100
    assert import_nir(path, IMAGES, original(time_steps=1)).notes == []


def test_a_leaky_read_out_is_scaled_class_by_class(tmp_path):
    tau, scores = np.array([1, 1.5, 2]) * 1e-4, conv(8, 3, bias=-3.0)
    nodes = {"scores": scores, "last": nir.LI(tau, tau / 1e-4, 0 * tau)}
    imported = import_nir(write(tmp_path / "n.nir", nodes), IMAGES, original(time_steps=4))
    assert imported.agreement.pixels > 98
    assert imported.notes == ["in 'last' a step keeps 0 to 0.5 of the voltage, and on the core 1"]


def test_a_smaller_core_gets_the_nearest_neurons_that_it_has(tmp_path):
    path = write(tmp_path / "n.nir", {"a": conv(8, 8), "x": lif(9, beta=0.9), "scores": SCORES})
    settings = original(time_steps=4, reset="subtract")
    imported = import_nir(path, IMAGES, settings, limits=CORES["small"], min_agreement=0)
    assert imported.notes == [
        "in 'stem', 'x' a spike subtracts the threshold, and on this core zeroes the voltage",
        "in 'x' a step keeps 0.9 of the voltage, and on the core 1",
    ]


def test_a_graph_that_a_wrong_scale_silences_is_reported(tmp_path):
    path = write(tmp_path / "n.nir", {"scores": SCORES})
    (note,) = import_nir(path, IMAGES, original(std=[1])).notes
    assert note.startswith("['stem'] never fire")


def test_wide_real_weights_are_kept_from_overflowing(tmp_path):
    rng = np.random.default_rng(0)
    wide, scores = conv(8, 96), conv(96, 3)
    wide.weight = rng.normal(0, 1, wide.weight.shape)
    wide.weight[:2] *= np.reshape([0, 1e-9], (2, 1, 1, 1))  # dead channels
    scores.weight = rng.choice([-1, 1], scores.weight.shape) + rng.normal(0, 0.1, (3, 96, 3, 3))
    path = write(tmp_path / "n.nir", {"wide": wide, "x": lif(), "scores": scores})
    imported = import_nir(path, IMAGES, original(time_steps=4), min_agreement=80)
    assert imported.rounded == ["x", "scores"]
    assert 1 < np.abs(imported.model.layers[-1].weight).max() < 7
    assert imported.agreement.layers["x"].shared > 85


@pytest.mark.parametrize(
    ("r", "settings"),
    [
        (1e4, {"dt": 1e-4}),
        (4, {"dt": 0.25}),
        (0.5, {"dt": 2}),
        (1e4, {"framework": "spikingjelly"}),
        (1, {"framework": "norse"}),
        (1, {"framework": "norse", "dt": 0.01}),
        (1, {"framework": "sinabs"}),
        (1, {}),
    ],
)
def test_a_neuron_without_a_leak_adds_r_times_dt_of_its_current(tmp_path, r, settings):
    def spikes(name, r, **changes):
        nodes = {"stem": nir.IF(r * ONE, 100.5 * ONE), "scores": SCORES, "sum": nir.I(r * ONE)}
        path = write(tmp_path / name, nodes, "stem scores sum output")
        imported = import_nir(path, IMAGES, original(**changes))
        assert imported.agreement.pixels == 100
        return imported.agreement.layers["stem"].imported

    assert spikes("a", r, **settings) == spikes("b", 1, dt=1) > spikes("c", 1, dt=0.5) > 0
    with pytest.raises(InputError, match=r"'stem' \(IF\).*give dt"):
        spikes("d", 2)
