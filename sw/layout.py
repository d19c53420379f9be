"""How a frame is cut into regions, within limits that are the same on every device."""

from dataclasses import replace
from typing import NamedTuple

from segsnn.golden.errors import InputError
from segsnn.golden.gate import Box, GateSettings
from segsnn.hw.limits import MAX_HEIGHT, MAX_REGIONS, MAX_WIDTH, MIN_BOX_SIDE, MIN_SIDE
from segsnn.sw.gating import Gating


class Layout(NamedTuple):
    settings: GateSettings
    views: list[Box]  # what the network sees of each region: its box and the overlap


def check_frame_size(width: int, height: int, what: str) -> None:
    if not (MIN_SIDE <= width <= MAX_WIDTH and MIN_SIDE <= height <= MAX_HEIGHT):
        raise InputError(
            f"{what} must be {MIN_SIDE}x{MIN_SIDE} to {MAX_WIDTH}x{MAX_HEIGHT}, "
            f"not {width}x{height}"
        )


def lay_out(gating: Gating, width: int, height: int, widest: int) -> Layout:
    """`widest` is the most pixels across that the device takes."""
    check_frame_size(width, height, "a frame")
    rows, columns = gating.grid
    settings = GateSettings(
        width=width,
        height=height,
        rows=rows,
        columns=columns,
        threshold=gating.threshold,
        refresh=gating.refresh,
    )
    views = _views(settings, gating.overlap)
    if min(width // columns, height // rows) < MIN_BOX_SIDE or _shortest_side(views) < MIN_SIDE:
        raise InputError(
            f"--regions {rows}x{columns} is too fine for a {width}x{height} frame: a region needs "
            f"{MIN_BOX_SIDE} pixels a side of its own, and {MIN_SIDE} with its --overlap"
        )
    if (across := _longest_row(views)) > widest:
        remedy = "a smaller --size or --overlap"
        for count in range(columns + 1, MAX_REGIONS // rows + 1):
            finer = _views(replace(settings, columns=count), gating.overlap)
            if _longest_row(finer) <= widest and _shortest_side(finer) >= MIN_SIDE:
                remedy = f"--regions {rows}x{count}"
                break
        raise InputError(
            f"a region is {across} pixels wide, but the core takes {widest} with this model: "
            f"use {remedy}"
        )
    return Layout(settings, views)


def _views(settings: GateSettings, overlap: int) -> list[Box]:
    return [
        Box(
            max(x0 - overlap, 0),
            max(y0 - overlap, 0),
            min(x1 + overlap, settings.width),
            min(y1 + overlap, settings.height),
        )
        for x0, y0, x1, y1 in settings.boxes
    ]


def _longest_row(views: list[Box]) -> int:
    return max(view.x1 - view.x0 for view in views)


def _shortest_side(views: list[Box]) -> int:
    return min(min(view.x1 - view.x0, view.y1 - view.y0) for view in views)
