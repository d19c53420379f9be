import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from segsnn.golden.model_file import load_model, save_model
from segsnn.hw.limits import CORES
from segsnn.sw.compiler import Program
from segsnn.sw.datasets.provenance import trained_on
from segsnn.sw.models import SHIPPED, open_model
from segsnn.sw.training import job
from segsnn.sw.training.checkpoints import RunFiles
from segsnn.sw.training.learner import Learner
from segsnn.sw.training.recipes import RECIPES
from tests.sw.datasets.scenes import PROGRAM, TINY, in_two_processes, write_dsec, write_folder

TIGHT_BUDGET = 120_000  # for the TINY shape, which takes 110,000 cycles with no spike


def logged(out, name):
    return [event.value for event in EventAccumulator(f"{out}.run").Reload().Scalars(name)]


@pytest.mark.parametrize("time_steps", [1, 2])
def test_it_learns(segsnn, folder, out, time_steps):
    options = "--steps", 100, "--learning-rate", 0.05, "--time-steps", time_steps
    result = segsnn("train", folder, "--out", out, *TINY, *options)
    assert result["val_miou"] > 65  # a constant answer scores about 15
    model = load_model(out)
    assert (model.classes, model.time_steps) == (("sky", "road", "car"), time_steps)
    assert len(logged(out, "cross_entropy")) == 100
    assert model.logits_per_score
    assert (
        segsnn("eval", folder, "--model", out, "--device", "golden")["miou"] == result["val_miou"]
    )


def test_budget_cuts_the_work(segsnn, folder, tmp_path):
    work = {}
    for budget in (0, TIGHT_BUDGET):
        out = tmp_path / str(budget)
        options = "--steps", 80, "--learning-rate", 0.05, "--work-budget", budget
        segsnn("train", folder, "--out", out, *TINY, *options)
        work[budget] = np.mean(logged(out, "work")[-10:])
    assert work[TIGHT_BUDGET] < 0.9 * work[0]


def test_killed_run_ends_as_an_unbroken_one(segsnn, folder, tmp_path):
    def command(name):
        options = "--steps", 30, "--checkpoint-every", 4, "--work-budget", TIGHT_BUDGET
        return "train", folder, "--out", tmp_path / name, *TINY, *options

    words = [sys.executable, "-c", PROGRAM, *map(str, command("killed"))]
    with subprocess.Popen(words) as process:
        while not (tmp_path / "killed.run/checkpoint.pt").exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert not (tmp_path / "killed").exists()
    time.sleep(1)  # TensorBoard orders its files by the second in which each began
    assert 4 <= segsnn(*command("killed"))["resumed_at"] < 30
    assert segsnn(*command("whole"))["resumed_at"] == 0
    assert (tmp_path / "killed").read_bytes() == (tmp_path / "whole").read_bytes()
    assert logged(tmp_path / "killed", "work") == logged(tmp_path / "whole", "work")


def test_two_processes_under_torchrun(folder, out):
    in_two_processes(
        "train", folder, "--out", out, *TINY, "--epochs", "50", "--learning-rate", "0.05"
    )
    provenance = load_model(out).provenance
    assert (provenance["processes"], provenance["steps"]) == ("2", "100")
    entropy = logged(out, "cross_entropy")
    assert np.mean(entropy[-10:]) < entropy[0] / 2


def test_fine_tunes_to_other_classes(segsnn, tmp_path, out):
    folder = write_folder(tmp_path / "data", "Sky\nRoad\nlorry #ff0000\n")
    segsnn("train", folder, "--out", out, "--from", "drive", "--steps", 2)
    parent, child = open_model("drive"), load_model(out)
    assert (child.classes, child.colours[2]) == (("Sky", "Road", "lorry"), (255, 0, 0))
    for before, after in (
        (parent.layers[5].weight, child.layers[5].weight),
        (parent.layers[-1].weight[[0, 3]], child.layers[-1].weight[:2]),
    ):
        assert np.corrcoef(before.ravel(), after.ravel())[0, 1] > 0.95


def test_paper_recipe_on_dsec_then_gated_evaluation(segsnn, tmp_path, out):
    for name in ("zurich_city_00_a", "zurich_city_08_a", "zurich_city_14_c"):
        write_dsec(tmp_path / "dsec", name)
    options = "--recipe", "paper", "--epochs", 2, *TINY[:2]
    result = segsnn("train", tmp_path / "dsec", "--out", out, *options)
    assert (result["steps"], result["val_miou"]) == (2, None)  # test is never scored
    model = load_model(out)
    recipe = [model.provenance[key] for key in ("optimiser", "learning_rate", "batch", "sizes")]
    assert recipe == ['"adam"', "0.02", "4", "[[640, 440]]"]
    scoring = "eval", tmp_path / "dsec", "--model", out, "--device", "golden", "--gate", "paper"
    report = segsnn(*scoring)
    assert (report["split"], report["frames"], report["frames_scored"]) == ("test", 8, 2)
    assert report["regions_segmented"] < report["regions"] == 24
    assert report["trained_on"] == []

    tuned, chosen = tmp_path / "tuned", ("--sequences", "zurich_city_14_c")
    segsnn("train", tmp_path / "dsec", "--out", tuned, "--from", out, "--steps", 1, *chosen)
    assert len(trained_on(load_model(tuned))) == 3
    report = segsnn(*scoring, "--frames", "7:", "--sequences", "zurich_city_14_c, zurich_city_08_a")
    assert (report["trained_on"], len(report["sequences"])) == (["zurich_city_08_a"], 2)
    assert "has no zurich_city_09_a" in segsnn.refused(*scoring, "--sequences", "zurich_city_09_a")


