"""Boards that users describe in files of their own."""

import json
import re
from contextlib import closing

import pytest

from segsnn.boards.catalog import find_board
from segsnn.golden.errors import InputError
from segsnn.hw.limits import CORES
from segsnn.sim.emulator import EmulatedBoard, serving
from segsnn.sw.cli import main
from segsnn.sw.link import connect
from tests.pages import example, section
from tests.stand_in import Conversation, StandIn
from tests.sw.helpers import start

EXAMPLE = example(section("boards.md", "Adding a board"))


@pytest.fixture
def board_file(tmp_path):
    path = tmp_path / "my_board.py"
    path.write_text(EXAMPLE)
    return path


def test_the_docs_board_is_built_and_flashed(tools, board_file, tmp_path, monkeypatch):
    tools.fmax["core_clk"] = (75, 200)
    assert main(["build", "my_board.py"]) == 0
    assert json.loads((tmp_path / "build/my-board/build.json").read_text())["board"] == "my-board"
    assert tools.cores == [CORES["medium"]]
    assert tools.arguments["nextpnr_ecp5"][0] == "--45k"
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "openFPGALoader").write_text('#!/bin/sh\ntest "$2" = ulx3s\n')
    (tmp_path / "openFPGALoader").chmod(0o755)
    assert main(["flash", "my_board.py"]) == 0


def test_the_docs_board_is_emulated(board_file):
    board = EmulatedBoard(find_board(str(board_file)), StandIn())
    with serving(board) as url, closing(connect(url)) as pipe:
        assert pipe.clock_hz == 75_000_000
        Conversation(0).check(pipe, 10)


def test_a_file_may_start_from_a_supported_board_and_be_saved_on_windows(board_file):
    text = (
        "from dataclasses import replace\nfrom segsnn.boards.ulx3s import ULX3S\n"
        "SLOWER = ALIAS = replace(ULX3S, name='slower', clock_hz=50_000_000)\n"
    )
    board_file.write_text(text, "utf-8-sig", newline="\r\n")
    assert find_board(str(board_file)).name == "slower"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Board(\n", "dict(\n", "must define one Board of its own, and defines 0"),
        ("Board(\n", "Board((\n", "SyntaxError"),
        ("import SerialBridge", "import Serial", r"line \d+: ImportError"),
        ('"my-board"', '"ulx3s-85f"', "a supported board's name"),
        ('"my-board"', '"../up"', "name must be"),
        ('CORES["medium"]', '"medium"', "core must be a Limits"),
        ("75_000_000", "75e6", "clock_hz must be a positive integer"),
        ("75_000_000", "124_000_000", "the nearest clock_hz is 125000000"),
        ('"serial"', '"usb"', "transport must be"),
        ('("ulx3s",)', '"ulx3s"', "programmers must be a tuple"),
        ("Board(\n", 'Board(timed_as="LFE5U-85F",\n', "timed_as must be one of LFE5U-45F"),
        ("platform=ULX3S_45F_Platform", "platform=object", "must have an ECP5"),
        ("    clock_hz=75_000_000,\n", "", "clock_hz"),
        ("platform=ULX3S_45F_Platform", "platform=ULX3S_45F_Platform()", "platform must be a func"),
    ],
)
def test_a_faulty_file_is_named_with_the_cause(board_file, capsys, old, new, message):
    assert old in EXAMPLE
    board_file.write_text(EXAMPLE.replace(old, new))
    for command in ("build", "flash", "emulate"):
        assert main([command, str(board_file)]) == 2
        assert re.search(f"my_board.py.*{message}", capsys.readouterr().err)


def test_an_absent_file_is_named():
    with pytest.raises(InputError, match=r"absent\.py: no such file"):
        find_board("absent.py")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"led"', '"lamp"', r"my_board.py, leds, line \d+: .*lamp"),
        ("lambda address: SerialBridge()", "SerialBridge", "my_board.py, bridge: TypeError"),
        ('"serial"', '"udp"', "transport 'udp' does not suit SerialBridge"),
    ],
)
def test_a_fault_that_shows_in_the_design_gives_one_line(board_file, old, new, message):
    board_file.write_text(EXAMPLE.replace(old, new))
    process = start("emulate", board_file)
    (line,) = process.communicate(timeout=120)[1].splitlines()
    assert process.returncode == 2 and re.search(message, line)
