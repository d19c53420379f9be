"""The figures of many gates on the same frames, each beside the baselines."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from segsnn.sw.gating.options import GATE_OFF, Gating
from segsnn.sw.scoring.confusion import percent
from segsnn.sw.scoring.evaluation import Evaluation, combined

Figures = dict[str, Any]


@dataclass(frozen=True)
class Results:
    drives: dict[str, Mapping[Gating, Evaluation]]
    trained_on: set[str]
    clock_hz: int | None

    @property
    def seen(self) -> list[str]:
        """The drives here that the model was trained on."""
        return [name for name in self.drives if name in self.trained_on]

    @property
    def score(self) -> str:
        """The figure that gates are judged by. With no labels, there is only agreement."""
        return "agreement" if self.figures[GATE_OFF]["miou"] is None else "miou"

    @property
    def classes_scored(self) -> int:
        """Fewer than the data set has, if the model cannot tell some apart."""
        return len(self.figures[GATE_OFF]["iou"])

    def each_drive(self) -> Iterator[tuple[str, "Results"]]:
        for name, evaluations in self.drives.items():
            yield name, Results({name: evaluations}, self.trained_on, self.clock_hz)

    @cached_property
    def figures(self) -> dict[Gating, Figures]:
        """`work` is a share of the whole frames' synaptic operations."""
        first, *others = drives = list(self.drives.values())
        figures: dict[Gating, Figures] = {}
        for gating in (each for each in first if all(each in drive for drive in others)):
            whole = combined(drive[gating] for drive in drives)
            agreement = percent(whole.totals["pixels_agreeing"], whole.totals["pixels"])
            figures[gating] = whole.figures(self.clock_hz) | {"agreement": agreement}
        full = max(figures[GATE_OFF]["synaptic_ops_per_frame"], 1)
        for each in figures.values():
            each["work"] = each["synaptic_ops_per_frame"] / full
        return figures

    def periodic(self, reuse: str | None) -> tuple[list[float], list[float]]:
        """Work and score of segmenting every n-th frame, by rising work up to n = 1."""
        points = sorted(
            (each["work"], each[self.score])
            for gating, each in self.figures.items()
            if gating == GATE_OFF or (gating.policy == "periodic" and gating.reuse == reuse)
        )
        return [work for work, _ in points], [score for _, score in points]

    def at_equal_work(self, gating: Gating) -> float | None:
        """The score of a periodic gate with this work and this reuse, between two periods."""
        works, scores = self.periodic(gating.reuse)
        work = self.figures[gating]["work"]
        if not gating.needs_events or work < works[0]:
            return None
        return float(np.interp(work, works, scores))
