"""What the sections share: the model, the inputs, how much to measure, and the simulators."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.errors import InputError
from segsnn.golden.model import Model
from segsnn.hw.limits import Limits
from segsnn.sw.bench.cable import Cable
from segsnn.sw.compiler import check_model
from segsnn.sw.demo import demo_recording
from segsnn.sw.frames import Frame, Pixels, Size
from segsnn.sw.models import model_path, open_model
from segsnn.sw.pipeline import Segmenter
from segsnn.sw.readers.events import EventSimulator
from segsnn.sw.readers.footage import Footage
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

    models: Sequence[str]  # names or files; sections that take one take the first
    core: str  # for the sections that take one
    cores: Mapping[str, Limits]  # for those that compare them; `core` is among these
    paths: Sequence[Path]
    data: Path | None  # the folder that holds real data
    bit_depth: int | None
    size: Size
    count: int  # frames of each input to simulate; the other lengths are multiples
    host_frames: int
    scratch: Path
    reaction: float  # of the host at a simulated board, in seconds
    device: str | None  # the URL of a real board
    simulator: Callable[[str], Any]  # makes a `SimulatedPipe` for the core of that name
    cable: Callable[[str], tuple[str, Cable]]  # to an emulated board with it, and the board's name

    @property
    def model_file(self) -> Path:
        return model_path(self.models[0])

    @property
    def model_name(self) -> str:
        return self.model_file.stem

    @cached_property
    def model(self) -> Model:
        return open_model(self.model_file)

    def models_that_fit(self, limits: Limits) -> list[str]:
        fitting = []
        for name in self.models:
            model = open_model(name)
            with suppress(InputError):
                check_model(model, limits)
                fitting.append(name)
        return fitting

    def model_for(self, limits: Limits) -> tuple[str, Model]:
        """The first that fits, with its name. If none does, the device will say why."""
        name = (self.models_that_fit(limits) or self.models)[0]
        return model_path(name).stem, open_model(name)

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
        found = [
            each
            for path in self.paths
            for each in open_recordings(path, size=self.size, bit_depth=self.bit_depth, fit=True)
        ]
        return [
            replace(each, event_source=each.event_source or EventSimulator) for each in found
        ] or [self.drive]

    def spread(self, recording: Recording) -> Recording:
        """At most `count` frames, from all over it, with no events."""
        step = -(-len(recording) // self.count)
        return replace(recording, indices=recording.indices[::step], event_source=None)

    def input_with(self, frames: int) -> Recording:
        """The first that has so many, or else the longest."""
        return max(self.inputs, key=lambda each: min(len(each), frames))

    def clip(self, length: int) -> list[Frame]:
        """An input's first frames, with their events."""
        recording = self.input_with(length)
        return list(replace(recording, indices=recording.indices[:length]))

    @cached_property
    def samples(self) -> list[Pixels]:
        return [frame.pixels for frame in self.spread(self.inputs[0])]

    @cached_property
    def mask(self) -> NDArray[np.uint8]:
        """The model's mask for the first sample, which devices that answer at once give."""
        return Segmenter(model=self.model).push(self.samples[0]).mask
