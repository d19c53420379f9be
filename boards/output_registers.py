"""Moves the flip-flops behind a block RAM into the block, which Yosys does not do itself."""

from collections import Counter
from typing import Any

_PORT_BITS = 18


def absorb_output_registers(module: dict[str, Any]) -> None:
    """Change a module of Yosys's JSON netlist, where each bit of a port goes to one flip-flop."""
    cells = module["cells"]
    ends = Counter(
        bit for cell in cells.values() for bits in cell["connections"].values() for bit in bits
    )
    plain = {cell["connections"]["DI"][0]: name for name, cell in cells.items() if _is_plain(cell)}
    for block in [cell for cell in cells.values() if cell["type"] == "DP16KD"]:
        pins, parameters = block["connections"], block["parameters"]
        # The widest read port has the outputs of both.
        both = int(parameters["DATA_WIDTH_B"], 2) > _PORT_BITS
        for ports in ["AB"] if both else ["A", "B"]:
            outputs = (pins.get(f"DO{port}{bit}") for port in ports for bit in range(_PORT_BITS))
            used = [bits for bits in outputs if bits and ends[bits[0]] > 1]
            if not used or any(ends[net] > 2 or net not in plain for (net,) in used):
                continue
            clocks = [cells[plain[net]]["connections"]["CLK"] for (net,) in used]
            if any(pins[f"CLK{port}"] != clock for port in ports for clock in clocks):
                continue
            if any(pins[f"RST{port}"] != ["0"] for port in ports):
                continue
            for bits in used:
                bits[:] = cells.pop(plain[bits[0]])["connections"]["Q"]
            parameters |= {f"REGMODE_{port}": "OUTREG" for port in ports}
            pins |= {f"OCE{port}": ["1"] for port in ports}


def _is_plain(cell: dict[str, Any]) -> bool:
    """Whether it is a flip-flop with neither enable nor reset, which starts at zero."""
    if cell["type"] != "TRELLIS_FF":
        return False
    modes = [cell["parameters"][name].strip() for name in ("CEMUX", "CLKMUX", "REGSET")]
    return modes == ["1", "CLK", "RESET"] and cell["connections"]["LSR"] == ["0"]
