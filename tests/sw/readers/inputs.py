"""Clips and event files whose right reading is known."""

import av
import h5py
import numpy as np

from segsnn.sw.readers.recording import open_recordings

COUNTED = [[0, 0, 0], *[[0, 0, 100]] * 4]  # `steady_events` in the thirds of a clip's five frames


def picture(index, size=(160, 96)):
    """A bright bar that moves with `index`, and a red top left corner."""
    pixels = np.full((*size[::-1], 3), 90, np.uint8)
    pixels[:, 4 * index : 4 * index + 20] = 220
    pixels[:16, :16] = 255, 0, 0
    return pixels


def place_of_bar(pixels):
    return round(np.argmax(pixels[-8, :, 1] > 155) / 4)


def write_clip(
    path, size=(160, 96), count=5, codec="libx264", options=None, pixel_shape=None, stamps=None
):
    """`picture`s at 20 a second, or at `stamps` twentieths."""
    with av.open(path, "w") as file:
        stream = file.add_stream(codec, 20, dict(options or {}), width=size[0], height=size[1])
        if pixel_shape:
            stream.codec_context.sample_aspect_ratio = pixel_shape
        for index, stamp in enumerate(stamps or range(count)):
            frame = av.VideoFrame.from_ndarray(picture(index, size))
            frame.pts = stamp
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def steady_events(width=160, height=90):
    """t in microseconds, x and y: 100 for each of a clip's frames, in the sensor's right third."""
    index = np.arange(500)
    return 500 * index, width - 1 - index % 50, index % height


def write_hdf5(path, entries, **attributes):
    with h5py.File(path, "w") as file:
        file.update(entries)
        file.attrs.update(attributes)
    return path


def write_columns(path, t, x, y):
    return write_hdf5(path, {"events/t": t, "events/x": x, "events/y": y})


def only(path, **options):
    (recording,) = open_recordings(path, **options)
    return recording


def counted(recording):
    """Each frame's events in its left, middle and right third."""
    return [
        np.histogram(frame.events.x, 3, (0, frame.pixels.shape[1]))[0].tolist()
        for frame in recording
    ]


def positions(path, **options):
    return [np.stack(frame.events, -1).tolist() for frame in only(path, **options)]
