"""Runs many gates over one drive side by side, a frame at a time."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
from tqdm import tqdm

from segsnn.golden.errors import InputError, Option
from segsnn.sw.datasets.class_map import ClassMap
from segsnn.sw.frames import Frame, size_of
from segsnn.sw.gating.layout import Layout
from segsnn.sw.gating.options import Gating
from segsnn.sw.pipeline import Segmenter
from segsnn.sw.scoring.confusion import Confusion
from segsnn.sw.scoring.evaluation import Drive, Evaluation
from segsnn.sw.sweep.store import RegionStore, StoredDevice


class _Trial:
    def __init__(
        self, shared: Segmenter, store: RegionStore, gating: Gating, confusion: Confusion
    ) -> None:
        self.meter = meter = StoredDevice(shared.device, store)
        self.segmenter = Segmenter(
            lambda _: meter, model=shared.model, gating=gating, pixels=shared.pixels
        )
        self.evaluation = Evaluation(confusion)


def run_gates(
    shared: Segmenter,
    store: RegionStore,
    drive: Drive,
    frames: Iterable[Frame],
    gatings: Sequence[Gating],
    class_map: ClassMap,
) -> dict[Gating, Evaluation]:
    """The others' masks are compared with those of the first gating."""
    new_confusion = partial(Confusion, shared.model.classes, drive.dataset, class_map)
    trials = {gating: _Trial(shared, store, gating, new_confusion()) for gating in gatings}
    first_size = None
    for frame in tqdm(frames, drive.name, unit="frame", disable=None):
        size = size_of(frame.pixels)
        if first_size is None:
            first_size = size
            trials = {
                g: trial for g, trial in trials.items() if g is gatings[0] or _fits(g, shared, size)
            }
        elif size != first_size:
            raise InputError(
                f"frame {frame.name}: the size changes, but a gate reuses masks: "
                f"give {Option('size')}"
            )
        labels, whole = drive.labels(frame), None
        for trial in trials.values():
            result, seconds = trial.meter.timed(partial(trial.segmenter.push_frame, frame))
            trial.evaluation.add(shared.model, result, seconds, labels)
            whole = result.mask if whole is None else whole
            same = int(np.count_nonzero(result.mask == whole))
            trial.evaluation.totals.update(pixels=whole.size, pixels_agreeing=same)
    return {gating: trial.evaluation for gating, trial in trials.items()}


def _fits(gating: Gating, shared: Segmenter, size: tuple[int, int]) -> bool:
    """A layout that is too fine for the frame, or too wide for the core, is left out."""
    try:
        Layout(gating, *size, shared.device.widest_region(), shared.model.alignment)
    except InputError:
        return False
    return True
