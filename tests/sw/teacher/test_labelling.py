import sys

import numpy as np
import pytest
import torch
from PIL import Image

from segsnn.sw.teacher import teacher
from segsnn.sw.teacher.backbone import Backbone
from segsnn.sw.teacher.teacher import Teacher
from tests.sw.datasets.scenes import TINY, scene, write_backbone, write_folder, write_pairs
from tests.sw.helpers import write_video


@pytest.fixture
def label(folder, tmp_path, monkeypatch):
    """The words of a command that labels `footage`, but for its `--out`."""
    monkeypatch.setattr("segsnn.sw.teacher.backbone.PATCHES", 48)
    monkeypatch.setattr(teacher, "CLASSIFIER_STEPS", 200)
    write_backbone(tmp_path / "backbone")
    write_pairs(tmp_path / "footage", tmp_path / "truth", 3, first=50)
    return "label", folder, tmp_path / "footage", "--backbone", tmp_path / "backbone"


def masks_in(folder):
    return {path.name: path.read_bytes() for path in (folder / "masks").iterdir()}


def test_a_teacher_labels_footage_that_training_then_takes(segsnn, label, folder, tmp_path, out):
    result = segsnn(*label, "--out", out)
    assert (result["frames"], result["resumed_at"]) == (3, 0)
    assert result["val_miou"] > 80
    mask = np.array(Image.open(out / "masks/footage_000001.png"))
    truth = np.array(Image.open(tmp_path / "truth/000001.png"))
    assert (mask == 255).mean() < 0.2
    assert (mask == truth)[mask != 255].mean() > 0.9

    command = "train", folder, "--out", tmp_path / "model", *TINY, "--steps", 2
    segsnn(*command, "--also", out)
    assert "also was" in segsnn.refused(*command)


def test_a_further_data_set_teaches_by_its_own_names(segsnn, label, tmp_path, out):
    other = write_folder(tmp_path / "other", "lorry\nroad\nsky\n")  # sky and car swapped
    assert "lorry" in segsnn.refused(*label, "--also", other, "--out", out)
    (tmp_path / "map.txt").write_text("lorry -> car\n")
    result = segsnn(*label, "--also", other, "--class-map", tmp_path / "map.txt", "--out", out)
    assert result["val_miou"] < 75  # the two now contradict each other


def test_folders_of_any_depth_and_their_videos(segsnn, label, tmp_path):
    footage = tmp_path / "footage"
    write_pairs(footage / "day/left", footage / "night/left", 1)
    write_video(footage / "night/clip.MP4")
    (footage / "day/notes.txt").write_text("sunny")
    (footage / "day/up").symlink_to(footage)
    for _ in range(2):  # the second time, the result lies in the input
        segsnn(*label, "--frames", ":1", "--out", footage / "taught")
    assert masks_in(footage / "taught").keys() == {
        "footage_000000.png",
        "footage_day_left_000000.png",
        "footage_night_left_000000.png",
        "footage_night_clip_000000.png",
    }


def test_a_stopped_run_ends_as_an_unbroken_one(segsnn, label, folder, tmp_path, out, monkeypatch):
    segsnn(*label, "--out", tmp_path / "whole")
    answers = [np.zeros((48, 64), np.uint8)]
    with monkeypatch.context() as patch:
        patch.setattr(Teacher, "label", lambda *_: answers.pop() if answers else sys.exit(1))
        segsnn._run(*label, "--out", out)
    assert "has no classes.txt" in segsnn.refused("train", out, "--out", tmp_path / "model")

    monkeypatch.delattr(Teacher, "fit")
    assert segsnn(*label, "--out", out)["resumed_at"] == 1
    resumed, whole = masks_in(out), masks_in(tmp_path / "whole")
    assert [resumed[name] == whole[name] for name in sorted(whole)] == [False, True, True]

    assert "other frames" in segsnn.refused(*label, "--frames", "1:", "--out", out)
    assert "not empty" in segsnn.refused(*label, "--out", folder)
    assert masks_in(out) == resumed


def test_a_resumed_run_reads_only_the_frames_that_are_left(segsnn, label, tmp_path, out):
    segsnn(*label, "--out", out)
    whole = masks_in(out)
    (out / "masks/footage_000001.png").unlink()
    for done in tmp_path.glob("footage/00000[02].*"):
        done.write_bytes(b"")
    assert segsnn(*label, "--out", out)["resumed_at"] == 2
    assert masks_in(out) == whole


def test_a_backbone_of_another_kind_is_refused(segsnn, label, tmp_path, out):
    config = tmp_path / "backbone/config.json"
    config.write_text(config.read_text().replace('"dinov2"', '"dinov2_with_registers"'))
    assert "is a dinov2_with_registers" in segsnn.refused(*label, "--out", out)


def test_two_frames_of_one_name_are_refused(segsnn, label, tmp_path, out):
    write_pairs(tmp_path / "footage/a_b", tmp_path / "footage/a/b", 1)
    assert "2 frames would be named footage_a_b_000000" in segsnn.refused(*label, "--out", out)


def test_attention_head_by_head_equals_the_librarys(label, tmp_path):
    backbone, pixels = Backbone(str(tmp_path / "backbone"), torch.device("cpu")), scene(0)[0]
    ours = backbone.features(pixels).float()
    backbone._network.set_attn_implementation("eager")
    torch.testing.assert_close(ours, backbone.features(pixels).float(), atol=0.05, rtol=0.02)


def test_a_missing_extra_gives_its_command(segsnn, label, out, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    assert "pip install transformers" in segsnn.refused(*label, "--out", out)
    assert not out.exists()
