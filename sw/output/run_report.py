"""`run.json`. It is only ever replaced whole, so a reader or a kill never meets half of it."""

import json
import re
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from segsnn.golden.atomic import atomic_write
from segsnn.sw.frames import UNRECORDED, Frame
from segsnn.sw.pipeline import FrameResult

FORMAT = "segsnn-run-1"
# Saving a long report after each frame would take time that grows with the square of the frames.
SHORT_REPORT_FRAMES = 100
SHARE_OF_TIME_SAVING = 0.02
MOST_UNSAVED_FRAMES = 10_000
_FRAME_LINE = re.compile(rb'(\{"name": "(?:[^"\\]|\\.)*"), .*(\},?)\s*')


class _Progress(NamedTuple):
    """One value, so that an interrupt cannot fall between the changes to its parts."""

    saved_frames: int
    saved_bytes: int  # up to the end of the last saved frame
    unsaved: list[str]


class RunReport:
    """The report of a run under way. `header` is what it says of the whole run."""

    def __init__(self, path: Path, header: Mapping[str, Any]) -> None:
        self._path = path
        self._opening = json.dumps({"format": FORMAT, **header})[:-1] + ', "frames": ['
        self._progress = _Progress(0, 0, [])
        self._next_save = 0.0

    @property
    def frames(self) -> int:
        return self._progress.saved_frames + len(self._progress.unsaved)

    def add(self, frame: Frame, result: FrameResult) -> None:
        before = "," if self.frames else self._opening
        self._progress.unsaved.append(f"{before}\n{json.dumps(_record(frame, result))}")
        began = time.perf_counter()
        is_due = began >= self._next_save or len(self._progress.unsaved) >= MOST_UNSAVED_FRAMES
        if self.frames <= SHORT_REPORT_FRAMES or is_due:
            self.save()
            self._next_save = began + (time.perf_counter() - began) / SHARE_OF_TIME_SAVING

    def save(self, summary: Mapping[str, Any] | None = None) -> None:
        """A `summary` marks the run complete."""
        _, saved_bytes, unsaved = self._progress
        added = "".join(unsaved).encode()
        ending = {"complete": False} if summary is None else {"complete": True, "summary": summary}
        with atomic_write(self._path, sync=False) as partial:
            if saved_bytes:
                shutil.copyfile(self._path, partial)
            with partial.open("ab") as file:
                file.truncate(saved_bytes)
                file.write(added + f"\n], {json.dumps(ending)[1:]}\n".encode())
        self._progress = _Progress(self.frames, saved_bytes + len(added), [])


class Listing(NamedTuple):
    """What a saved report vouches for."""

    frames: list[str]
    complete: bool
    video: bool
    confidence: bool


def read_listing(path: Path) -> Listing | None:
    """None if there is no such file, or if no run wrote it."""
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        report = _read_outline(path)
        if report["format"] == FORMAT:
            names = [frame["name"] for frame in report["frames"]]
            extras = (bool(report.get(key)) for key in ("video", "confidence"))
            return Listing(names, bool(report["complete"]), *extras)
    return None


def write_without_frames(source: Path, path: Path) -> None:
    """Write the report of `source`'s run as it was before its first frame."""
    report = _read_outline(source) | {"frames": [], "complete": False}
    del report["summary"]
    with atomic_write(path, sync=False) as partial:
        partial.write_text(json.dumps(report) + "\n")


def _read_outline(path: Path) -> Any:
    """The report with no more of each frame than its name, since a stream's may be gigabytes."""
    outline = bytearray()
    with path.open("rb") as file:
        for line in file:
            outline += b"".join(frame.groups()) if (frame := _FRAME_LINE.fullmatch(line)) else line
    return json.loads(outline)


def _record(frame: Frame, result: FrameResult) -> dict[str, Any]:
    return {
        "name": frame.name,
        **({"unrecorded": True} if frame.events is UNRECORDED else {}),
        **({"span": span, "events": len(frame.events.x)} if (span := frame.events.span) else {}),
        **({} if result.cycles is None else {"cycles": result.cycles}),
        "synaptic_ops": sum(result.synaptic_ops.values()),
        "regions": [region._asdict() for region in result.regions],
        "layers": {
            layer: {"synaptic_ops": operations, "spikes": result.spikes[layer]}
            for layer, operations in result.synaptic_ops.items()
        },
    }
