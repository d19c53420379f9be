"""DSEC sequences, however they were unpacked, as the rectified left event camera sees them."""

import glob
import os
import re
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import cv2
import numpy as np
import yaml
from numpy.typing import NDArray

from segsnn.golden.errors import InputError
from segsnn.sw.frames import Pixels, Size, size_of
from segsnn.sw.readers.files import reading
from segsnn.sw.readers.footage import Footage
from segsnn.sw.readers.hdf5 import open_hdf5
from segsnn.sw.readers.images import list_images, read_image
from segsnn.sw.readers.png import read_png

VIEW_SIZE = (640, 440)  # the labelled rows of the event camera
SENSOR_SIZE = (640, 480)
CAMERA_SIZE = (1440, 1080)
SEARCH_DEPTH = 4  # of a sequence below the root that the user names

# Where each part may lie, the first found being used. {0} is the sequence's name.
WARPED_FRAMES = ("{0}/images/left/ev_inf", "{0}/images_aligned/left")
FRAMES = (
    *WARPED_FRAMES,
    "{0}/images/left/rectified",
    "{0}/images_rectified_left",
    "{0}_images_rectified_left",
)
IMAGE_TIMES = (
    "{0}/images/timestamps.txt",
    "{0}/image_timestamps/[!.]*_image_timestamps.txt",
    "{0}_image_timestamps.txt",
)
LABEL_TIMES = (
    "{0}/semantic/timestamps.txt",
    "{0}/semantic/semantic_timestamps.txt",
    "{0}/{0}_semantic_timestamps.txt",
)
LABELS = (
    "{0}/11classes",
    "{0}/semantic/11classes/data",
    "{0}/semantic/left/11classes/data",
    "{0}/semantic/left/11classes",
)
EVENT_FOLDERS = ("{0}/events/left", "{0}/events_left", "{0}_events_left")
EVENTS = tuple(f"{folder}/events.h5" for folder in EVENT_FOLDERS)
RECTIFY_MAP = tuple(f"{folder}/rectify_map.h5" for folder in EVENT_FOLDERS)
CALIBRATION = ("{0}/calibration/cam_to_cam.yaml", "{0}_calibration/cam_to_cam.yaml")


@dataclass(frozen=True, eq=False)
class Calibration:
    homography: NDArray[np.float64]  # from the event camera's view to the RGB frame
    camera_size: Size

    def warp(self, pixels: Pixels) -> Pixels:
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        return np.asarray(cv2.warpPerspective(pixels, self.homography, VIEW_SIZE, flags=flags))


def read_calibration(path: Path) -> Calibration:
    with reading(path, "a DSEC calibration"):
        document = yaml.safe_load(path.read_bytes()) or {}
        cameras = [document["intrinsics"][name] for name in ("camRect0", "camRect1")]
        event_matrix, frame_matrix = (
            np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], float)
            for fx, fy, cx, cy in (camera["camera_matrix"] for camera in cameras)
        )
        rotation = np.eye(3)
        for name in ("R_rect0", "T_10", "R_rect1"):
            step = np.array(document["extrinsics"][name], float)[:3, :3]
            # A file cut inside a number still parses.
            if step.shape != (3, 3) or not np.allclose(step @ step.T, np.eye(3), atol=1e-4):
                raise ValueError(f"{name} is not a rotation")
            rotation = (step.T if name == "R_rect0" else step) @ rotation
        width, height = cameras[1].get("resolution", CAMERA_SIZE)
        return Calibration(frame_matrix @ rotation @ np.linalg.inv(event_matrix), (width, height))


def read_rectify_map(path: Path) -> NDArray[np.float64]:
    """The rectified (x, y) of each raw pixel, as [y, x, 2]."""
    with open_hdf5(path) as file:
        positions = file.get("rectify_map")
        if np.shape(positions) != (*SENSOR_SIZE[::-1], 2):
            raise InputError(f"{path} holds no rectify_map of a 640x480 sensor")
        return np.asarray(positions, np.float64)


@dataclass(frozen=True)
class DsecSequence:
    name: str
    frame_folder: Path
    warped: bool  # whether the frames on disk are in the event camera's view already
    roots: tuple[Path, ...]  # what the places of its parts are relative to

    def find(self, places: tuple[str, ...]) -> Path | None:
        """Where one part lies, given a constant of this module such as `LABELS`."""
        patterns = [place.format(glob.escape(self.name)) for place in places]
        paths = (path for each in patterns for root in self.roots for path in root.glob(each))
        return next(paths, None)

    def require(self, places: tuple[str, ...]) -> Path:
        if path := self.find(places):
            return path
        usual = self.roots[0] / places[0].format(self.name)
        raise InputError(f"{usual} is missing, and is not where DSEC's other layouts keep it")

    @property
    def time_places(self) -> tuple[str, ...]:
        return LABEL_TIMES + IMAGE_TIMES if self.warped else IMAGE_TIMES + LABEL_TIMES

    @cached_property
    def frames(self) -> list[Path]:
        return [path for path in list_images(self.frame_folder) if path.stem.isdecimal()]

    @property
    def footage(self) -> Footage:
        return Footage(
            [path.stem for path in self.frames],
            lambda indices: (partial(self.read_frame, self.frames[index]) for index in indices),
        )

    @cached_property
    def calibration(self) -> Calibration | None:
        return None if self.warped else read_calibration(self.require(CALIBRATION))

    def read_frame(self, path: Path) -> Pixels:
        """One of `frames` in the view that events and labels share, 640x440."""
        sizes = [self.calibration.camera_size] if self.calibration else [SENSOR_SIZE, VIEW_SIZE]
        pixels = read_png(path) if path.suffix == ".png" else read_image(path)
        if size_of(pixels) not in sizes:
            found, wanted = ("{}x{}".format(*size) for size in (size_of(pixels), sizes[0]))
            raise InputError(f"{path} is {found}, but this sequence's frames must be {wanted}")
        return self.calibration.warp(pixels) if self.calibration else pixels[: VIEW_SIZE[1]]


def find_sequences(folder: Path) -> list[DsecSequence]:
    """The sequence that `folder` is, or all below it, by name."""
    folder = folder.resolve() if folder.name in ("", "..") else folder.absolute()
    found: dict[str, DsecSequence] = {}
    for place in FRAMES:
        head, _, tail = place.format("*").partition("/")
        below = (path for n in range(SEARCH_DEPTH) for path in folder.glob(f"{'*/' * n}{head}/"))
        for home in (folder, *below):
            hidden = any(part.startswith((".", "__")) for part in home.relative_to(folder).parts)
            # Path.is_dir would raise inside a locked folder, such as a disk's lost+found.
            if hidden or not home.match(head) or not os.path.isdir(home / tail):  # noqa: PTH112
                continue
            name = home.name.removesuffix(head[1:])
            roots = _roots(home.parent, name)
            sequence = DsecSequence(name, home / tail, place in WARPED_FRAMES, roots)
            if (first := found.setdefault(name, sequence)).roots != roots:
                raise InputError(f"{name} is both in {first.roots[0]} and in {roots[0]}")
    return [found[name] for name in sorted(found)]


def _roots(root: Path, name: str) -> tuple[Path, ...]:
    """A sequence's zips lie beside its folder or in it. The official ones may have a root each."""
    if root.name == name:
        root = root.parent
    for bundle in (root, root.parent):
        if match := re.fullmatch(r"(train|test)_images", bundle.name):
            siblings = sorted(bundle.parent.glob(f"{match[1]}_*/"))
            return root, root / name, *siblings, *(sibling / match[1] for sibling in siblings)
    return root, root / name
