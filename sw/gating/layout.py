"""How a frame is cut into regions, within limits that are the same on every device."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

from segsnn.golden.errors import InputError, Option
from segsnn.golden.gate import MAX_BACKLOG, TICKS, Box, GateSettings
from segsnn.hw.limits import MAX_REFRESH, MAX_REGIONS, MIN_BOX_SIDE, MIN_SIDE
from segsnn.sw.frames import check_frame_size
from segsnn.sw.gating.options import Gating

MOST_DEBT = 1.25  # whole frames of work. Past that, the budget yields to what is new.


class Piece(NamedTuple):
    """One pass of the network: what it sees, and the boxes that are written from it."""

    view: Box
    boxes: tuple[Box, ...]


class Layout:
    """`widest` is the most pixels across that the device takes, and `alignment` the model's."""

    def __init__(
        self, gating: Gating, width: int, height: int, widest: int, alignment: int
    ) -> None:
        check_frame_size(width, height, "a frame")
        self._gating, self._widest = gating, widest
        # A view that starts on the model's own grid has the neurons that the whole frame has.
        # The paper's regions see exactly their overlap.
        self._step = alignment if gating.follows_scenes else 1
        rows, columns = gating.grid(width)
        threshold = math.inf if gating.threshold is None else gating.threshold
        refresh = gating.refresh or 1
        if gating.policy == "adaptive":
            # The host drops the noise, and counts a mask's age, as still frames reach no device.
            threshold, refresh = 0, MAX_REFRESH
        self.size = width, height
        self.settings = GateSettings(
            width=width,
            height=height,
            rows=rows,
            columns=columns,
            threshold=threshold,
            refresh=refresh,
            most_backlog=self.ticks(MOST_DEBT * width * height),
        )
        self.boxes = self.settings.boxes
        self._check()

    def pieces(self, due: Sequence[Box]) -> list[Piece]:
        pieces = [Piece(self._view(box), (box,)) for box in due]
        if not self._gating.follows_scenes:
            return pieces
        while join := next(filter(None, map(self._joined, combinations(pieces, 2))), None):
            pieces = [join, *(piece for piece in pieces if piece.boxes[0] not in join.boxes)]
        return pieces

    def ticks(self, pixels: float) -> int:
        """The work of showing the network so many pixels, as the adaptive gate counts it."""
        frames = pixels / math.prod(self.size)
        return min(round(frames * TICKS / (self._gating.budget or 1)), MAX_BACKLOG)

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
                f"{Option('regions', (rows, columns))} is too fine for a {width}x{height} frame: "
                f"a region needs {MIN_BOX_SIDE} pixels a side of its own, and {MIN_SIDE} with its "
                f"{Option('overlap')}"
            )
        if across > self._widest:
            remedy = f"a smaller {Option('size')} or {Option('overlap')}"
            for count in range(columns + 1, MAX_REGIONS // rows + 1):
                shortest, longest = self._extremes(count)
                if longest <= self._widest and shortest >= MIN_SIDE:
                    remedy = str(Option("regions", (rows, count)))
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
