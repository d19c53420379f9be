"""Fixes block RAMs and multipliers, so that the logic settles around them.

The `full` core takes every block RAM of an ECP5-85F, and left to itself the placer scatters those
of one memory. `spikes` is the spike memory.

    row 10             gate |           first layer              multipliers
    row 22   scores | link |         spikes         | lines      block RAMs
    row 34   upsampler      |           first layer              multipliers
    row 46   cluster 0    | tables, spikes |    cluster 1        block RAMs, kernel row 0
    row 70   cluster 0    |     spikes     |    cluster 1        block RAMs, kernel row 1
    row 82   cluster 0    |     spikes     |    cluster 1        block RAMs, kernel row 2

On an ECP5-25F only the first layer's multipliers are fixed, side by side. The placer would else
send some of them to the far end of their one row.
"""

import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any

from segsnn.hw.limits import CORES

Cells = dict[str, dict[str, Any]]
# By kind and a part of the name: the sites that such cells take, in the order of their names.
Floorplan = Mapping[tuple[str, str], Sequence[str]]

_RAM, _MULTIPLIER = "DP16KD", "MULT18X18D"
# Both kinds come four to a group of nine columns.
_GROUPS_85F = (*range(4, 59, 9), *range(69, 115, 9))
_GROUPS_25F = (*range(4, 23, 9), *range(33, 61, 9))


def _rams(row: int, first: int, count: int) -> list[str]:
    sites = [f"X{x + 2 * i}/Y{row}/EBR{i}" for x in _GROUPS_85F for i in range(4)]
    return sites[first : first + count]


def _multipliers(
    row: int, first: int, count: int, groups: Sequence[int] = _GROUPS_85F
) -> list[str]:
    sites = [f"X{x + i}/Y{row}/MULT18_{i}" for x in groups for i in (0, 1, 4, 5)]
    return sites[first : first + count]


_FULL_ON_85F = {
    **{
        (_RAM, f"cluster_{cluster}.weights_{index}"): _rams(row, 30 * cluster, 22)
        for cluster in range(2)
        for index, row in enumerate((46, 70, 82))
    },
    (_RAM, "upsampler."): _rams(22, 0, 9),
    (_RAM, "endpoint."): _rams(22, 9, 10),
    (_RAM, "spike_memory."): _rams(22, 19, 27)
    + _rams(46, 25, 5)
    + _rams(70, 22, 8)
    + _rams(82, 22, 8),
    (_RAM, "stem."): _rams(22, 46, 6),
    (_RAM, "scheduler."): _rams(46, 22, 2),
    (_RAM, "dispatcher."): _rams(46, 24, 1),
    (_MULTIPLIER, "upsampler."): _multipliers(34, 4, 2),
    (_MULTIPLIER, "gate."): _multipliers(10, 8, 3),
    (_MULTIPLIER, "stem."): _multipliers(10, 16, 36) + _multipliers(34, 16, 36),
}
_SMALL_ON_25F = {(_MULTIPLIER, "stem."): _multipliers(13, 0, 18, _GROUPS_25F)}
FLOORPLANS = {("85F", CORES["full"]): _FULL_ON_85F, ("25F", CORES["small"]): _SMALL_ON_25F}


def apply_floorplan(module: dict[str, Any], plan: Floorplan) -> None:
    """Change a module of Yosys's JSON netlist. Cells that `plan` does not name are left free."""
    cells: Cells = module["cells"]
    for (kind, part), sites in plan.items():
        names = [name for name, cell in cells.items() if cell["type"] == kind and part in name]
        if len(names) != len(sites):
            raise RuntimeError(
                f"the floorplan has {len(sites)} sites for {kind} cells named *{part}*, "
                f"but the netlist has {len(names)} such cells"
            )
        names.sort(key=lambda name: [int(number) for number in re.findall(r"\d+", name)])
        for name, site in zip(names, sites, strict=True):
            cells[name]["attributes"]["BEL"] = site
    _copy_operand_registers(module)


def _copy_operand_registers(module: dict[str, Any]) -> None:
    """Give each multiplier its own operand registers: it leaves no time for a long wire."""
    cells: Cells = module["cells"]
    registers = {
        cell["connections"]["Q"][0]: cell for cell in cells.values() if cell["type"] == "TRELLIS_FF"
    }
    nets = (bit for net in module["netnames"].values() for bit in net["bits"])
    new_nets = itertools.count(max(bit for bit in nets if isinstance(bit, int)) + 1)
    taken: set[int] = set()
    for name, cell in list(cells.items()):
        if cell["type"] != _MULTIPLIER:
            continue
        pins = [bits for pin, bits in cell["connections"].items() if re.fullmatch(r"[AB]\d+", pin)]
        operands = {bits[0] for bits in pins} & registers.keys()
        for net in sorted(operands & taken):
            register, copy = registers[net], next(new_nets)
            connections = register["connections"] | {"Q": [copy]}
            cells[f"{name}_operand_{copy}"] = register | {"connections": connections}
            for bits in pins:
                bits[:] = [copy if bit == net else bit for bit in bits]
        taken |= operands
