"""The commands on the docs' pages, run on generated data and cut short."""

import re
from pathlib import Path

import pytest
from PIL import Image

from segsnn.sw.cli import build_parser, main
from segsnn.sw.datasets.layouts import DSEC_SPLITS
from tests.pages import DOCS, ROOT, commands, example, section
from tests.sw.datasets.scenes import write_backbone, write_dsec, write_folder, write_pairs
from tests.sw.helpers import write_images, write_video

PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
SHORTER = {
    "run": "--frames :2",
    "eval": "--frames :1",
    "train": "--steps 1 --batch 1",
    "label": "--backbone backbone",
    "sweep": "--frames -1: --thresholds 4 --budgets 0.5",
}


def commands_of(page):
    return commands(page.read_text("utf-8"))


def test_every_command_is_one_that_the_program_takes():
    found = [words for page in PAGES for words in commands_of(page)]
    assert len(found) > 30
    for words in found:
        build_parser().parse_args(words)


def test_the_first_commands_of_the_page_on_usage(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "drive.mp4")
    write_images(tmp_path / "images", ["a.png", "b.png"])
    Path("images.txt").write_text("0.01 images/a.png\n0.05 images/b.png\n")
    Path("events.txt").write_text("".join(f"0.0{i} {8 * i - 1} {5 * i} 1\n" for i in range(1, 7)))
    video, davis = commands(section("usage.md"))
    for words in (video, davis):
        assert main([*words, "--frames", ":2"]) == 0
        assert len(list(Path("result/masks").iterdir())) == 2 and Path("result/video.mp4").exists()


@pytest.mark.parametrize(
    "page",
    ["README.md", *(f"docs/{name}.md" for name in ("gates", "paper", "training", "model-card"))],
)
def test_a_pages_commands_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    training = DSEC_SPLITS["train"] if "paper" in page or "training" in page else []
    for name in ("interlaken_00_c", DSEC_SPLITS["test"][0], *training):
        write_dsec(tmp_path / "dsec", name, 7)
    for split in ("train", "val", "test"):
        write_pairs(tmp_path / "camvid" / split, tmp_path / f"camvid/{split}annot", 2, width=96)
    write_pairs(tmp_path / "kitti/training/image_2", tmp_path / "kitti/training/semantic", 2)
    for mask in tmp_path.glob("kitti/training/semantic/*"):
        Image.open(mask).point(lambda own: (23, 7, 26)[own % 3]).save(mask)  # Cityscapes' ids
    write_folder(tmp_path / "lanes", "other\nroad\ncar\n")
    (tmp_path / "road.txt").write_text("road\n* -> other\n")
    Path("layers.toml").write_text(example(section("training.md", "Your own layers"), "toml"))
    (tmp_path / "footage").mkdir()
    write_video(tmp_path / "footage/drive.mp4")
    write_video(tmp_path / "drive.mp4")
    write_backbone(tmp_path / "backbone")
    monkeypatch.setattr("segsnn.sw.teacher.backbone.PATCHES", 48)
    monkeypatch.setattr("segsnn.sw.teacher.teacher.CLASSIFIER_STEPS", 200)
    names = {"unlabelled": "footage"}
    assert commands_of(ROOT / page)
    for words in commands_of(ROOT / page):
        shorter = SHORTER[words[0]].split()
        assert main([*(names.get(word, word) for word in words), *shorter]) == 0, words


def anchors(page):
    """What GitHub makes of the page's headings."""
    prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8"))
    titles = re.findall(r"(?m)^#+ (.*)", prose.lower())
    return [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CHANGELOG.md", DOCS / "example.ipynb"], ids=lambda page: page.name
)
def test_links_lead_to_a_file_and_a_heading(page):
    links = re.findall(r"\]\((?!https://)([^#)]*)#?([^)]*)\)", page.read_text("utf-8"))
    assert links
    for target, heading in links:
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not heading or anchors(path).count(heading) == 1, f"{target}#{heading}"


def test_the_readme_lists_every_page():
    readme, *pages = PAGES
    table = readme.read_text("utf-8").partition("## Documentation")[2]
    assert [page.name for page in pages if f"(docs/{page.name})" not in table] == []


def test_the_files_that_pages_and_source_name_exist():
    folders = ("boards", "golden", "hw", "sim", "sw", "tests")
    named = re.compile(rf"(?<![\w/])(?:docs|{'|'.join(folders)})/[\w/-]+\.(?:py|md|v|ipynb)\b")
    for file in (*PAGES, *(each for name in folders for each in (ROOT / name).rglob("*.py"))):
        for name in named.findall(file.read_text("utf-8")):
            assert (ROOT / name).exists(), f"{file} names {name}"
