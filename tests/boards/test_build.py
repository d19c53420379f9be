"""The build flow and its commands. The quick tests put recorded figures in place of the tools."""

import json
import socket
import sys
from dataclasses import replace

import pytest
from litex.soc.cores.clock import ECP5PLL

from segsnn.boards import build as flow
from segsnn.boards.catalog import BOARDS
from segsnn.boards.clocks import LINK_HZ, pll_dividers
from segsnn.boards.ethernet import Address
from segsnn.boards.top import design_files
from segsnn.hw.limits import CORES
from segsnn.sw.cli import main
from tests.pages import commands, section
from tests.stand_in import StandIn
from tests.sw.link.faults import slow

ULX3S, COLORLIGHT = "ulx3s-85f", "colorlight-5a75b"


def test_a_build_reports_and_is_cached(tools, tmp_path):
    for _ in range(2):
        assert main(["build", ULX3S, "--out", "out"]) == 0
    report = json.loads((tmp_path / "out/build.json").read_text())
    assert [report[key] for key in ("fmax_hz", "luts", "brams", "dsps")] == [200e6, 130, 10, 0]
    assert (tmp_path / "out/top.bit").exists()
    assert tools.calls == ["yosys", "nextpnr_ecp5", "ecppack"]


def test_synthesis_alone_routes_nothing(tools, capsys):
    assert main(["build", ULX3S, "--synth-only", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["luts"] == 126
    assert tools.calls == ["yosys"]


@pytest.mark.parametrize(
    ("clock", "figures", "message"),
    [("core_clk", None, "slow_net"), ("clk", (50, 49), "link clock"), ("stray", (12, 99), "stray")],
)
def test_missed_timing_leaves_no_bitstream(tools, capsys, clock, figures, message):
    assert main(["build", ULX3S]) == 0
    tools.fmax[clock] = figures or (tools.fmax[clock][0], 50)
    assert main(["build", ULX3S, "--seed", "99"]) == 1
    assert message in capsys.readouterr().err
    assert main(["flash", ULX3S]) == 2


def test_a_design_that_does_not_fit_says_why(tools, capsys):
    tools.brams = 209
    assert main(["build", ULX3S, "--synth-only"]) == 1
    assert "209 block RAMs" in capsys.readouterr().err


def test_a_floorplan_that_names_an_absent_cell_fails_the_build(tools, capsys):
    tools.absent = "stem."
    assert main(["build", ULX3S, "--synth-only"]) == 1
    assert "cells named *stem.*" in capsys.readouterr().err


def test_the_colorlight_gets_the_small_core_and_its_chip_s_limits(tools, capsys):
    tools.fmax["core_clk"] = (BOARDS[COLORLIGHT].clock_hz / 1e6, 200)
    assert main(["build", COLORLIGHT, "--json"]) == 0
    assert set(json.loads(capsys.readouterr().out)) == {
        *("board", "ip", "mac", "seed", "clock_hz", "fmax_hz", "clocks"),
        *("luts", "flip_flops", "brams", "dsps"),
    }
    assert tools.cores == [CORES["small"]]
    assert " ".join(tools.arguments["nextpnr_ecp5"][:5]) == "--25k --package CABGA256 --speed 6"


@pytest.mark.parametrize("name", ["top.bit", "build.json"])
def test_a_stranger_s_file_is_kept(tools, tmp_path, name):
    (tmp_path / name).write_text("[1]")
    assert main(["build", ULX3S, "--out", "."]) == 2
    assert (tmp_path / name).read_text() == "[1]"


@pytest.mark.parametrize(
    "command",
    [
        "build nexys",
        "build ecpix5-85f --ip 224.0.0.1",
        "build ecpix5-85f --ip 10.0.0",
        "build ecpix5-85f --mac 01:00:00:00:00:01",
        "build ecpix5-85f --seed x",
        "build ulx3s-85f --ip 10.0.0.2",
        "build ulx3s-85f --mac 02:00:00:00:00:01",
        "emulate ecpix5-85f --listen serial",
        "emulate ecpix5-85f --listen udp://0.0.0.0:5005",
        "emulate ecpix5-85f --listen udp://127.0.0.1:99999",
        "emulate ulx3s-85f --listen udp://127.0.0.1:0",
    ],
)
def test_bad_options_exit_2(tools, command):
    with pytest.raises(SystemExit) as raised:
        sys.exit(main(command.split()))
    assert raised.value.code == 2


def test_emulate_names_a_port_in_use(capsys):
    with socket.socket(type=socket.SOCK_DGRAM) as taken:
        taken.bind(("127.0.0.1", 0))
        url = "udp://{}:{}".format(*taken.getsockname())
        assert main(["emulate", "ecpix5-85f", "--listen", url]) == 2
    assert url in capsys.readouterr().err


def test_flash_finds_the_revision_and_defaults_to_sram(tools, tmp_path, monkeypatch, capsys):
    tools.fmax["core_clk"] = (BOARDS["ecpix5-85f"].clock_hz / 1e6, 200)
    build, flash, *_ = commands(section("boards.md"))
    assert main(build) == 0
    assert main(["flash", ULX3S, "--build", "build/ecpix5-85f"]) == 2
    monkeypatch.setenv("PATH", str(tmp_path))
    assert main(flash) == 1
    assert "apt install openfpgaloader" in capsys.readouterr().err

    (tmp_path / "openFPGALoader").write_text('#!/bin/sh\ntest "$2" = ecpix5 -a -f "$4"\n')
    (tmp_path / "openFPGALoader").chmod(0o755)
    for options, target in (([], "--write-sram"), (["--persistent"], "--write-flash")):
        assert main([*flash, "--json", *options]) == 0
        assert json.loads(capsys.readouterr().out)["command"][1:4] == ["--board", "ecpix5", target]
    assert main(["flash", "ecpix5-85f", "--programmer", "ecpix5_r03"]) == 1


def test_flash_names_the_colorlight_s_adapter(tools, tmp_path, monkeypatch, capsys):
    tools.fmax["core_clk"] = (BOARDS[COLORLIGHT].clock_hz / 1e6, 200)
    assert main(["build", COLORLIGHT]) == 0
    assert main(["flash", f"{COLORLIGHT}-r7", "--build", f"build/{COLORLIGHT}"]) == 2
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "openFPGALoader").write_text(
        '#!/bin/sh\ntest "$3" = --write-sram -o "$5" = --unprotect-flash && exit\n'
        "echo cannot unlock without --unprotect-flash; exit 1\n"
    )
    (tmp_path / "openFPGALoader").chmod(0o755)
    for options, cable in (([], "ft232"), (["--cable", "dirtyJtag"], "dirtyJtag")):
        capsys.readouterr()
        assert main(["flash", COLORLIGHT, "--json", *options]) == 0
        command = json.loads(capsys.readouterr().out)["command"]
        assert command[1:3] + command[-2:] == ["--board", "colorlight", "--cable", cable]
    assert main(["flash", COLORLIGHT, "--persistent"]) == 1
    assert "add --unprotect" in capsys.readouterr().err
    assert main(["flash", COLORLIGHT, "--persistent", "--unprotect"]) == 0
    assert main(["flash", COLORLIGHT, "--unprotect"]) == 2


@pytest.mark.parametrize("board", BOARDS.values(), ids=BOARDS)
def test_pll_is_within_litex_s_ranges(board):
    reference = board.platform().default_clk_frequency
    dividers = pll_dividers(round(reference), board.clock_hz)
    comparison = reference / dividers["CLKI_DIV"]
    vco = comparison * dividers["CLKFB_DIV"] * dividers["CLKOP_DIV"]
    assert ECP5PLL.pfd_freq_range[0] <= comparison <= ECP5PLL.pfd_freq_range[1]
    assert ECP5PLL.vco_freq_range[0] <= vco <= ECP5PLL.vco_freq_range[1]
    assert vco / dividers["CLKOP_DIV"] == LINK_HZ
    assert round(vco / dividers["CLKOS_DIV"]) == board.clock_hz
    with pytest.raises(ValueError, match="cannot make"):
        pll_dividers(round(reference), 123_000_000)


def test_ecpix5_design_is_repeatable_and_straps_its_phy():
    first, second, moved = (
        design_files(BOARDS["ecpix5-85f"], StandIn(), Address(mac=mac)) for mac in (2, 2, 4)
    )
    assert first == second != moved
    for bit in range(4):
        assert f'rx_data__io[{bit}]" IO_TYPE=LVCMOS33 PULLMODE=UP' in first["board.lpf"]


@slow
@pytest.mark.parametrize(
    ("name", "code"), [("ecpix5-85f", "81113043"), (ULX3S, "41113043"), (COLORLIGHT, "41111043")]
)
def test_the_real_tools_close_timing_for_the_real_part(tmp_path, name, code):
    report = flow.build(replace(BOARDS[name], floorplan={}), StandIn(), tmp_path)
    assert report["brams"] == 10
    verify_id = bytes.fromhex(f"e2000000{code}")
    assert verify_id in (tmp_path / "top.bit").read_bytes()[:200]
