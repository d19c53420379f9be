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


@pytest.fixture
def small(tmp_path_factory):
    """Options for a core so small that only a model of the user's own fits it."""
    path = tmp_path_factory.mktemp("model") / "mine.safetensors"
    save_model(random_model(bench.SHAPE, np.random.default_rng(0)), path)
    return ["--core=small", *DEPTHS, f"--model={path}"]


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
@pytest.mark.parametrize(
    ("synthesis", "kilobits", "multiplier"),
    [
        ("synth_xilinx -flatten -noiopad", {"RAMB18E1": 18, "RAMB36E1": 36}, "DSP48E1"),
        ("synth_ecp5", {"DP16KD": 18}, "MULT18X18D"),
    ],
    ids=["xilinx", "ecp5"],
)
def test_synthesises_with_its_memories_in_block_ram(synthesis, kilobits, multiplier, tmp_path):
    path = export(tmp_path)
    verilog = path.read_text()
    script = f"read_verilog {path.name}; {synthesis} -top {MODULE}; tee -o cells.json stat -json"

    def synthesise(folder):
        shutil.copy(path, folder)
        yowasp.run_tool("yosys", folder, "-p", script)

    folder = cached("synthesis", [yowasp.version("yosys"), script, verilog], synthesise)
    cells = json.loads((folder / "cells.json").read_text())["design"]["num_cells_by_type"]
    blocks = re.findall(r'ram_style = "block" \*\)\s+reg \[(\d+):0\] \S+ +\[(\d+):0\]', verilog)
    bits = sum((int(top_bit) + 1) * (int(last) + 1) for top_bit, last in blocks)
    assert 3e6 < bits <= sum(1024 * size * cells.get(cell, 0) for cell, size in kilobits.items())
    assert cells[multiplier] >= 72  # the first layer's
    assert not [cell for cell in cells if cell.startswith("$") and cell != "$scopeinfo"]
