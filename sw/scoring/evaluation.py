"""A model's masks against a data set's labels, and the work that they took."""

from collections import Counter
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from segsnn.golden.errors import InputError, Option
from segsnn.golden.model import Model
from segsnn.sw.datasets.class_map import BUILT_IN, ClassMap
from segsnn.sw.datasets.labelled import Dataset, Mask, Sample
from segsnn.sw.frames import UNRECORDED, Frame
from segsnn.sw.gating.options import Gating
from segsnn.sw.pipeline import FrameResult, Segmenter
from segsnn.sw.readers.recording import Recording
from segsnn.sw.scoring.confusion import Confusion, percent
from segsnn.sw.scoring.metering import MeteredDevice
from segsnn.sw.scoring.operations import count_operations, energy_mj
from segsnn.sw.training.augment import add_noise


class Drive(NamedTuple):
    """A recording, and the labels that it has."""

    name: str
    recording: Recording
    dataset: Dataset | None = None
    samples: dict[str, Sample] = {}  # noqa: RUF012 (by frame name, and never changed)

    def labels(self, frame: Frame) -> Mask | None:
        sample = self.samples.get(frame.name)
        return self.dataset.read_mask(sample) if self.dataset and sample else None


@dataclass
class Evaluation:
    """Totals over every frame that was run, labelled or not."""

    confusion: Confusion
    totals: Counter[str] = field(default_factory=Counter)
    spikes: Counter[str] = field(default_factory=Counter)
    segmented: Counter[int] = field(default_factory=Counter)  # by region

    def add(self, model: Model, result: FrameResult, seconds: float, labels: Mask | None) -> None:
        if labels is not None:
            self.confusion.add(labels, result.mask)
        self.spikes.update(result.spikes)
        self.segmented.update({i: int(r.segmented) for i, r in enumerate(result.regions)})
        self.totals.update(count_operations(model, result.views, result.spikes))
        frame: dict[str, Any] = {
            "frames": 1,
            "frames_scored": int(labels is not None),
            "regions": len(result.regions),
            "synaptic_ops": sum(result.synaptic_ops.values()),
            "cycles": result.cycles or 0,
            "seconds": seconds,
            "reciprocals": 1 / seconds,
        }
        self.totals.update(frame)

    def include(self, other: "Evaluation") -> None:
        self.confusion.pixels += other.confusion.pixels
        self.totals.update(other.totals)
        self.spikes.update(other.spikes)
        self.segmented.update(other.segmented)

    def figures(self, clock_hz: int | None) -> dict[str, Any]:
        totals, frames = self.totals, self.totals["frames"]
        core = {"clock_hz": clock_hz, "cycles_per_frame": totals["cycles"] / frames}
        return {
            "miou": self.confusion.miou,
            "iou": self.confusion.iou,
            "recall": self.confusion.recall,
            "pixel_accuracy": self.confusion.pixel_accuracy,
            **{key: totals[key] for key in ("frames", "frames_scored", "regions", "acc", "mac")},
            "regions_segmented": self.segmented.total(),
            "segmented_by_region": list(self.segmented.values()),
            "synaptic_ops_per_frame": totals["synaptic_ops"] / frames,
            "spikes_per_frame": {name: count / frames for name, count in self.spikes.items()},
            "firing_rate": percent(totals["spikes"], totals["chances_to_fire"]),
            "energy_mj_per_frame": energy_mj(totals) / frames,
            "frames_per_second": frames / totals["seconds"],
            "eq3_throughput": totals["reciprocals"] / frames,
            **(core if clock_hz else {}),
        }


def evaluate(
    segmenter: Segmenter,
    drive: Drive,
    gating: Gating,
    noise: int = 0,
    class_map: ClassMap = BUILT_IN,
) -> Evaluation:
    """With `noise`, each frame is run again with that many grey levels of it."""
    if noise and gating.policy != "off":
        raise InputError(f"{Option('noise')} needs {Option('policy', 'off', flag='--gate')}")
    if noise and segmenter.steady:  # the noisy frames would join the video
        raise InputError(f"{Option('noise')} cannot be measured with {Option('steady', True)}")
    model, meter = segmenter.model, MeteredDevice(segmenter.device)
    evaluation = Evaluation(Confusion(model.classes, drive.dataset, class_map))
    metered = Segmenter(
        lambda _: meter,
        model=model,
        gating=gating,
        pixels=segmenter.pixels,
        steady=segmenter.steady,
    )
    for frame in tqdm(drive.recording, drive.name, disable=None):
        result, seconds = meter.timed(partial(metered.push_frame, frame))
        evaluation.add(model, result, seconds, drive.labels(frame))
        evaluation.totals.update(frames_unrecorded=int(frame.events is UNRECORDED))
        if noise:
            rng = np.random.default_rng(evaluation.totals["frames"])
            changed = metered.push(add_noise(rng, frame.pixels, noise)).mask != result.mask
            evaluation.totals.update(pixels=changed.size, pixels_changed=int(changed.sum()))
    return evaluation


def combined(evaluations: Iterable[Evaluation]) -> Evaluation:
    first, *others = evaluations
    whole = deepcopy(first)
    for other in others:
        whole.include(other)
    return whole
