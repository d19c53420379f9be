from segsnn.boards.floorplan import apply_floorplan


def cell(kind, **connections):
    return {"type": kind, "attributes": {}, "connections": connections}


def planned(cells):
    apply_floorplan({"cells": cells, "netnames": {"all": {"bits": ["0", *range(2, 10)]}}})
    return cells


def test_every_block_of_the_design_gets_a_site_of_its_own():
    counts = {"upsampler.scores": 9, "endpoint.ring": 10, "pool.bank": 48, "stem.lines": 6}
    counts |= {"scheduler.rules": 2, "dispatcher.tasks": 1}
    counts |= {f"cluster_{c}.weights_{row}": 22 for c in range(2) for row in range(3)}
    cells = {
        f"{name}.0.{i}": cell("DP16KD") for name, count in counts.items() for i in range(count)
    }
    sites = {name: each["attributes"]["BEL"] for name, each in planned(cells).items()}
    assert len(set(sites.values())) == 208
    # Slice 10 follows slice 9, and the same lanes of the three kernel rows share a column.
    assert [sites[f"cluster_1.weights_{row}.0.10"] for row in range(3)] == [
        f"X96/Y{y}/EBR0" for y in (46, 70, 82)
    ]


def test_multipliers_that_share_a_register_get_one_each():
    cells = planned(
        {
            "register": cell("TRELLIS_FF", DI=[2], CLK=[3], Q=[4]),
            "first": cell("MULT18X18D", A0=[4], A1=["0"], B0=[5]),
            "second": cell("MULT18X18D", A0=[4], A1=[4], B0=[5]),
        }
    )
    assert cells["first"]["connections"] == {"A0": [4], "A1": ["0"], "B0": [5]}
    assert cells["second"]["connections"] == {"A0": [10], "A1": [10], "B0": [5]}
    registers = [each["connections"] for each in cells.values() if each["type"] == "TRELLIS_FF"]
    assert registers == [{"DI": [2], "CLK": [3], "Q": [net]} for net in (4, 10)]
