import pytest

from tests.sw.readers.inputs import write_clip


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """Five frames of 160x120, 50 ms apart."""
    return write_clip(tmp_path_factory.mktemp("clip") / "clip.mp4", (160, 120))
