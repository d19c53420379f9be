import subprocess
import sys

from tests.pages import example, section


def test_the_cocotb_example_passes_as_a_users_own_test(tmp_path):
    (tmp_path / "test_mine.py").write_text(example(section("contributing.md", "cocotb")))
    subprocess.run([sys.executable, "-m", "pytest", "test_mine.py"], cwd=tmp_path, check=True)