def test_a_checkpoint_of_release_0_2_resumes_with_its_own_recipe(
    segsnn, folder, tmp_path, monkeypatch
):
    def command(name):
        return "train", folder, "--also", folder, "--out", tmp_path / name, *TINY

    released = replace(
        RECIPES["default"],
        steps=10,
        weather=False,
        furthest_threshold=None,
        early_work_allowance=0.0,
        tight_at=0.0,
        finish_at=1.0,
        finishing_share=0.0,
    )
    with monkeypatch.context() as patch:
        patch.setattr(job, "recipe_for", lambda *_: replace(released, shares=(11.0, 1.0)))
        segsnn(*command("whole"))
        learn = Learner.learn
        patch.setattr(
            Learner, "learn", lambda self, b: learn(self, b) if self.step < 5 else sys.exit(1)
        )
        segsnn._run(*command("stopped"), "--checkpoint-every", 5)
    path = tmp_path / "stopped.run/checkpoint.pt"
    saved = torch.load(path)
    newer = "core network widths focused_share weather shares recipe changes class_map_digest"
    for name in (
        *newer.split(),
        "furthest_threshold",
        "early_work_allowance",
        "tight_at",
        "finish_at",
        "finishing_share",
    ):
        del saved["settings"][name]
    saved["settings"]["also"] = saved["settings"]["also"].strip("[]")
    torch.save(saved, path)
    assert segsnn(*command("stopped"))["resumed_at"] == 5
    assert (tmp_path / "stopped").read_bytes() == (tmp_path / "whole").read_bytes()


def test_narrow_strided_layers_do_not_crash(folder, out):
    widths = "4,8,16,16,16"
    words = "train", folder, "--out", out, "--network", "paper", "--widths", widths, "--steps", 5
    subprocess.run([sys.executable, "-c", PROGRAM, *map(str, words)], check=True)


def test_a_model_for_the_small_core_fits_it_also_when_fine_tuned(segsnn, folder, tmp_path, out):
    segsnn("train", folder, "--out", out, "--core", "small", "--steps", 2)
    segsnn("train", folder, "--out", tmp_path / "tuned", "--from", out, "--steps", 2)
    parent, tuned = load_model(out), load_model(tmp_path / "tuned")
    assert Program(tuned, CORES["small"]).widest_region == 640
    assert tuned.provenance["work_budget"] == parent.provenance["work_budget"]


def test_nothing_of_another_is_overwritten(segsnn, folder, out):
    command = "train", folder, "--out", out, *TINY, "--steps", 2
    segsnn(*command)
    model = out.read_bytes()
    assert segsnn(*command)["resumed_at"] == 2
    assert "changes was" in segsnn.refused(*command[:-2])
    assert "seed was 0 and is now 1" in segsnn.refused(*command, "--seed", 1)
    with RunFiles(out).claimed():
        assert "in use by another" in segsnn.refused(*command)
    assert out.read_bytes() == model

    checkpoint = out.with_name(f"{out.name}.run") / "checkpoint.pt"
    for content in (SHIPPED["drive"].read_bytes(), b"notes"):
        out.write_bytes(content)
        assert str(out) in segsnn.refused(*command)
        assert out.read_bytes() == content
    torch.save({"format": print}, checkpoint)  # a pickle that names code
    assert "cannot be read as a checkpoint" in segsnn.refused(*command)
    checkpoint.unlink()
    assert "exists" in segsnn.refused(*command)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--widths", "32,32,64,64,64"), "stem"),
        (("--widths", "16,32,256,256,64"), "the core cannot run"),
        (("--widths", "16,32"), "five numbers"),
        (("--work-budget", 1000), "with no spike at all"),
        (("--time-steps", 5), "--time-steps"),
        (("--learning-rate", "nan"), "--learning-rate"),
        (("--from", "drive", *TINY), "keeps the shape"),
        (("--from", "drive", "--core", "small"), "the core cannot run"),
        (("--recipe", "fine-tune"), "--from"),
        (("--shares", "1,2"), "--shares has 2 numbers for 1"),
        (("--shares", "0"), "above 0"),
    ],
)
def test_refused_before_training(segsnn, folder, out, options, cause):
    assert cause in segsnn.refused("train", folder, "--out", out, *options)
    assert not out.parent.exists()


def test_neurons_that_training_lacks_are_not_fine_tuned(segsnn, folder, tmp_path, out):
    model = open_model("small")
    stem, second, *rest = model.layers
    layers = stem, replace(second, reset="subtract", leak_shift=0), *rest
    save_model(replace(model, layers=layers), tmp_path / "other")
    refusal = segsnn.refused("train", folder, "--out", out, "--from", tmp_path / "other")
    assert "reset to zero" in refusal
