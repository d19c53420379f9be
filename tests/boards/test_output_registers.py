import copy

import pytest

from segsnn.boards.output_registers import absorb_output_registers

CLOCK = 2


def flip_flop(source, output, clock=CLOCK, reset="0", **parameters):
    return {
        "type": "TRELLIS_FF",
        "parameters": {"CEMUX": "1 ", "CLKMUX": "CLK", "REGSET": "RESET", **parameters},
        "connections": {"CLK": [clock], "LSR": [reset], "DI": [source], "Q": [output]},
    }


def netlist(width, **others):
    """Output bit 0 of each port has a flip-flop, and bit 1 of port B goes nowhere."""
    controls = {"CLKA": [CLOCK], "CLKB": [CLOCK], "RSTA": ["0"], "RSTB": ["0"]}
    block = {
        "type": "DP16KD",
        "parameters": {"DATA_WIDTH_B": f"{width:032b}", "REGMODE_A": "NOREG", "REGMODE_B": "NOREG"},
        "connections": {**controls, "DOA0": [10], "DOB0": [11], "DOB1": [12]},
    }
    return {"block": block, "a": flip_flop(10, 20), "b": flip_flop(11, 21), **others}


@pytest.mark.parametrize("width", [18, 36])
def test_the_block_takes_the_flip_flops_place(width):
    cells = netlist(width, next=flip_flop(21, 31))
    absorb_output_registers({"cells": cells})
    assert set(cells) == {"block", "next"}
    pins, parameters = cells["block"]["connections"], cells["block"]["parameters"]
    assert [pins[name] for name in ("DOA0", "DOB0", "OCEA", "OCEB")] == [[20], [21], ["1"], ["1"]]
    assert parameters["REGMODE_A"] == parameters["REGMODE_B"] == "OUTREG"


@pytest.mark.parametrize(
    "other",
    [
        {"b": flip_flop(11, 21, clock=3)},
        {"b": flip_flop(11, 21, reset=3)},
        {"b": flip_flop(11, 21, CEMUX="CE")},
        {"b": flip_flop(11, 21, REGSET="SET")},
        {"reader": {"type": "LUT4", "connections": {"A": [11]}}},
        {"reader": {"type": "LUT4", "connections": {"A": [12]}}},
    ],
)
def test_a_port_that_would_behave_differently_is_left(other):
    narrow, wide = netlist(18, **other), netlist(36, **other)
    before = copy.deepcopy(wide)
    for cells in (narrow, wide):
        absorb_output_registers({"cells": cells})
    assert wide == before
    assert "a" not in narrow and "b" in narrow
    assert narrow["block"]["parameters"]["REGMODE_B"] == "NOREG"
