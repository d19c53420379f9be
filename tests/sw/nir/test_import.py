"""A network trained in snnTorch, from its exporter to the gateware; and files that are bad."""

import doctest
import re
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import h5py
import nir
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from segsnn.golden.errors import InputError
from segsnn.golden.model_file import load_model
from segsnn.sim.pipe import SimulatedPipe
from segsnn.sw.device.driver import Driver
from segsnn.sw.nir.exporter import export_nir
from segsnn.sw.nir.files import MAX_BYTES, read_nir
from segsnn.sw.nir.graph import discretise
from segsnn.sw.nir.importer import import_nir
from segsnn.sw.nir.obstacles import Obstacles
from segsnn.sw.nir.running import run_graph
from segsnn.sw.nir.settings import Original
from tests.networks import assert_fires, assert_matches_golden
from tests.pages import DOCS, commands, section
from tests.sw.nir import classifiers, graphs, trained

pytestmark = pytest.mark.filterwarnings("ignore:nirtorch:DeprecationWarning")

PAGE = DOCS / "nir.md"
IMPORT, RUN = commands(section("nir.md", "Importing a segmenter"))
STEPS = 4
IMAGES, LABELS = trained.scenes(0, 32)
SETTINGS = {"time_steps": STEPS, "mean": trained.MEAN, "std": trained.STD}


@pytest.fixture(scope="module")
def network():
    return trained.train(STEPS)


@pytest.fixture
def folder(network, tmp_path, monkeypatch):
    """What the page's commands expect."""
    monkeypatch.chdir(tmp_path)
    trained.save(network, "net.nir")
    Path("classes.txt").write_text("\n".join(trained.CLASSES))
    for name, arrays in (("frames", IMAGES), ("masks", trained.masks_of(network, IMAGES, STEPS))):
        Path(name).mkdir()
        for index, array in enumerate(arrays):
            Image.fromarray(array).save(f"{name}/{index}.png")


def test_trained_in_snntorch_and_run_on_the_gateware(network, folder, segsnn):
    report, run = (segsnn(*command) for command in (IMPORT, RUN))
    assert report["agreement"]["pixels"] > 99 and report["agreement"]["given_masks"] > 99
    assert all(layer["shared"] > 93 for layer in report["agreement"]["layers"].values())
    assert (run["runs"][0]["device"], run["runs"][0]["verified"]) == ("sim", True)

    model = load_model("net.safetensors")
    assert set(model.layers[-1].sources) == {"down_lif", "b_lif"}
    images, labels = trained.scenes(1, 16)  # which neither training nor the import has seen
    with closing(SimulatedPipe()) as pipe:
        results = assert_matches_golden(Driver(pipe, model), model, list(images))
    assert_fires(model, results)
    cells = np.stack([result.mask for result in results])[:, :: trained.SCALE, :: trained.SCALE]
    agreement = np.mean(cells == trained.masks_of(network, images, STEPS))
    print(report["agreement"], agreement)
    assert agreement > 0.99
    assert np.mean(cells == labels[:, :: trained.SCALE, :: trained.SCALE]) > 0.97


def test_the_examples_of_the_page(folder, segsnn):
    classifiers.write_recordings(Path("NMNIST"))
    classifiers.write(Path("cnn_sinabs.nir"), classifiers.bar_counter())
    for command in commands(section("nir.md", "Exporting"))[1:]:
        assert Path(segsnn(*command)["out"]).exists()
    results = doctest.testfile(str(PAGE), module_relative=False)
    assert results.attempted and not results.failed


@pytest.mark.filterwarnings("ignore:divide by zero")
@pytest.mark.parametrize(("beta", "reset"), [(0.5, "zero"), (0.9, "subtract"), (1.0, "zero")])
def test_the_graph_runs_as_snntorch_does(network, tmp_path, beta, reset):
    other = trained.Residual(beta=beta, reset=reset)
    other.load_state_dict(dict(network.named_parameters()), strict=False)
    file = read_nir(trained.save(other, tmp_path / "n.nir"))
    _, scores = run_graph(
        discretise(file, Original(**SETTINGS, reset=reset), Obstacles()), IMAGES[0]
    )
    with torch.no_grad():
        wanted = trained.run(other, IMAGES[:1], STEPS)[0].numpy()
    assert np.isclose(scores, wanted, atol=1e-3).mean() > 0.98  # one tie can flip a spike


@pytest.mark.parametrize("reset", ["subtract", "zero"])
def test_the_commonest_leak(network, tmp_path, reset):
    other = trained.Residual(beta=0.9, reset=reset)
    other.load_state_dict(dict(network.named_parameters()), strict=False)
    original = Original(**SETTINGS, reset=reset, classes=trained.CLASSES)
    masks = trained.masks_of(other, IMAGES[:8], STEPS)
    imported = import_nir(
        trained.save(other, tmp_path / "n.nir"), IMAGES[:8], original, masks=masks
    )
    print(imported.agreement)
    assert imported.notes[1:] == [
        "in 'stem_lif' a step keeps 0.9 of the voltage, and on the core 1"
    ]
    assert imported.agreement.given_masks > 98
    assert all(layer.shared > 85 for layer in imported.agreement.layers.values())
    assert {(layer.reset, layer.decay > 0) for layer in imported.model.layers[1:-1]} == {
        (reset, True)
    }
    with pytest.raises(InputError, match=r"cannot be exported(?s:.*)'down_lif'.*decay"):
        export_nir(imported.model, tmp_path / "again.nir")


