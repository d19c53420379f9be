"""A small model, generated recordings, and the command line in a process of its own."""

import json
import subprocess
import sys

import av
import h5py
import hdf5plugin
import numpy as np
import yaml
from PIL import Image

from segsnn.golden.model import Layer, Model

OFFSET = 51_805_200_542  # DSEC's clocks are past 32 bits
TIMES = [OFFSET + 280, OFFSET + 50_267, OFFSET + 100_282]
# Raw x, y and t. The map moves x by 10.5 and y by -5.
EVENTS = [
    (100, 100, 279),  # before frame 0
    (201, 100, 280),  # frame 1, left
    (202, 100, 300),  # 212.5 rounds up: middle
    (635, 100, 400),  # rectified past the right edge
    (500, 445, 500),  # below the labelled rows
    (500, 444, 50_266),  # right
    (500, 100, 50_267),  # frame 2, right
    (500, 4, 60_000),  # above the top
    (0, 5, 100_281),  # left, in the last millisecond
    (300, 100, 100_282),  # after frame 2
]
COUNTS = [[0, 0, 0], [1, 1, 1], [1, 0, 1]]

# Frames, times, events and calibration of a sequence {0}.
OFFICIAL = (
    "{0}/images/left/rectified",
    "{0}/images/timestamps.txt",
    "{0}/events/left",
    "{0}/calibration",
)


def small_model():
    random = np.random.default_rng(1)

    def layer(name, sources, shape, threshold, stride):
        return Layer(
            name=name,
            sources=sources,
            weight=random.integers(-7, 8, shape, np.int8),
            bias=np.zeros(shape[0], np.int32),
            threshold=None if threshold is None else np.full(shape[0], threshold, np.int32),
            stride=stride,
        )

    layers = (
        layer("stem", (), (8, 3, 3, 3), 50, 2),
        layer("middle", ("stem",), (8, 8, 3, 3), 2, 2),
        layer("scores", ("middle",), (3, 8, 1, 1), None, 1),
    )
    colours = ((255, 0, 0), (0, 255, 0), (0, 0, 255))
    return Model(layers=layers, classes=("road", "car", "sky"), colours=colours)


def noise(seed, width=48, height=32):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def write_images(folder, names, **size):
    folder.mkdir(parents=True, exist_ok=True)
    for seed, name in enumerate(names):
        Image.fromarray(noise(seed, **size)).save(folder / name)
    return folder


def write_video(path, rotation=0, **options):
    """40 frames at 25 a second. Frame i has the grey level 5 * i, but for a noisy right half."""
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream("mpeg4", 25, width=64, height=48, bit_rate=10**7)
        stream.set_display_rotation(rotation)
        for index in range(40):
            pixels = noise(index, 64, 48)
            pixels[:, :32] = 5 * index
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        container.mux(stream.encode())
    return path


def write_events(path, events=EVENTS, offset=OFFSET, time_type=np.uint32):
    """Those at even times are OFF."""
    x, y, t = np.array(events, np.int64).T
    with h5py.File(path, "w") as file:
        for name, column in {"x": x, "y": y, "t": t, "p": t % 2}.items():
            data = column.astype(time_type if name == "t" else np.uint16)
            # Blosc stores a tiny chunk raw, which would hide a missing filter.
            blosc = {"chunks": (4096,), "maxshape": (None,), **hdf5plugin.Blosc("zstd")}
            file.create_dataset(f"events/{name}", data=data, **blosc)
        if offset is not None:
            file["t_offset"] = offset


def write_sequence(root, name="city_00_a", layout=OFFICIAL):
    """Three frames. In the event camera's view, frame i is 50 * (i + 1) left of x = 300, else 0."""
    frames, times, events, calibration = (place and root / place.format(name) for place in layout)
    for folder in filter(None, (frames, times.parent, events, calibration)):
        folder.mkdir(parents=True, exist_ok=True)
    for index in range(3):
        pixels = np.zeros((120, 160) if calibration else (480, 640), np.uint8)
        pixels[:, : 70 if calibration else 300] = 50 * (index + 1)
        Image.fromarray(pixels).save(frames / f"{index:06d}.png")
    times.write_text("".join(f"{time}\n" for time in TIMES))
    write_events(events / "events.h5")
    with h5py.File(events / "rectify_map.h5", "w") as file:
        positions = np.stack(np.meshgrid(np.arange(640) + 10.5, np.arange(480) - 5), -1)
        file.create_dataset("rectify_map", data=positions, dtype="f4", **hdf5plugin.Blosc())
    if calibration:
        intrinsics = {
            "camRect0": {"camera_matrix": [500, 500, 320, 240]},
            "camRect1": {"camera_matrix": [100, 100, 74, 60], "resolution": [160, 120]},
        }
        extrinsics = {n: np.eye(3).tolist() for n in ("R_rect0", "R_rect1")}
        extrinsics["T_10"] = np.eye(4).tolist()
        document = {"intrinsics": intrinsics, "extrinsics": extrinsics}
        (calibration / "cam_to_cam.yaml").write_text(yaml.safe_dump(document))
    return root / name


def counts(recording):
    return [np.histogram(f.events.x, [0, 213, 426, 640])[0].tolist() for f in recording]


def report(folder):
    return json.loads((folder / "run.json").read_text())


def start(*arguments, prelude="", stdin=None):
    code = f"import sys; from segsnn.sw.cli import main\n{prelude}\nsys.exit(main())"
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(
        command, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def listed(folder):
    names = [frame["name"] for frame in report(folder)["frames"]]
    assert sorted(path.stem for path in folder.glob("masks/[!.]*")) == sorted(names)
    return names


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def cut(path, share=0.5):
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    return path
