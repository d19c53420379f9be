"""What the sections share: the model, the inputs, how much to measure, and the simulators."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.errors import InputError
from segsnn.golden.model import Model
from segsnn.golden.model_file import load_model
from segsnn.sw.demo import demo_recording
from segsnn.sw.frames import Pixels, Size
from segsnn.sw.pipeline import Segmenter
from segsnn.sw.readers.events import EventSimulator
from segsnn.sw.readers.images import Footage
from segsnn.sw.readers.recording import Recording, open_recordings

DATA_PLACES = ("dsec", "camvid/val", "video/[!.]*")


def data_inputs(folder: Path) -> list[Path]:
    if not (paths := [path for place in DATA_PLACES for path in sorted(folder.glob(place))]):
        raise InputError(f"--data: {folder} has no dsec/, camvid/val/ or video/")
    return paths


def back_and_forth(length: int, frames: int) -> list[int]:
    """Indices that make a short recording into a long one with no cut."""
    return np.resize([*range(length), *range(length - 2, 0, -1)], frames).tolist()  # type: ignore[no-any-return]


@dataclass(frozen=True, eq=False, kw_only=True)
class Setup:
    """With no `paths`, the one input is the generated drive."""

    model_file: Path
    paths: Sequence[Path]
    size: Size
    count: int  # frames of each input to simulate; the other lengths are multiples
    host_frames: int
    scratch: Path
    simulator: Callable[[], Any]  # makes a `SimulatedPipe`
    board: Callable[[], Any]  # makes an `EmulatedBoard` with Ethernet
    udp_payload: Callable[[bytes], Any]  # of `segsnn.sim.wires`

    @cached_property
    def model(self) -> Model:
        return load_model(self.model_file)

    @cached_property
    def drive(self) -> Recording:
        """The demo's drive, each frame drawn once."""
        demo = demo_recording()
        draw = cache(lambda index: next(demo.footage.loaders(range(index, index + 1)))())
        footage = Footage(demo.names, lambda indices: (partial(draw, i) for i in indices))
        return replace(demo, name="generated", footage=footage, size=self.size)

    @cached_property
    def inputs(self) -> list[Recording]:
        """Each has events: its own, or else simulated ones."""
        found = [each for path in self.paths for each in open_recordings(path, size=self.size)]
        return [
            replace(each, event_source=each.event_source or EventSimulator) for each in found
        ] or [self.drive]

    def spread(self, recording: Recording) -> Recording:
        """At most `count` frames, from all over it, with no events."""
        step = -(-len(recording) // self.count)
        return replace(recording, indices=recording.indices[::step], event_source=None)

    @cached_property
    def samples(self) -> list[Pixels]:
        return [frame.pixels for frame in self.spread(self.inputs[0])]

    @cached_property
    def mask(self) -> NDArray[np.uint8]:
        """The model's mask for the first sample, which devices that answer at once give."""
        return Segmenter(model=self.model).push(self.samples[0]).mask
