"""The totals of a run, as `run.json` gives them."""

import time
from collections import Counter
from typing import Any

from segsnn.sw.frames import UNRECORDED, Frame
from segsnn.sw.pipeline import FrameResult
from segsnn.sw.readers.event_recording import EventRecording
from segsnn.sw.readers.recording import Recording
from segsnn.sw.readers.stream import Stream


class RunSummary:
    """Its seconds count from when it is made."""

    def __init__(self, recording: Recording | EventRecording | Stream) -> None:
        self._recording, self._start = recording, time.perf_counter()
        self._totals: Counter[str] = Counter()
        self._span: tuple[int, int] | None = None  # of the windows so far

    def add(self, frame: Frame, result: FrameResult) -> None:
        totals = self._totals
        if span := frame.events.span:
            self._span = (self._span or span)[0], span[1]
            totals.update(events_read=len(frame.events.x))
        elif self._recording.events and totals["frames"]:  # the first has no interval before it
            totals.update(frames_unrecorded=int(frame.events is UNRECORDED))
        totals.update(
            frames=1,
            regions=len(result.regions),
            regions_segmented=sum(region.segmented for region in result.regions),
            synaptic_ops=sum(result.synaptic_ops.values()),
            **({} if result.cycles is None else {"cycles": result.cycles}),
        )
        if isinstance(self._recording, Stream):
            totals["frames_dropped"] = self._recording.frames_until(frame) - totals["frames"]

    def figures(self, *, interrupted: bool) -> dict[str, Any]:
        totals, stream = self._totals, self._recording
        figures: dict[str, Any] = {**totals, "seconds": round(time.perf_counter() - self._start, 3)}
        if "frames_unrecorded" in totals:
            figures["event_coverage"] = 1 - totals["frames_unrecorded"] / (totals["frames"] - 1)
        if isinstance(stream, EventRecording) and self._span:
            figures["seconds_of_events"] = (self._span[1] - self._span[0]) / 1e6
            figures["windows_left_out"] = len(stream.indices) - totals["frames"]
        if isinstance(stream, Stream):
            figures |= {"live": stream.live, "interrupted": interrupted}
            figures |= {"failure": stream.failure} if stream.failure else {}
        return figures
