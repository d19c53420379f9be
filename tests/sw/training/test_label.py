import sys

import numpy as np
import torch
from PIL import Image

from segsnn.sw.datasets.layouts import open_dataset
from segsnn.sw.training.batches import Batches
from segsnn.sw.training.processes import Team
from segsnn.sw.training.recipes import RECIPES
from tests.sw.datasets.scenes import TINY, write_backbone, write_folder, write_pairs


def test_a_teacher_labels_footage_that_training_then_takes(segsnn, folder, tmp_path, out):
    write_backbone(tmp_path / "backbone")
    write_pairs(tmp_path / "footage", tmp_path / "truth", 2, first=50)
    words = "label", folder, tmp_path / "footage", "--backbone", tmp_path / "backbone"
    assert segsnn(*words, "--out", tmp_path / "taught")["frames"] == 2
    mask = np.array(Image.open(tmp_path / "taught/masks/footage_000001.png"))
    truth = np.array(Image.open(tmp_path / "truth/000001.png"))
    assert 0 < (mask == 255).mean() < 0.2
    assert (mask == truth)[mask != 255].mean() > 0.97
    assert "not empty" in segsnn.refused(*words, "--out", tmp_path / "taught")

    command = "train", folder, "--out", out, *TINY, "--steps", 2
    segsnn(*command, "--also", tmp_path / "taught")
    assert "also was" in segsnn.refused(*command)


def test_a_missing_extra_gives_its_command(segsnn, folder, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    words = "label", folder, folder / "val/images", "--out", tmp_path / "taught"
    assert "pip install transformers" in segsnn.refused(*words)


def test_a_second_data_set_joins_late_with_its_classes_matched_by_name(segsnn, folder, tmp_path):
    other = write_folder(tmp_path / "other", "CAR\nroad\nsky\n")
    team = Team(0, 1, torch.device("cpu"))
    batches = Batches(open_dataset(folder), RECIPES["default"], 0, team, open_dataset(other))

    def skies_called_car(steps):
        top_rows = torch.cat([batches[step].labels[:, 0] for step in steps])
        return int((top_rows == 2).all(dim=1).sum())

    assert skies_called_car(range(19_000, 19_040)) > skies_called_car(range(40)) + 5
    (other / "classes.txt").write_text("sky\nroad\nlorry\n")
    assert "lorry" in segsnn.refused("train", folder, "--also", other, "--out", tmp_path / "m")
