"""`segsnn export-verilog`: its file, under Verilator and in Yosys."""

import json
import re
import shutil

import numpy as np
import pytest

from segsnn.boards import yowasp
from segsnn.boards.cache import cached
from segsnn.golden.model_file import save_model
from segsnn.hw.axi import MODULE
from segsnn.sim.bench import run_cocotb
from segsnn.sw.cli import main
from tests.hw import axi_bench as bench
from tests.networks import random_model
from tests.sw.link.faults import slow

DEPTHS = ["--weight-words=160", "--ring-lines=200", "--score-words=64"]  # those of bench.LIMITS


def small_model(folder):
    save_model(random_model(bench.SHAPE, np.random.default_rng(0)), folder / "mine.safetensors")
    return [f"--model={folder / 'mine.safetensors'}"]


@pytest.fixture
def small(tmp_path_factory):
    """Options for a core so small that only a model of the user's own fits it."""
    return ["--core=small", *DEPTHS, *small_model(tmp_path_factory.mktemp("model"))]


def export(folder, *options):
    assert main(["export-verilog", "--out", str(folder), *options]) == 0
    return folder / f"{MODULE}.v"


def test_runs_under_cocotbext_axi(tmp_path, small):
    verilog = export(tmp_path, *small).read_text()
    run_cocotb(verilog, bench.__name__, top=MODULE, optimisation="-O0")


def test_replaces_only_an_unchanged_export(tmp_path, capsys, small):
    (tmp_path / "mine.v").write_text("// mine")
    text = export(tmp_path, *small).read_text()
    path = export(tmp_path, *small)
    assert path.read_text() == text
    for users in (text + "// edited\n", "module mine; endmodule\n", ""):
        path.write_text(users)
        assert main(["export-verilog", "--out", str(tmp_path), *small]) == 2
        assert f"{path} is not an export, or was edited" in capsys.readouterr().err
        assert path.read_text() == users
    assert sorted(tmp_path.iterdir()) == [tmp_path / "mine.v", path]
    assert main(["export-verilog", "--out", str(tmp_path / "mine.v")]) == 2
    assert (tmp_path / "mine.v").read_text() == "// mine"


@pytest.mark.parametrize(
    "option", ["--weight-words", "--ring-lines", "--pool-lines", "--score-words"]
)
def test_refuses_a_depth_that_cannot_be_built(option, tmp_path, capsys):
    assert main(["export-verilog", "--out", str(tmp_path / "rtl"), option, "5000"]) == 2
    assert re.search(f"{option}[-/a-z]* must be .*, not 5000", capsys.readouterr().err)
    assert not (tmp_path / "rtl").exists()


def test_refuses_memories_that_run_no_model(tmp_path, capsys, small):
    command = ["export-verilog", "--out", str(tmp_path / "rtl")]
    assert main([*command, "--weight-words=96"]) == 2
    assert re.search(r"no shipped model.*--model\n.*weight memory is full", capsys.readouterr().err)
    assert main([*command, *small, "--ring-lines=2"]) == 2
    assert re.search("mine.safetensors does not fit.*spike memory is full", capsys.readouterr().err)
    assert not (tmp_path / "rtl").exists()


def test_holds_none_of_the_simulation_s_checks(tmp_path, small):
    assert not re.search(r"\bassert\b|\$write", export(tmp_path, *small).read_text())


def test_bits_tied_to_a_constant_have_it_from_the_start(tmp_path, small):
    verilog = export(tmp_path, *small).read_text()
    tied = re.findall(r"always @\*\n +(.* = \d+'\w+;)", verilog)
    assert tied
    assert all(f"initial {assignment}" in verilog for assignment in tied)


@slow
def test_the_medium_core_is_within_an_arty_a7_35t(tmp_path):
    path = export(tmp_path, "--core=medium", *small_model(tmp_path))
    synthesis = f"synth_xilinx -flatten -noiopad -top {MODULE}"
    script = f"read_verilog {path.name}; {synthesis}; tee -o cells.json stat -json"

    def synthesise(folder):
        shutil.copy(path, folder)
        yowasp.run_tool("yosys", folder, "-p", script)

    folder = cached("synthesis", [yowasp.version("yosys"), script, path.read_text()], synthesise)
    cells = json.loads((folder / "cells.json").read_text())["design"]["num_cells_by_type"]

    def count(pattern):
        return sum(number for cell, number in cells.items() if re.fullmatch(pattern, cell))

    # A LUT RAM takes up to four LUTs.
    assert count(r"LUT\d|INV|SRL.*") + 4 * count(r"RAM\d+.*") <= 20_800
    assert count("FD.E") <= 41_600
    assert 40 <= count("RAMB36E1") + count("RAMB18E1") / 2 <= 50
    assert 36 <= count("DSP48E1") <= 90
