"""`segsnn export-verilog`: its file, under Verilator and in Yosys."""

import json
import re
import shutil
from dataclasses import asdict

import pytest

from segsnn.boards import yowasp
from segsnn.boards.cache import cached
from segsnn.hw.axi import MODULE
from segsnn.sim.bench import run_cocotb
from segsnn.sw.cli import main
from tests.hw import axi_bench as bench
from tests.sw.link.faults import slow

SMALL = [f"--{name.replace('_', '-')}={depth}" for name, depth in asdict(bench.LIMITS).items()]


def export(folder, *options):
    assert main(["export-verilog", "--out", str(folder), *options]) == 0
    return folder / f"{MODULE}.v"


def test_runs_under_cocotbext_axi(tmp_path):
    verilog = export(tmp_path, *SMALL).read_text()
    run_cocotb(verilog, bench.__name__, top=MODULE, optimisation="-O0")


def test_replaces_only_an_unchanged_export(tmp_path, capsys):
    (tmp_path / "mine.v").write_text("// mine")
    text = export(tmp_path, *SMALL).read_text()
    path = export(tmp_path, *SMALL)
    assert path.read_text() == text
    for users in (text + "// edited\n", "module mine; endmodule\n", ""):
        path.write_text(users)
        assert main(["export-verilog", "--out", str(tmp_path), *SMALL]) == 2
        assert f"{path} is not an export, or was edited" in capsys.readouterr().err
        assert path.read_text() == users
    assert sorted(tmp_path.iterdir()) == [tmp_path / "mine.v", path]
    assert main(["export-verilog", "--out", str(tmp_path / "mine.v")]) == 2
    assert (tmp_path / "mine.v").read_text() == "// mine"


@pytest.mark.parametrize("option", ["--weight-words", "--pool-lines", "--score-words"])
def test_refuses_a_depth_that_cannot_be_built(option, tmp_path, capsys):
    assert main(["export-verilog", "--out", str(tmp_path / "rtl"), option, "5000"]) == 2
    assert re.search(f"{option} must be .*, not 5000", capsys.readouterr().err)
    assert not (tmp_path / "rtl").exists()


def test_bits_tied_to_a_constant_have_it_from_the_start(tmp_path):
    verilog = export(tmp_path, *SMALL).read_text()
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
