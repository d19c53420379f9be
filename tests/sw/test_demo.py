"""The demo and the documentation, with the shipped model on the simulated gateware."""

import doctest
import subprocess
import sys

import numpy as np
from PIL import Image

from segsnn.sw.cli import main
from tests.pages import DOCS
from tests.sw.helpers import report, write_images, write_sequence


def test_the_demo_is_verified_reuses_regions_and_shows_a_street(out):
    assert main(["demo", "--out", str(out)]) == 0
    run = report(out)
    assert (run["device"], run["verified"], run["events"]) == ("sim", True, "simulated")
    first, *_, last = run["frames"]
    assert [region["segmented"] for region in last["regions"]] == [False, False, True]
    assert 0 < last["cycles"] < first["cycles"]
    names = np.array(run["classes"])[np.asarray(Image.open(out / f"masks/{last['name']}.png"))]
    assert names[[40, 400, 270], [320, 320, 280]].tolist() == ["sky", "road", "car"]


def test_the_simulator_needs_no_torch(tmp_path, out):
    code = "import sys; sys.modules['torch'] = None; from segsnn.sw.cli import main; exit(main())"
    images = write_images(tmp_path / "in", ["a.png"])
    subprocess.run([sys.executable, "-c", code, "run", images, "--out", out], check=True)
    assert report(out)["frames"][0]["cycles"] > 0


def test_the_examples_of_the_python_api(tmp_path, monkeypatch):
    write_sequence(tmp_path / "dsec", "interlaken_00_c")
    monkeypatch.chdir(tmp_path)
    results = doctest.testfile(str(DOCS / "python-api.md"), module_relative=False)
    assert results.attempted and not results.failed
