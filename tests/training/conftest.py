import pytest

from tests.training.scenes import Command, write_folder


@pytest.fixture
def segsnn(capsys):
    return Command(capsys)


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "data")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "models" / "mine.safetensors"
