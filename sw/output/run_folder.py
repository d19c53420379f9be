"""A run's folder: masks, pictures, and a `run.json` that is valid after every frame.

A run removes only files that an earlier `run.json` lists, and only once it is complete itself.
Until then it works in `unfinished/`, so a failure costs no earlier result and mixes no two runs.
"""

import json
import os
import zlib
from collections.abc import Mapping
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

from PIL import Image

from segsnn.golden.errors import InputError
from segsnn.golden.model import Model
from segsnn.sw.frames import Frame
from segsnn.sw.output.movie import Movie
from segsnn.sw.output.pictures import overlay, palette_mask, video_picture
from segsnn.sw.pipeline import FrameResult
from segsnn.sw.readers.files import list_folder

FORMAT = "segsnn-run-1"
REPORT, OVERLAY, VIDEO = "run.json", "overlay.png", "video.mp4"
MASKS, UNFINISHED = "masks", "unfinished"
_OPEN_ENDING = b'\n], "complete": false}\n'


class RunFolder:
    """Refuses at once a folder where the run would overwrite a file. Writes from `add` on.

    With a `video_rate`, in frames a second, it also writes a video.
    """

    def __init__(self, folder: Path, names: list[str], video_rate: Fraction | None = None) -> None:
        self.folder, self._video_rate = folder, video_rate
        self._movie: Movie | None = None
        self._earlier = _files_of_run(folder)
        self.work = folder / UNFINISHED if self._earlier else folder
        self._abandoned = _files_of_run(self.work) if self._earlier else []
        self._files = [Path(MASKS, f"{name}.png") for name in names]
        self._files += map(Path, [*[VIDEO] * bool(video_rate), OVERLAY, REPORT])
        made = {*self._earlier, *self._abandoned}
        for path in (root / file for root in {folder, self.work} for file in self._files):
            if os.path.lexists(path) and path not in made:
                raise InputError(f"--out: the run would overwrite {path}, which no run made")
        self.frames = 0
        self._end = 0  # of the last whole frame in the report

    def add(
        self, frame: Frame, result: FrameResult, model: Model, header: Mapping[str, Any]
    ) -> None:
        """`header` is what the report says of the whole run."""
        if not self.frames:
            _remove(self._abandoned)
            (self.work / MASKS).mkdir(parents=True, exist_ok=True)
            self._movie = Movie(self.work / VIDEO, self._video_rate) if self._video_rate else None
        opening = (
            json.dumps({"format": FORMAT, **header, "video": bool(self._movie)})[:-1]
            + ', "frames": ['
        )
        record = json.dumps(_record(frame.name, result))
        self._publish(
            palette_mask(result.mask, model.colours),
            self.work / MASKS / f"{frame.name}.png",
            f"{',' if self.frames else opening}\n{record}".encode(),
            _OPEN_ENDING,
        )
        self.frames += 1
        self._last = frame, result, model
        if self._movie:
            self._movie.add(video_picture(*self._last, f"{header['events'] or 'no'} events"))

    def abandon(self) -> None:
        """After a failure, the masks stay. Half a video would not play."""
        if self._movie:
            self._movie.abandon()

    def finish(self, summary: Mapping[str, Any]) -> None:
        """Mark the run complete, and put it in the earlier one's place."""
        ending = f'\n], "complete": true, "summary": {json.dumps(summary)}}}\n'.encode()
        self._publish(overlay(*self._last), self.work / OVERLAY, b"", ending)
        del self._last
        if self._movie:
            self._movie.finish()
        if self._earlier:
            _remove(self._earlier)
            (self.folder / MASKS).mkdir(exist_ok=True)
            for file in reversed(self._files):  # the report first, as it claims the rest
                (self.work / file).rename(self.folder / file)
            with suppress(OSError):  # the user may keep files there
                (self.work / MASKS).rmdir()
                self.work.rmdir()

    def _publish(self, image: Image.Image, path: Path, text: bytes, ending: bytes) -> None:
        """Add a picture and the text that lists it, or else neither."""
        if os.path.lexists(path):  # names that differ in case, on a disk that ignores it
            raise InputError(f"--out: the run would overwrite {path}")
        partial = path.with_name(f".{os.getpid()}.partial")
        try:
            image.save(partial, "PNG", compress_type=zlib.Z_RLE)
            self._extend_report(text + ending)
            partial.rename(path)
            self._end += len(text)
        except BaseException as error:
            partial.unlink(missing_ok=True)
            path.unlink(missing_ok=True)
            if self._end:
                self._extend_report(_OPEN_ENDING)
            else:
                (self.work / REPORT).unlink(missing_ok=True)
            if isinstance(error, OSError):
                raise InputError(f"{path}: cannot be written: {error.strerror}") from error
            raise

    def _extend_report(self, text: bytes) -> None:
        with (self.work / REPORT).open("r+b" if self._end else "wb") as file:
            file.seek(self._end)
            file.write(text)
            file.truncate()


def _record(name: str, result: FrameResult) -> dict[str, Any]:
    return {
        "name": name,
        **({} if result.cycles is None else {"cycles": result.cycles}),
        "synaptic_ops": sum(result.synaptic_ops.values()),
        "regions": [region._asdict() for region in result.regions],
        "layers": {
            layer: {"synaptic_ops": operations, "spikes": result.spikes[layer]}
            for layer, operations in result.synaptic_ops.items()
        },
    }


def _files_of_run(folder: Path) -> list[Path]:
    """What an earlier run made there, the report last. Any other use of the folder is refused."""
    if not folder.exists():
        return []
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        report = json.loads((folder / REPORT).read_bytes())
        if report["format"] == FORMAT:
            names = {f"{frame['name']}.png" for frame in report["frames"]}
            masks = [path for path in folder.glob(f"{MASKS}/*") if path.name in names]
            pictures = [OVERLAY, *[VIDEO] * report.get("video", 0)] * report["complete"]
            return [*masks, *(folder / name for name in (*pictures, REPORT))]
    for path in list_folder(folder):
        # Another sequence's results, and the empty `masks` of a failed run, are no sign of use.
        if not path.is_dir() or (list_folder(path) and not (path / REPORT).exists()):
            raise InputError(
                f"--out: {folder} holds {path.name}, and is not an earlier run's folder: "
                "choose a new or empty one"
            )
    return []


def _remove(paths: list[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)
