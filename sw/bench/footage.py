"""Long inputs on disk, made of a few frames played back and forth."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import cv2
import h5py
import hdf5plugin
import numpy as np
import yaml
from PIL import Image

from segsnn.sw.bench.setup import Setup, back_and_forth
from segsnn.sw.frames import Pixels, resize, size_of
from segsnn.sw.readers import dsec

FRAME_MICROSECONDS = 50_000
_MOST_SOURCES = 8


def write_frames(folder: Path, frames: Sequence[Pixels], length: int) -> None:
    """Numbered PNG files, of which the repeats are links."""
    folder.mkdir(parents=True)
    for index, source in enumerate(back_and_forth(len(frames), length)):
        if index == source:
            Image.fromarray(frames[source]).save(folder / f"{index:06d}.png", compress_level=1)
        else:
            (folder / f"{index:06d}.png").symlink_to(f"{source:06d}.png")


def write_video(path: Path, frames: Sequence[Pixels], length: int) -> None:
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 20, size_of(frames[0]))
    for source in back_and_forth(len(frames), length):
        writer.write(cv2.cvtColor(frames[source], cv2.COLOR_RGB2BGR))
    writer.release()


def dsec_source(setup: Setup) -> dsec.DsecSequence:
    """The first input that is DSEC with frames to warp, or else the generated drive as such."""
    for path in filter(Path.is_dir, setup.paths):
        for sequence in dsec.find_sequences(path):
            if not sequence.warped:
                return sequence
    if not (root := setup.scratch / "source").exists():
        random = np.random.default_rng(0)
        frames = [resize(frame.pixels, dsec.CAMERA_SIZE) for frame in setup.drive]
        # A sensor's noise is most of what a real PNG holds.
        noisy = [
            each.clip(max=252) + random.integers(4, size=each.shape, dtype="u1") for each in frames
        ]
        write_frames(root / "generated/images/left/rectified", noisy, len(noisy))
        cameras = {"camRect0": [570, 570, 320, 240], "camRect1": [1160, 1160, 720, 540]}
        calibration = {
            "intrinsics": {name: {"camera_matrix": matrix} for name, matrix in cameras.items()},
            "extrinsics": {name: np.eye(3).tolist() for name in ("R_rect0", "T_10", "R_rect1")},
        }
        _place(root / "generated", dsec.CALIBRATION).write_text(yaml.safe_dump(calibration))
    return dsec.find_sequences(root)[0]


def write_dsec(folder: Path, source: dsec.DsecSequence, length: int, events: int) -> None:
    """`source`'s frames, each followed by `events` uniformly random events."""
    shutil.copy(source.require(dsec.CALIBRATION), _place(folder, dsec.CALIBRATION))
    (images := folder / "images/left/rectified").mkdir(parents=True)
    for index, frame in enumerate(back_and_forth(len(source.frames[:_MOST_SOURCES]), length)):
        (images / f"{index:06d}.png").symlink_to(source.frames[frame].resolve())
    np.savetxt(_place(folder, dsec.IMAGE_TIMES), np.arange(length) * FRAME_MICROSECONDS, "%d")
    with h5py.File(_place(folder, dsec.RECTIFY_MAP), "w") as file:
        file["rectify_map"] = np.stack(np.meshgrid(*map(np.arange, dsec.SENSOR_SIZE)), -1)
    random = np.random.default_rng(0)
    times = np.sort(random.integers(FRAME_MICROSECONDS, size=events, dtype="u4"))
    storage = {"chunks": (2**15,), "maxshape": (None,), **hdf5plugin.Blosc("zstd", 1)}
    with h5py.File(_place(folder, dsec.EVENTS), "w") as file:
        x, y, t = (
            file.create_dataset(f"events/{name}", (length * events,), kind, **storage)
            for name, kind in (("x", "u2"), ("y", "u2"), ("t", "u4"))
        )
        for index in range(length):
            part = slice(index * events, (index + 1) * events)
            x[part], y[part] = (random.integers(0, side, events, "u2") for side in dsec.SENSOR_SIZE)
            t[part] = times + index * FRAME_MICROSECONDS


def _place(sequence: Path, places: tuple[str, ...]) -> Path:
    path = sequence.parent / places[0].format(sequence.name)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
