"""Which files in a folder a run made, and how they come and go while `run.json` stays true.

A file is there before the report lists it, and stays until the report no longer does. In between,
a hidden file of claims names it, so that even after a kill it is not taken for the user's.
"""

import json
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from segsnn.golden.atomic import atomic_write, remove_partial_files
from segsnn.golden.errors import InputError, Option
from segsnn.sw.output.run_report import Listing, read_listing, write_without_frames
from segsnn.sw.readers.files import list_folder

REPORT, OVERLAY, VIDEO = "run.json", "overlay.png", "video.mp4"
MASKS, CONFIDENCE = _FRAME_FOLDERS = "masks", "confidence"
CLAIMS = ".segsnn-claims"


def mask_file(frame: str) -> str:
    return f"{MASKS}/{frame}.png"


def confidence_file(frame: str) -> str:
    return f"{CONFIDENCE}/{frame}.png"


def frame_files(frames: Sequence[str], confidence: bool) -> list[str]:
    return [*map(mask_file, frames), *map(confidence_file, frames if confidence else ())]


class RunFiles:
    """Files are named by their path within `folder`. The caller holds the folder's lock."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.report = folder, folder / REPORT
        self._folders = [*(folder / name for name in _FRAME_FOLDERS), folder]

    def listing(self) -> Listing | None:
        return read_listing(self.report)

    def check_not_in_other_use(self) -> None:
        if self.listing() or (self.folder / CLAIMS).exists():
            return
        for path in list_folder(self.folder):
            # Another sequence's results, and the empty `masks` of a failed run, are no sign of use.
            if not path.is_dir() or (list_folder(path) and not (path / REPORT).exists()):
                raise InputError(
                    f"{Option('out')}: {self.folder} holds {path.name}, and is not an earlier "
                    "run's folder: choose a new or empty one"
                )

    def check_replaceable(self, files: Iterable[str]) -> None:
        made = self._listed() | self._claimed() | ({REPORT} if self.listing() else set())
        for file in (*files, REPORT):
            if file not in made:
                self._check_absent(file)

    def check_spares(self, footage: Path) -> None:
        """The next run removes this one's files, so it may not read them."""
        folder, read = self.folder.resolve(), footage.resolve()
        if read.is_relative_to(folder):
            for file in self._listed() | self._claimed():
                if read in (folder / file, (folder / file).parent):
                    raise InputError(
                        f"{Option('out')}: the run would replace its own input, {footage}: "
                        "choose another folder"
                    )

    @contextmanager
    def adding(self, file: str) -> Iterator[Path]:
        """Yield the path to which to write a new file."""
        (self.folder / file).parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(self.folder / file, sync=False) as partial:
            yield partial
            self._check_absent(file)  # names may differ only in case, on a disk that ignores it
            self._claim([file])

    def tidy(self) -> None:
        """Remove what a run made and the report does not list."""
        for file in self._claimed() - self._listed():
            (self.folder / file).unlink()
        for folder in self._folders:
            remove_partial_files(folder)
        with suppress(OSError):  # of an earlier run that had any
            (self.folder / CONFIDENCE).rmdir()
        (self.folder / CLAIMS).unlink(missing_ok=True)

    def discard(self) -> None:
        """Remove the run, and its folders unless the user keeps files there."""
        if self.listing():
            self._claim(self._listed())
            self.report.unlink()
        self.tidy()
        for folder in self._folders:
            with suppress(OSError):
                folder.rmdir()

    def replace_by(self, newer: "RunFiles") -> None:
        """Take over a complete run. It stays whole where it is until it is whole here too."""
        files = sorted(newer._listed())
        self.check_replaceable(files)
        self._claim(self._listed())
        write_without_frames(newer.report, self.report)
        self.tidy()
        for file in files:
            with self.adding(file) as partial:
                _duplicate(newer.folder / file, partial)
        with atomic_write(self.report, sync=False) as partial:
            _duplicate(newer.report, partial)
        self.tidy()
        newer.discard()

    def collect_from(self, unfinished: "RunFiles") -> None:
        """segsnn 0.2 moved the report here first, so an interrupt left the files behind."""
        if (listing := self.listing()) and listing.complete and not unfinished.listing():
            left_behind = unfinished._present() - unfinished._claimed() - self._present()
            for file in _files_of(listing) & left_behind:
                (unfinished.folder / file).rename(self.folder / file)

    def is_whole(self) -> bool:
        """Whether the run is complete, and none of its files has been taken away."""
        listing = self.listing()
        return bool(listing and listing.complete and _files_of(listing) == self._listed())

    def _listed(self) -> set[str]:
        listing = self.listing()
        return _files_of(listing) & self._present() if listing else set()

    def _claimed(self) -> set[str]:
        path, claimed = self.folder / CLAIMS, set()
        for line in path.read_bytes().splitlines() if path.exists() else []:
            with suppress(ValueError):  # a full disk cut it short
                claimed.add(json.loads(line))
        return claimed & self._present()

    def _present(self) -> set[str]:
        """Names that are read from a file count only if they are here, so none leads elsewhere."""
        frames = {
            f"{of}/{path.name}" for of in _FRAME_FOLDERS for path in self.folder.glob(f"{of}/*")
        }
        return frames | {name for name in (OVERLAY, VIDEO) if os.path.lexists(self.folder / name)}

    def _claim(self, files: Iterable[str]) -> None:
        with (self.folder / CLAIMS).open("a") as claims:
            claims.writelines(f"\n{json.dumps(file)}" for file in files)

    def _check_absent(self, file: str) -> None:
        if os.path.lexists(path := self.folder / file):
            raise InputError(f"{Option('out')}: the run would overwrite {path}, which no run made")


def _files_of(listing: Listing) -> set[str]:
    pictures = [OVERLAY, VIDEO] if listing.video else [OVERLAY]
    return {
        *frame_files(listing.frames, listing.confidence),
        *(pictures if listing.complete else []),
    }


def _duplicate(source: Path, target: Path) -> None:
    """A link needs no room on the disk, but FAT and some network drives have none."""
    try:
        target.hardlink_to(source)
    except OSError:
        shutil.copyfile(source, target)
