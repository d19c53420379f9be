import errno

import pytest

from segsnn.golden.atomic import atomic_write


def test_the_file_is_replaced_only_at_the_end(tmp_path):
    path = tmp_path / f"{'long' * 62}.png"
    path.write_text("old")
    with atomic_write(path) as partial:
        partial.write_text("new")
        assert (partial.suffix, path.read_text()) == (".png", "old")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["new"]


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "full")])
def test_a_failure_leaves_the_old_file_alone(tmp_path, failure):
    path = tmp_path / "a.txt"
    path.write_text("old")
    with pytest.raises(type(failure)), atomic_write(path) as partial:
        partial.write_text("ne")
        raise failure
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_an_error_names_the_file_and_not_its_stand_in(tmp_path):
    path = tmp_path / "missing" / "a.txt"
    with pytest.raises(FileNotFoundError) as raised, atomic_write(path) as partial:
        partial.write_text("new")
    assert raised.value.filename == str(path)
