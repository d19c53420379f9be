"""From Amaranth to a bitstream. Synthesis and routing are each cached by their inputs."""

import inspect
import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from amaranth.lib import wiring

from segsnn.boards import floorplan, output_registers, yowasp
from segsnn.boards.cache import cached
from segsnn.boards.clocks import LINK_HZ
from segsnn.boards.ethernet import RGMII_HZ, Address
from segsnn.boards.top import Board, design_files
from segsnn.golden.atomic import atomic_write
from segsnn.golden.errors import Option, RunError

REPORT, BITSTREAM = "build.json", "top.bit"
OUTPUTS = (REPORT, BITSTREAM, "yosys.log", "nextpnr_ecp5.log")
SYNTHESIS = "synth_ecp5"
# A tile's eight flip-flops share one reset, and each pair an enable. So a reset or enable with few
# flip-flops leaves sites empty, and is better made of LUTs.
_FLIP_FLOPS = (
    "$_DFF_?_",
    "$_DFF_?P?_",
    "$_SDFF_?P?_",
    "$_DFFE_??_",
    "$_DFFE_?P??_",
    "$_SDFFE_?P??_",
)
_FOLD_CONTROLS = (
    "opt_clean",
    " ".join(["dfflegalize -minsrst 24 -mince 4", *(f"-cell {kind} 01" for kind in _FLIP_FLOPS)]),
)
# LUTs, block RAMs and multipliers, by the size in a part's name.
_CAPACITY = {
    "12F": (12_144, 32, 28),
    "25F": (24_288, 56, 28),
    "45F": (43_848, 108, 72),
    "85F": (83_640, 208, 156),
}
_RESOURCES = {"luts": "LUTs", "brams": "block RAMs", "dsps": "multipliers"}


def build(
    board: Board,
    core: wiring.Component,
    out: Path,
    *,
    address: Address = Address(),  # noqa: B008
    seed: int | None = None,
    synth_only: bool = False,
) -> dict[str, Any]:
    """Write `OUTPUTS` to `out` and return the report. A failed build leaves no bitstream."""
    report: dict[str, Any] = {"board": board.name, "clock_hz": board.clock_hz, "fmax_hz": None}
    if board.transport == "udp":
        report |= {"ip": str(address.ip), "mac": address.mac.to_bytes(6).hex(":")}
    out.mkdir(parents=True, exist_ok=True)
    for name in OUTPUTS:
        (out / name).unlink(missing_ok=True)
    try:
        synthesised = synthesise(design_files(board, core, address), crowded=board.crowded)
        shutil.copy(synthesised / "yosys.log", out)
        report |= _count_cells(synthesised)
        _check_fit(board, report)
        planned = _apply_floorplan(board, synthesised)
        if synth_only:
            return report
        report["seed"] = board.seed if seed is None else seed
        routed = _route(board, planned, report["seed"])
        log = Path(shutil.copy(routed / "nextpnr_ecp5.log", out))
        timing = json.loads((routed / "timing.json").read_text())
        clocks = _clocks(board, timing)
        report["luts"] = timing["utilization"]["TRELLIS_COMB"]["used"]
        report |= {"fmax_hz": clocks["core"]["fmax_hz"], "clocks": clocks}
        _check_timing(clocks, timing, log)
        with atomic_write(out / BITSTREAM) as partial:
            shutil.copy(routed / BITSTREAM, partial)
        return report
    finally:
        with atomic_write(out / REPORT) as partial:
            partial.write_text(json.dumps(report, indent=2) + "\n")


def synthesise(files: Mapping[str, str], *, crowded: bool = False) -> Path:
    """The folder that holds the netlist, board.json."""
    synthesis = [f"{SYNTHESIS} -top board -json board.json"]
    if crowded:
        synthesis = [
            f"{synthesis[0]} -run :map_ffs",
            *_FOLD_CONTROLS,
            f"{synthesis[0]} -run map_ffs:",
        ]
    script = [
        *(f"read_verilog {name}" for name in files if name.endswith(".v")),
        "read_rtlil board.il",
        *synthesis,
        "tee -q -o cells.json stat -json",
    ]

    def make(folder: Path) -> None:
        for name, text in files.items():
            (folder / name).write_text(text)
        yowasp.run_tool("yosys", folder, "-p", "; ".join(script))

    return cached("synthesis", [yowasp.version("yosys"), script, files], make)


