"""The words that set up the gate, bring it events, and carry its verdicts."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.gate import Decision, GateSettings, Hints
from segsnn.hw.gate.tables import AXIS_SHIFT, GateLayout
from segsnn.hw.protocol import EventRecord, Opcode, Target, Verdict
from segsnn.sw.device.commands import command, entries, field_place, load, read_field


@lru_cache(8)  # a run starts afresh at each cut, and in each frame that has no events
def gate_commands(settings: GateSettings) -> bytes:
    def axis(parts: int, pixels: int) -> dict[str, int]:
        # Pixel v is in part ((v + 1) * parts - 1) // pixels. Rounding up errs by under 1 / pixels.
        scale, offset = (-((-n << AXIS_SHIFT) // pixels) for n in (parts, parts - 1))
        return {"scale": scale, "offset": offset}

    layout = {
        "across": axis(settings.columns, settings.width),
        "down": axis(settings.rows, settings.height),
        "columns": settings.columns,
        "last_region": settings.rows * settings.columns - 1,
        "last_frame": settings.refresh - 1,
        "most_backlog": settings.most_backlog,
    }
    _, most = field_place(Verdict, "events")
    limits = [math.floor(min(settings.threshold * box.area, most)) for box in settings.boxes]
    return load(Target.GATE_LAYOUT, entries(GateLayout, [layout])) + load(
        Target.GATE_LIMITS, np.array(limits, "<u4").tobytes()
    )


def decide_commands(
    settings: GateSettings, x: NDArray[np.integer], y: NDArray[np.integer], hints: Hints
) -> bytes:
    """Each region's events travel as if at its corner: the same counts in far fewer bytes."""
    left, top, _, _ = np.array(settings.boxes).T
    counts = _sum_by_region(settings, x, y) + (hints.counts or 0)
    flagged = list(hints.flagged)
    records = event_records(left, top, counts) + flag_records(left[flagged], top[flagged])
    spent = hints.spent.to_bytes(4, "little")
    return command(Opcode.EVENTS, records) + command(Opcode.DECIDE, spent)


def event_records(x: NDArray[Any], y: NDArray[Any], counts: NDArray[Any]) -> bytes:
    """`counts` events at each pixel, in as many records as that takes."""
    _, most = field_place(EventRecord, "count")
    pieces = -(-counts // most)
    sizes = np.full(pieces.sum(), most)
    sizes[pieces.cumsum()[pieces > 0] - 1] = (counts[pieces > 0] - 1) % most + 1
    return _records(x=x.repeat(pieces), y=y.repeat(pieces), count=sizes)


def flag_records(x: NDArray[Any], y: NDArray[Any]) -> bytes:
    """Records of no events, which make the regions of these pixels due."""
    return _records(x=x, y=y)


def read_verdicts(reply: bytes) -> list[Decision]:
    words = np.frombuffer(reply, "<u4")
    events, segmented = (
        read_field(Verdict, "events", words),
        read_field(Verdict, "segmented", words),
    )
    return list(map(Decision, events.tolist(), segmented.astype(bool).tolist()))


def _records(**fields: NDArray[Any]) -> bytes:
    words = [v.astype("<u4") << field_place(EventRecord, name)[0] for name, v in fields.items()]
    return bytes(np.bitwise_or.reduce(words))


def _sum_by_region(
    settings: GateSettings, x: NDArray[np.integer], y: NDArray[np.integer]
) -> NDArray[np.intp]:
    row, column = (
        np.arange(parts, dtype=np.uint8).repeat(np.diff(np.arange(parts + 1) * pixels // parts))
        for parts, pixels in ((settings.rows, settings.height), (settings.columns, settings.width))
    )
    regions = (row * settings.columns).take(y) + column.take(x)
    return np.bincount(regions, minlength=len(settings.boxes))
