"""The commands on the docs' pages, run on generated data and cut short."""

import re
import shlex
from pathlib import Path

import pytest
from PIL import Image

from segsnn.sw.cli import build_parser, main
from segsnn.sw.datasets.layouts import DSEC_SPLITS
from tests.sw.datasets.scenes import write_backbone, write_dsec, write_folder, write_pairs
from tests.sw.helpers import write_video

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SHORTER = {
    "run": "--frames :2",
    "eval": "--frames :1",
    "train": "--steps 1 --batch 1",
    "label": "--backbone backbone",
    "sweep": "--frames -1: --thresholds 4 --budgets 0.5",
}


def commands(page):
    """Each command's words after `segsnn`, without those in brackets."""
    text = page.read_text("utf-8").replace("\\\n", "")
    lines = re.findall(r"(?m)^(?:    |torchrun .* )?segsnn ([a-z-]+(?: .*)?)$", text)
    plain = (re.sub(r"\[.*?\]", "", line).replace("BOARD", "ulx3s-85f") for line in lines)
    return [shlex.split(line, comments=True) for line in plain if not re.match(r"\w+s ", line)]


def test_every_command_is_one_that_the_program_takes():
    found = [words for page in PAGES for words in commands(page)]
    assert len(found) > 30
    for words in found:
        build_parser().parse_args(words)


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        *(f"docs/{name}.md" for name in ("gates", "paper", "training", "datasets", "model-card")),
    ],
)
def test_a_pages_commands_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    training = DSEC_SPLITS["train"] if "paper" in page else []
    for name in ("interlaken_00_c", DSEC_SPLITS["test"][0], *training):
        write_dsec(tmp_path / "dsec", name, 7)
    for split in ("train", "val", "test"):
        write_pairs(tmp_path / "camvid" / split, tmp_path / f"camvid/{split}annot", 2, width=96)
    write_pairs(tmp_path / "kitti/training/image_2", tmp_path / "kitti/training/semantic", 2)
    for mask in tmp_path.glob("kitti/training/semantic/*"):
        Image.open(mask).point(lambda own: (23, 7, 26)[own % 3]).save(mask)  # Cityscapes' ids
    write_folder(tmp_path / "lanes", "other\nroad\ncar\n")
    (tmp_path / "road.txt").write_text("road\n* -> other\n")
    (tmp_path / "footage").mkdir()
    write_video(tmp_path / "footage/drive.mp4")
    write_video(tmp_path / "drive.mp4")
    write_backbone(tmp_path / "backbone")
    monkeypatch.setattr("segsnn.sw.teacher.backbone.PATCHES", 48)
    monkeypatch.setattr("segsnn.sw.teacher.teacher.CLASSIFIER_STEPS", 200)
    names = {"unlabelled": "footage"}
    assert commands(ROOT / page)
    for words in commands(ROOT / page):
        shorter = SHORTER[words[0]].split()
        assert main([*(names.get(word, word) for word in words), *shorter]) == 0, words


def test_links_between_pages_lead_to_a_file_and_a_heading():
    links = [
        (page.parent / target if target else page, heading)
        for page in PAGES
        for target, heading in re.findall(
            r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")
        )
    ]
    assert len(links) > 50
    for path, heading in links:
        assert path.exists()
        if heading:
            titles = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8").lower())
            anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
            assert heading in anchors, path
