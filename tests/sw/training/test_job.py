import pytest

from segsnn.golden.errors import InputError
from segsnn.sw.training.job import Job


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"changes": {"lr": 0.1}}, "changes: a recipe has no 'lr'"),
        ({"changes": {"core": "tiny"}}, "core must be one of small, medium, full, not 'tiny'"),
        ({"changes": {"steps": 0}}, "steps must be a whole number, 1 or more, not 0"),
        ({"changes": {"learning_rate": "0.1"}}, "learning_rate must be a number above 0"),
        ({"checkpoint_every": 0}, "checkpoint_every must be a whole number"),
        ({"layers": [{"channels": 8}]}, "layers must be a file, or each layer's settings"),
        ({"also": "kitti"}, "also must be a tuple or a list, not 'kitti'"),
    ],
)
def test_a_wrong_argument_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        Job(dataset="camvid", out="model.safetensors", **arguments)


def test_epochs_replace_a_recipes_steps():
    job = Job(dataset="camvid", out="model.safetensors", changes={"epochs": 3, "batch": 4})
    assert job.recipe(None, None).count_steps(samples=20, processes=1) == 15
