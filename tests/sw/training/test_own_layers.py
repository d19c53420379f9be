import pytest

from segsnn.golden.errors import InputError
from segsnn.golden.model_file import load_model
from segsnn.sw.training.job import Job
from segsnn.sw.training.own_layers import own_shapes
from segsnn.sw.training.trainer import train
from tests.pages import example, section

GRAPH = """\
stem = { channels = 8, stride = 2 }
down = { channels = 8, stride = 2 }
wide = { channels = 8, dilation = 2 }
scores = { reads = ["down", "wide"], kernel = 1 }
"""
AS_PYTHON = {
    "stem": {"channels": 8, "stride": 2},
    "down": {"channels": 8, "stride": 2},
    "wide": {"channels": 8, "dilation": 2},
    "scores": {"reads": ["down", "wide"], "kernel": 1},
}


@pytest.fixture
def graph(tmp_path):
    (tmp_path / "layers.toml").write_text(GRAPH)
    return tmp_path / "layers.toml"


def test_a_file_and_python_train_the_same_graph(segsnn, folder, graph, out, tmp_path):
    options = "--steps", 120, "--batch", 2, "--work-budget", 0, "--learning-rate", 0.05
    command = "train", folder, "--out", out, "--layers", graph, *options
    assert segsnn(*command)["val_miou"] > 50  # a constant scores about 15
    model = load_model(out)
    assert [layer.sources for layer in model.layers] == [(), ("stem",), ("down",), ("down", "wide")]
    assert (model.scale, model.layers[2].dilation, model.layers[3].kernel) == (4, 2, 1)

    changes = {"steps": 120, "batch": 2, "work_budget": 0, "learning_rate": 0.05}
    job = Job(dataset=str(folder), out=str(tmp_path / "twin"), layers=AS_PYTHON, changes=changes)
    for ours, twin in zip(model.layers, train(job).model.layers, strict=True):
        assert (ours.weight == twin.weight).all()

    graph.write_text(GRAPH.replace("dilation = 2", "dilation = 3"))
    assert "belongs to another run (layers was" in segsnn.refused(*command)


def test_a_file_as_windows_saves_it_gives_the_same_graph(graph):
    graph.write_bytes(
        f"\ufeff# mine\n\n{GRAPH}".replace("\n", "\r\n").replace("str", "Str").encode()
    )
    assert own_shapes(graph, 3) == own_shapes(AS_PYTHON, 3)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("dilation", "dilate", "'wide': 'dilate' is not one of"),
        ("dilation = 2", "dilation = 2.0", "not a whole number"),
        ("dilation = 2", "dilation = 9", "dilation is 9"),
        ("kernel = 1", "kernel = -1", "kernel is -1"),
        ("kernel = 1", "channels = 11", "each of 3 classes"),
        ("channels = 8, dilation", "dilation", "'wide' needs channels"),
        ("channels = 8, dilation", "channels = 16, dilation", "its input has 16"),
        ('"down", "wide"', '"down", "later"', "'later' is not an earlier layer"),
        ('"down", "wide"', '"stem", "wide"', "differ in scale"),
        ('["down", "wide"]', "3", "not a name"),
        ("{ channels = 8, dilation = 2 }", "8", "not a table"),
        ("wide = ", "down = ", "cannot be read as TOML"),
        (GRAPH, "", "a model needs"),
    ],
)
def test_a_mistake_names_the_file_and_the_cause(graph, old, new, cause):
    graph.write_text(GRAPH.replace(old, new))
    with pytest.raises(InputError, match=f"layers.toml.*{cause}"):
        own_shapes(graph, 3)


def test_a_graph_that_cannot_be_used_is_refused_before_training(segsnn, folder, graph, out):
    command = "train", folder, "--out", out, "--layers", graph
    assert "keeps the shape" in segsnn.refused(*command, "--from", "drive")
    assert "gives the whole shape" in segsnn.refused(*command, "--network", "deep")
    graph.write_text(GRAPH.replace("stem = { channels = 8", "stem = { channels = 32"))
    assert "Change --layers" in segsnn.refused(*command)
    assert not out.parent.exists()


def test_the_manuals_program_trains_its_graph(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(example(section("training.md", "Your own layers")).replace("camvid", str(folder)), names)
    assert [layer.name for layer in load_model("tiny.safetensors").layers] == list(names["layers"])
