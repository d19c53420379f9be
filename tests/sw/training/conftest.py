import pytest
import torch


@pytest.fixture(autouse=True)
def one_cpu_thread(monkeypatch):
    """Results repeat exactly only where sums are taken in the same order."""
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "models" / "mine.safetensors"
