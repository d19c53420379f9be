from types import SimpleNamespace

import pytest

from segsnn.golden.model_file import save_model
from segsnn.sw.cli import main
from tests.sw.datasets.scenes import Command, write_folder
from tests.sw.helpers import small_model


@pytest.fixture(scope="session")
def model_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "small.safetensors"
    save_model(small_model(), path)
    return path


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run(model_file, out, capsys):
    """`segsnn run` on the golden device with a small model."""

    def call(*arguments):
        defaults = ["run", "--device", "golden", "--model", model_file, "--out", out]
        try:
            status = main([str(argument) for argument in (*defaults, *arguments)])
        except SystemExit as error:
            status = error.code
        output = capsys.readouterr()
        return SimpleNamespace(status=status, stdout=output.out, stderr=output.err)

    return call


@pytest.fixture
def refused(run):
    """The message of a run that must exit with 2."""

    def call(*arguments):
        result = run(*arguments)
        assert result.status == 2, result.stderr
        return result.stderr.splitlines()[-1]

    return call


@pytest.fixture
def segsnn(capsys):
    return Command(capsys)


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "data")