def _count_cells(synthesised: Path) -> dict[str, int]:
    cells = json.loads((synthesised / "cells.json").read_text())["design"]["num_cells_by_type"]
    # A carry cell takes the place of two LUTs, and a LUT RAM that of six.
    luts = cells.get("LUT4", 0) + 2 * cells.get("CCU2C", 0) + 6 * cells.get("TRELLIS_DPR16X4", 0)
    return {
        "luts": luts,
        "flip_flops": cells.get("TRELLIS_FF", 0),
        "brams": cells.get("DP16KD", 0) + cells.get("PDPW16KD", 0),
        "dsps": cells.get("MULT18X18D", 0),
    }


def _check_fit(board: Board, used: Mapping[str, int]) -> None:
    device = board.platform().device
    for (key, name), limit in zip(_RESOURCES.items(), _CAPACITY[device[-3:]], strict=True):
        if used[key] > limit:
            raise RuntimeError(f"the design needs {used[key]} {name}, and the {device} has {limit}")


def _apply_floorplan(board: Board, synthesised: Path) -> Path:
    """The folder that holds nextpnr's inputs."""
    plan = board.floorplan
    if plan is None:
        plan = floorplan.FLOORPLANS.get((board.platform().device[-3:], board.core), {})

    def make(folder: Path) -> None:
        netlist = json.loads((synthesised / "board.json").read_text())
        if board.crowded:
            output_registers.absorb_output_registers(netlist["modules"]["board"])
        floorplan.apply_floorplan(netlist["modules"]["board"], plan)
        (folder / "board.json").write_text(json.dumps(netlist))
        shutil.copy(synthesised / "board.lpf", folder)

    sources = map(inspect.getsource, (floorplan, output_registers))
    return cached("floorplan", [synthesised.name, plan, *sources], make)


def _route(board: Board, planned: Path, seed: int) -> Path:
    platform = board.platform()
    timed_as = board.timed_as or platform.device
    arguments = (
        platform._nextpnr_device_options[timed_as],
        *("--package", platform._nextpnr_package_options[platform.package].upper()),
        *("--speed", platform.speed, "--seed", str(seed)),
        # The static placer gives shorter wires, but finds no legal placement on a crowded chip.
        *("--placer", "heap" if board.crowded else "static"),
        *("--json", "board.json", "--lpf", "board.lpf", "--textcfg", "board.config"),
        *("--report", "timing.json", "--timing-allow-fail"),  # `_check_timing` judges
    )

    def make(folder: Path) -> None:
        for name in ("board.json", "board.lpf"):
            shutil.copy(planned / name, folder)
        yowasp.run_tool("nextpnr_ecp5", folder, *arguments)
        (folder / "board.json").unlink()
        # Parts of one die differ only in speed and in the ID code, which this line selects.
        config = folder / "board.config"
        config.write_text(config.read_text().replace(timed_as, platform.device))
        yowasp.run_tool("ecppack", folder, "--compress", config.name, BITSTREAM)
        config.unlink()

    inputs = [planned.name, platform.device, arguments]
    return cached("routing", [yowasp.version("nextpnr_ecp5"), *inputs], make)


def _clocks(board: Board, timing: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Each clock's figures. Its net's name is Yosys's choice, so its constraint must confirm it."""
    clocks = {}
    for net, figures in timing["fmax"].items():
        name, wanted = "core", board.clock_hz
        if "rx_clk" in net:
            name, wanted = "rgmii", RGMII_HZ
        elif round(figures["constraint"] * 1e6, -3) == LINK_HZ and "core" not in net:
            name, wanted = "link", LINK_HZ
        if name in clocks or abs(figures["constraint"] * 1e6 / wanted - 1) > 1e-3:
            raise RuntimeError(f"the clock {net} is unknown, or not constrained to {wanted} Hz")
        clocks[name] = {"net": net, "clock_hz": wanted, "fmax_hz": int(figures["achieved"] * 1e6)}
    return clocks


def _check_timing(clocks: Mapping[str, Any], timing: Mapping[str, Any], log: Path) -> None:
    lines = []
    for name, clock in clocks.items():
        if clock["fmax_hz"] >= clock["clock_hz"]:
            continue
        lines.append(
            f"the {name} clock reaches {clock['fmax_hz'] / 1e6:.1f} MHz of "
            f"{clock['clock_hz'] / 1e6:.1f} MHz. Its slowest path:"
        )
        for path in timing["critical_paths"]:
            if path["from"].split()[-1] == path["to"].split()[-1] == clock["net"]:
                elapsed = 0.0
                for step in path["path"]:
                    elapsed += step["delay"]
                    if step["type"] == "routing" and step["delay"]:
                        lines.append(f"  {elapsed:6.2f} ns  {step['net'][:100]}")
    if lines:
        raise RunError("\n".join([*lines, f"Another {Option('seed')} may close. The log is {log}"]))
