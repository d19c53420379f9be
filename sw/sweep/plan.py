"""Which gates a sweep tries, and on which frames."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from segsnn.sw.frames import Frame
from segsnn.sw.gating.options import GATE_OFF, REUSES, Gating
from segsnn.sw.readers.events import EventSimulator
from segsnn.sw.readers.recording import Recording
from segsnn.sw.training.augment import add_noise

LAYOUTS = ((1, 3), (3, 1), (2, 2), (3, 3))
COPIED, MOVED = REUSES[:1], REUSES[1:]
PERIODS = (2, 3, 4, 5, 6, 8, 10, 15, 30)
GO_FRAMES, STOP_FRAMES, STOP_NOISE = 20, 30, 2


class Settings(NamedTuple):
    thresholds: Sequence[float]
    budgets: Sequence[float]
    overlap: int
    refresh: int  # of the paper's gate

    def gatings(self, pace: str, *, has_events: bool) -> list[Gating]:
        """The whole frame comes first."""
        layouts = {"full rate": LAYOUTS, "stop and go": ()}.get(pace, LAYOUTS[:1])
        gatings = [
            GATE_OFF,
            *(Gating(policy="off", regions=r, overlap=self.overlap) for r in layouts),
        ]
        if has_events:
            gatings += [
                Gating(
                    regions=regions,
                    threshold=threshold,
                    reuse=reuse,
                    overlap=self.overlap,
                    refresh=self.refresh,
                )
                for regions in layouts
                for reuse in (REUSES if regions == LAYOUTS[0] else COPIED)
                for threshold in self.thresholds
            ]
            gatings += [Gating(budget=budget, overlap=self.overlap) for budget in self.budgets]
        reuses = REUSES if layouts else MOVED
        return gatings + [
            Gating(policy="periodic", refresh=period, reuse=reuse)
            for reuse in reuses
            for period in PERIODS
        ]


def stop_and_go(recording: Recording) -> Iterator[Frame]:
    """The drive with halts put in, through which a frame repeats with fresh noise."""
    rng, simulate = np.random.default_rng(0), EventSimulator()
    for index, frame in enumerate(recording, 1):
        yield frame._replace(events=simulate(frame.pixels))
        if index % GO_FRAMES == 0 and index < len(recording) - GO_FRAMES // 2:
            for _ in range(STOP_FRAMES):
                pixels = add_noise(rng, frame.pixels, STOP_NOISE)
                yield Frame(frame.name, pixels, simulate(pixels))
