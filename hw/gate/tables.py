"""The table that a host loads to start a run of the gate."""

from amaranth.lib import data

AXIS_SHIFT = 19
BACKLOG_BITS = 16


class Axis(data.Struct):
    """Coordinate v lies in part `(v * scale + offset) >> AXIS_SHIFT` of this axis."""

    scale: 18
    offset: 18


class GateLayout(data.Struct):
    across: Axis
    down: Axis
    columns: 7
    last_region: 6
    last_frame: 16  # refresh - 1
    most_backlog: BACKLOG_BITS
