import json

import pytest

from segsnn.boards import build as flow
from segsnn.boards.catalog import BOARDS
from segsnn.boards.floorplan import FLOORPLANS


class Tools:
    """Writes what Yosys, nextpnr and ecppack would."""

    def __init__(self):
        self.calls, self.arguments, self.cores, self.brams = [], {}, [], 10
        self.cell_names, self.absent = [], None
        self.plans = {limits: plan for (_, limits), plan in FLOORPLANS.items()}
        self.fmax = {"clk": (50, 83), "core_clk": (BOARDS["ulx3s-85f"].clock_hz / 1e6, 200)}

    def accelerator(self, limits):
        self.cores.append(limits)
        self.cell_names = [
            (kind, f"{part}.{kind}.{number}")
            for (kind, part), sites in self.plans.get(limits, {}).items()
            for number in range(len(sites))
            if part != self.absent
        ]
        return limits  # which the stand-in for `design_files` ignores

    def __call__(self, tool, folder, *arguments):
        self.calls.append(tool)
        self.arguments[tool] = arguments
        blocks = {
            name: {"type": kind, "attributes": {}, "connections": {}}
            for kind, name in self.cell_names
        }
        cells = {"LUT4": 100, "CCU2C": 10, "TRELLIS_DPR16X4": 1, "DP16KD": self.brams}
        step = {"type": "routing", "net": "slow_net", "delay": 20}
        timing = {
            "utilization": {"TRELLIS_COMB": {"used": 130}},
            "fmax": {net: {"constraint": c, "achieved": a} for net, (c, a) in self.fmax.items()},
            "critical_paths": [
                {"from": "posedge core_clk", "to": "posedge core_clk", "path": [step]}
            ],
        }
        files = {
            "yosys": {
                "cells.json": {"design": {"num_cells_by_type": cells}},
                "board.json": {
                    "modules": {"board": {"cells": blocks, "netnames": {"": {"bits": [2]}}}}
                },
                "board.lpf": "",
            },
            "nextpnr_ecp5": {"timing.json": timing, "board.config": ""},
            "ecppack": {"top.bit": "bits"},
        }
        for name, content in {**files[tool], f"{tool}.log": ""}.items():
            (folder / name).write_text(json.dumps(content))


@pytest.fixture
def tools(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SEGSNN_CACHE", str(tmp_path / "cache"))
    tools = Tools()
    monkeypatch.setattr("segsnn.hw.accelerator.Accelerator", tools.accelerator)
    monkeypatch.setattr(flow, "design_files", lambda *_: {"board.il": ""})
    monkeypatch.setattr(flow.yowasp, "run_tool", tools)
    return tools
