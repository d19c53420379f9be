"""docs/example.ipynb, in a Jupyter kernel."""

import re
from pathlib import Path

import nbclient
import nbformat

from tests.sw.helpers import write_video

NOTEBOOK = Path(__file__).parents[1] / "docs/example.ipynb"


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def test_it_is_stored_without_outputs():
    notebook = nbformat.read(NOTEBOOK, 4)
    nbformat.validate(notebook)
    assert not any(cell.outputs or cell.execution_count for cell in code_cells(notebook))


def test_it_goes_from_a_clip_to_masks_spikes_and_cycles(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "drive.mp4")
    notebook = nbformat.read(NOTEBOOK, 4)
    with_own_clip = code_cells(notebook)[0].source.replace("CLIP = None", 'CLIP = "drive.mp4"')
    notebook.cells.append(nbformat.v4.new_code_cell(with_own_clip))
    nbclient.execute(notebook)

    clip, model, overlay, result, raster, plot, cycles, own_clip = (
        cell.outputs[-1].get("data") or cell.outputs[-1].text for cell in code_cells(notebook)
    )
    assert clip["text/plain"].count("640x440") == own_clip["text/plain"].count("64x48") == 8
    assert "<Frame '000007': 640x440, " in clip["text/plain"] and len(clip["text/plain"]) < 500
    for shown in (model, result):
        assert "<img" in shown["text/html"] and "<table" in shown["text/html"]
        assert len(shown["text/plain"]) < 100
    assert all("image/png" in shown for shown in (overlay, raster, plot))
    assert re.search(r"^[1-9][\d,]+ cycles: .* simulated", cycles)
