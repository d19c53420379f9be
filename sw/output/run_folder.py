"""A run's folder: masks, pictures, and a `run.json` that is true at every instant.

Where an earlier run lies, this one works in `unfinished/` and replaces it only once complete.
So a failure costs no earlier result and mixes no two runs.
"""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import Image

from segsnn.golden.model import Model
from segsnn.sw.frames import Frame, Pixels
from segsnn.sw.output.lock import locked_folder
from segsnn.sw.output.movie import Clock, Movie
from segsnn.sw.output.pictures import overlay, palette_mask, video_picture
from segsnn.sw.output.run_files import (
    OVERLAY,
    VIDEO,
    RunFiles,
    confidence_file,
    frame_files,
    mask_file,
)
from segsnn.sw.output.run_report import RunReport
from segsnn.sw.output.tint import tinted
from segsnn.sw.pipeline import FrameResult

UNFINISHED = "unfinished"


class Video(NamedTuple):
    """It shows each frame with its mask over it, or else the gate's three `panels`."""

    clock: Clock
    panels: bool = False

    def picture(self, frame: Frame, result: FrameResult, model: Model, events: str) -> Pixels:
        if not self.panels:
            return tinted(frame.pixels, result.mask, model.colours)
        panels = np.asarray(video_picture(frame, result, model, f"{events} events"))
        return np.pad(panels, [*((0, side % 2) for side in panels.shape[:2]), (0, 0)], "edge")


class RunFolder:
    """Refuses at once a folder where the run would overwrite a file. Writes from `add` on.

    `names` are the frames'. None stands for a stream's, which may be any number. `footage` is the
    file or folder that the run reads.
    """

    def __init__(
        self,
        folder: Path,
        names: list[str] | None,
        video: Video | None = None,
        confidence: bool = False,
        footage: Path | None = None,
    ) -> None:
        self.folder, self._video = folder, video
        self._final, self._unfinished = RunFiles(folder), RunFiles(folder / UNFINISHED)
        if folder.exists():
            self._final.check_not_in_other_use()
            self._final.collect_from(self._unfinished)
        self._work = self._unfinished if self._final.listing() else self._final
        if names is None:
            patterns = frame_files(["??????*"], confidence)
            stems = {path.stem for pattern in patterns for path in folder.glob(pattern)}
            names = [stem for stem in stems if stem.isdecimal()]
        files = [*frame_files(names, confidence), OVERLAY, *([VIDEO] if video else [])]
        for each in {self._final, self._work}:
            each.check_replaceable(files)
            if footage:
                each.check_spares(footage)
        self._report: RunReport | None = None
        self._movie: Movie | None = None
        self.frames = 0

    def add(
        self, frame: Frame, result: FrameResult, model: Model, header: Mapping[str, Any]
    ) -> None:
        """`header` is what the report says of the whole run."""
        if self._report is None:
            self._clear_leftovers()
            self._report = RunReport(self._work.report, {**header, "video": bool(self._video)})
            if self._video:
                self._movie = Movie(self._work.adding(VIDEO), self._video.clock)
        self._add_picture(mask_file(frame.name), palette_mask(result.mask, model.colours))
        if result.confidence is not None:
            grey = cv2.convertScaleAbs(result.confidence, alpha=255)
            self._add_picture(confidence_file(frame.name), Image.fromarray(grey))
        self._report.add(frame, result)
        self.frames += 1
        self._last = frame, result, model
        if self._video and self._movie:
            self._movie.add(self._video.picture(*self._last, header["events"] or "no"))

    def finish(self, summary: Mapping[str, Any]) -> None:
        """Mark the run complete, and put it in the earlier one's place."""
        assert self._report
        if self._movie:
            self._movie.finish()
        self._add_picture(OVERLAY, overlay(*self._last))
        del self._last
        self._report.save(summary)
        self._report = None
        self._work.tidy()
        if self._work is self._unfinished:
            self._final.replace_by(self._unfinished)

    def abandon(self) -> str | None:
        """After a failure, the masks stay, but half a video would not play. Says what is where."""
        if self._movie:
            self._movie.abandon()
        if self._report and self._report.frames:
            with suppress(OSError):
                self._report.save()
        with suppress(OSError):
            self._work.tidy()
        if self.frames and (listing := self._work.listing()):
            return f"{len(listing.frames)} finished frames are in {self._work.folder}"
        return None

    def _clear_leftovers(self) -> None:
        """Of a run that failed. One that was complete, but not yet in place, is put there."""
        if self._work is self._final:
            self._final.tidy()
        elif self._unfinished.is_whole():
            self._final.replace_by(self._unfinished)
        else:
            self._unfinished.discard()

    def _add_picture(self, file: str, image: Image.Image) -> None:
        with self._work.adding(file) as partial:
            image.save(partial, compress_type=zlib.Z_RLE)


@contextmanager
def open_run_folder(
    folder: Path,
    names: list[str] | None,
    video: Video | None = None,
    confidence: bool = False,
    footage: Path | None = None,
) -> Iterator[RunFolder]:
    """A `RunFolder` that no other command can write to meanwhile."""
    with locked_folder(folder):
        yield RunFolder(folder, names, video, confidence, footage)