def test_a_wrong_setting_is_caught_by_the_masks(folder, segsnn):
    message = segsnn.refused(*IMPORT, "--mean", "0", "--std", "1")
    assert re.search(r"only \d+\.\d% of pixels agree with the masks", message)
    assert not Path("net.safetensors").exists()


def test_bad_options_overwrite_nothing(folder, segsnn):
    for words, cause in (
        (("--out", "net.nir"), "never overwritten"),
        (("--mean", "123.7"), "--mean must be"),
        (("--std", "1/0"), "not numbers"),
        (("--time-steps", "25"), "--time-steps must be one of 1, 2, 3, 4"),
        (("--dt", "1"), "shorter than the --dt"),
        (("--masks", "frames"), "--masks: one has shape"),
        (("--masks", "nowhere"), "0.png: cannot be read"),
    ):
        assert cause in segsnn.refused(*IMPORT, *words)
    assert read_nir(Path("net.nir")).nodes and not Path("net.safetensors").exists()


@pytest.fixture
def path(tmp_path):
    return graphs.write(tmp_path / "n.nir", {"scores": graphs.conv(8, 3)})


def replace_with(name, value):
    def edit(file):
        del file[name]
        file[name] = value

    return edit


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda file: file.create_dataset("x", (2**40,), "f4", chunks=(9,)), "arrays are over"),
        (lambda file: file.create_dataset("x", (10**6,), h5py.string_dtype()), "entries"),
        (lambda file: file["node"].update(loop=file["node"]), "is a link"),
        (replace_with("node/edges", h5py.ExternalLink("other.h5", "/")), "is a link"),
        (lambda file: file.create_dataset("x", (1,), "f4", external="raw.bin"), "another file"),
        (lambda file: file.pop("node"), "cannot be read as a NIR file"),
        (replace_with("node/nodes/stem/type", "Izhikevich\x1b"), "'stem' of type 'Izhikevich"),
        (replace_with("node/nodes/first/weight", np.ones((8, 3, 3))), "'first'"),
        (replace_with("node/nodes/first/groups", "many"), "'first'"),
        (replace_with("node/nodes/input/shape", [2, 34, 34]), "reads RGB"),
        (replace_with("node/edges", [(b"input", b"nowhere")]), "which is no node"),
        (lambda file: file.update({"node/metadata/segsnn": '{"time_steps": 1.0}'}), "metadata"),
    ],
)
def test_bad_files(path, edit, cause):
    with h5py.File(path, "r+") as file:
        edit(file)
    with pytest.raises(InputError, match=f"(?s)n.nir: .*{cause}") as caught:
        import_nir(path, graphs.IMAGES, graphs.original())
    assert all(map(str.isprintable, str(caught.value).split("\n")))


ODD_VALUES = [
    0,
    -1,
    1e300,
    np.nan,
    1j,
    "x",
    [],
    [1, 2, 3],
    [0.5, 0.5],
    [[2]],
    np.ones((0, 8, 3, 3)),
]


@given(st.integers(0, 999), st.sampled_from(ODD_VALUES))
def test_any_value_in_any_field_is_imported_or_refused(tmp_path_factory, place, value):
    nodes = {"pool": graphs.pool(), "gain": nir.Scale(np.ones(8)), "scores": graphs.conv(8, 3, 1)}
    path = graphs.write(tmp_path_factory.getbasetemp() / "odd.nir", nodes)
    with h5py.File(path, "r+") as file:
        fields = [each.name for node in file["node/nodes"].values() for each in node.values()]
        replace_with(fields[place % len(fields)], value)(file)
    try:
        assert import_nir(path, graphs.IMAGES[:1], graphs.original()).agreement.pixels >= 90
    except InputError as error:
        assert str(error).startswith(str(path))


def test_truncated_and_huge_files(path):
    for size in [*range(path.stat().st_size - 1, -1, -4001), 0, MAX_BYTES + 1]:
        with path.open("r+b") as file:
            file.truncate(size)
        with pytest.raises(InputError, match=r"n\.nir: (cannot be read|.* over the limit)"):
            read_nir(path)


@pytest.mark.parametrize(
    ("absent", "cause"), [("nir", "pip install nir"), ("torch", "--time-steps")]
)
def test_refusals_need_neither_pytorch_nor_the_extra(path, absent, cause):
    Image.fromarray(IMAGES[0]).save(image := path.with_suffix(".png"))
    code = f"import sys; sys.modules['{absent}'] = None; import segsnn.sw.cli as c; exit(c.main())"
    words = ["import-nir", path, "--images", image, "--out", path.with_name("m")]
    result = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True)
    assert result.returncode == 2 and cause in result.stderr
