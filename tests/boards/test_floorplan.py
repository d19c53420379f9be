import pytest

from segsnn.boards.floorplan import FLOORPLANS, apply_floorplan


def cell(kind, **connections):
    return {"type": kind, "attributes": {}, "connections": connections}


def planned(cells, plan):
    apply_floorplan({"cells": cells, "netnames": {"all": {"bits": ["0", *range(2, 10)]}}}, plan)
    return cells


@pytest.mark.parametrize("plan", FLOORPLANS.values())
def test_a_plan_gives_no_site_twice(plan):
    sites = [site for sites in plan.values() for site in sites]
    assert len(set(sites)) == len(sites)


def test_cells_take_their_sites_in_the_order_of_their_numbers():
    cells = {name: cell("DP16KD") for name in ("bank.10", "bank.9", "other")}
    planned(cells | {"bank.sum": cell("LUT4")}, {("DP16KD", "bank."): ["first", "second"]})
    assert [each["attributes"].get("BEL") for each in cells.values()] == ["second", "first", None]


@pytest.mark.parametrize("names", [[], ["renamed.0"], ["bank.0"], ["bank.0", "bank.1", "bank.2"]])
def test_a_plan_that_the_netlist_has_outgrown_fails(names):
    with pytest.raises(RuntimeError, match=r"2 sites for DP16KD cells named \*bank"):
        planned({name: cell("DP16KD") for name in names}, {("DP16KD", "bank."): ["a", "b"]})


def test_multipliers_that_share_a_register_get_one_each():
    cells = planned(
        {
            "register": cell("TRELLIS_FF", DI=[2], CLK=[3], Q=[4]),
            "first": cell("MULT18X18D", A0=[4], A1=["0"], B0=[5]),
            "second": cell("MULT18X18D", A0=[4], A1=[4], B0=[5]),
        },
        {},
    )
    assert cells["first"]["connections"] == {"A0": [4], "A1": ["0"], "B0": [5]}
    assert cells["second"]["connections"] == {"A0": [10], "A1": [10], "B0": [5]}
    registers = [each["connections"] for each in cells.values() if each["type"] == "TRELLIS_FF"]
    assert registers == [{"DI": [2], "CLK": [3], "Q": [net]} for net in (4, 10)]
