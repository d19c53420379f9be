"""The words that set up the gate, bring it events, and carry its verdicts."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.gate import Decision, GateSettings
from segsnn.hw.program import AXIS_SHIFT, GateLayout
from segsnn.hw.protocol import EventRecord, Target, Verdict
from segsnn.sw.device.commands import entries, field_place, load, read_field


def gate_commands(settings: GateSettings) -> bytes:
    def axis(parts: int, pixels: int) -> dict[str, int]:
        # Pixel v is in part ((v + 1) * parts - 1) // pixels. Rounding up errs by under 1 / pixels.
        scale, offset = (-((-n << AXIS_SHIFT) // pixels) for n in (parts, parts - 1))
        return {"scale": scale, "offset": offset}

    rows, columns = settings.tiles
    tiles = {
        "across": axis(columns, settings.width),
        "down": axis(rows, settings.height),
        "last_column": columns - 1,
        "last_across": columns // settings.columns - 1,
        "last_down": rows // settings.rows - 1,
    }
    layout = {
        "across": axis(settings.columns, settings.width),
        "down": axis(settings.rows, settings.height),
        "columns": settings.columns,
        "last_region": settings.rows * settings.columns - 1,
        "last_frame": settings.refresh - 1,
        **(
            {"adaptive": 1, "pace": settings.pace._asdict(), "tiles": tiles}
            if settings.pace
            else {}
        ),
    }
    _, most = field_place(Verdict, "events")
    limits = [math.floor(min(settings.threshold * box.area, most)) for box in settings.boxes]
    return load(Target.GATE_LAYOUT, entries(GateLayout, [layout])) + load(
        Target.GATE_LIMITS, np.array(limits, "<u4").tobytes()
    )


def event_records(x: NDArray[Any], y: NDArray[Any], counts: NDArray[Any]) -> bytes:
    """`counts` events at each pixel, in as many records as that takes."""
    _, most = field_place(EventRecord, "count")
    pieces = -(-counts // most)
    sizes = np.full(pieces.sum(), most)
    sizes[pieces.cumsum()[pieces > 0] - 1] = (counts[pieces > 0] - 1) % most + 1
    columns = {"x": x.repeat(pieces), "y": y.repeat(pieces), "count": sizes}
    layout = EventRecord.as_shape()
    words = [values.astype("<u4") << layout[name].offset for name, values in columns.items()]
    return bytes(np.bitwise_or.reduce(words))


def read_verdicts(reply: bytes) -> list[Decision]:
    words = np.frombuffer(reply, "<u4")
    events, segmented = (
        read_field(Verdict, "events", words),
        read_field(Verdict, "segmented", words),
    )
    return list(map(Decision, events.tolist(), segmented.astype(bool).tolist()))


def sum_by_tile(
    settings: GateSettings, x: NDArray[np.integer], y: NDArray[np.integer]
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Each tile's events, moved to its corner: the same counts in far fewer bytes."""
    rows, columns = settings.tiles
    xs, ys = (
        np.arange(parts + 1) * pixels // parts
        for parts, pixels in ((columns, settings.width), (rows, settings.height))
    )
    column = np.arange(columns, dtype=np.uint8).repeat(np.diff(xs))
    row_start = (np.arange(rows) * columns).astype(np.uint8).repeat(np.diff(ys))
    counts = np.bincount(row_start.take(y) + column.take(x), minlength=rows * columns)
    return np.tile(xs[:-1], rows), ys[:-1].repeat(columns), counts
