"""How a frame is cut into regions, within limits that are the same on every device."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

from segsnn.golden.adaptive_gate import MAX_BACKLOG, SLACK, TICKS
from segsnn.golden.errors import InputError
from segsnn.golden.gate import Box, GateSettings, Pace
from segsnn.hw.limits import MAX_REGIONS, MIN_BOX_SIDE, MIN_SIDE
from segsnn.sw.frames import check_frame_size
from segsnn.sw.gating.options import Gating

FLOOR_EVENTS = 64  # a trigger takes more than this, so that stray events cause none


class Piece(NamedTuple):
    """One pass of the network: what it sees, and the boxes that are written from it."""

    view: Box
    boxes: tuple[Box, ...]


class Layout:
    """`widest` is the most pixels across that the device takes, and `scale` the model's."""

    def __init__(self, gating: Gating, width: int, height: int, widest: int, scale: int) -> None:
        check_frame_size(width, height, "a frame")
        self._gating, self._widest = gating, widest
        # A view that starts on the model's own grid has the cells that the whole frame has.
        self._step = scale if gating.follows_scenes else 1
        rows, columns = gating.grid(width)
        self.settings = GateSettings(
            width=width,
            height=height,
            rows=rows,
            columns=columns,
            threshold=math.inf if gating.threshold is None else gating.threshold,
            refresh=gating.refresh or 1,
            pace=self._pace(rows * columns) if gating.policy == "adaptive" else None,
        )
        self.size, self.boxes = (width, height), self.settings.boxes
        self._check()

    def pieces(self, due: Sequence[Box]) -> list[Piece]:
        pieces = [Piece(self._view(box), (box,)) for box in due]
        if not self._gating.follows_scenes:
            return pieces
        while join := next(filter(None, map(self._joined, combinations(pieces, 2))), None):
            pieces = [join, *(piece for piece in pieces if piece.boxes[0] not in join.boxes)]
        return pieces

    def ticks(self, pieces: Sequence[Piece]) -> int:
        """The work of `pieces`, as the adaptive gate counts it."""
        pixels = sum(piece.view.area for piece in pieces)
        return self._ticks(pixels / (self.settings.width * self.settings.height))

    def _ticks(self, frames: float) -> int:
        return min(round(frames * TICKS / (self._gating.budget or 1)), MAX_BACKLOG)

    def _pace(self, regions: int) -> Pace:
        backlogs = (self._ticks(SLACK + frames) for frames in (0.25, 1.5, 3))
        return Pace(*backlogs, floor=FLOOR_EVENTS, share_shift=(regions - 1).bit_length() + 4)  # type: ignore[misc]

    def _view(self, box: Box) -> Box:
        overlap, step = self._gating.overlap, self._step
        return Box(
            max(box.x0 - overlap, 0) // step * step,
            max(box.y0 - overlap, 0) // step * step,
            min(box.x1 + overlap, self.settings.width),
            min(box.y1 + overlap, self.settings.height),
        )

    def _joined(self, pair: tuple[Piece, Piece]) -> Piece | None:
        """The two as one, if that fits the core and is no more work."""
        one, other = (piece.view for piece in pair)
        view = Box(*map(min, one[:2], other[:2]), *map(max, one[2:], other[2:]))
        if view.area > one.area + other.area or view.x1 - view.x0 > self._widest:
            return None
        return Piece(view, pair[0].boxes + pair[1].boxes)

    def _check(self) -> None:
        settings = self.settings
        width, height, rows, columns = (
            settings.width,
            settings.height,
            settings.rows,
            settings.columns,
        )
        shortest, across = self._extremes(columns)
        if min(width // columns, height // rows) < MIN_BOX_SIDE or shortest < MIN_SIDE:
            raise InputError(
                f"--regions {rows}x{columns} is too fine for a {width}x{height} frame: a region "
                f"needs {MIN_BOX_SIDE} pixels a side of its own, and {MIN_SIDE} with its --overlap"
            )
        if across > self._widest:
            remedy = "a smaller --size or --overlap"
            for count in range(columns + 1, MAX_REGIONS // rows + 1):
                shortest, longest = self._extremes(count)
                if longest <= self._widest and shortest >= MIN_SIDE:
                    remedy = f"--regions {rows}x{count}"
                    break
            raise InputError(
                f"a region is {across} pixels wide, but the core takes {self._widest} with this "
                f"model: use {remedy}"
            )

    def _extremes(self, columns: int) -> tuple[int, int]:
        """The shortest side and the longest row of the views, with this many columns."""
        views = map(self._view, replace(self.settings, columns=columns).boxes)
        widths, heights = zip(*((v.x1 - v.x0, v.y1 - v.y0) for v in views), strict=True)
        return min(*widths, *heights), max(widths)
