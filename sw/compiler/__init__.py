"""Compiles a model into the tables that the core runs, or says why it does not fit."""

import bisect
import functools
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.errors import InputError
from segsnn.golden.inputs import SpikeInput, Spikes
from segsnn.golden.model import INPUT, Model
from segsnn.hw.limits import CORES, MAX_HEIGHT, MAX_WIDTH, MIN_SIDE, Limits
from segsnn.hw.program import PixelForm
from segsnn.sw.compiler.placement import place_weights, worth_halving
from segsnn.sw.compiler.ranges import range_obstacles
from segsnn.sw.compiler.region import RegionPlan
from segsnn.sw.compiler.tasks import Task, plan_tasks, shape_obstacles, split_by_rows
from segsnn.sw.compiler.weights import load_weights

CLASSIFIER_REGION = 1, 1  # its mask is one pixel


class RegionReply(NamedTuple):
    """The reply to `SEGMENT`, with its counters by layer name."""

    runs: NDArray[np.uint32]  # and scores, if those were asked for
    cycles: int
    synaptic_ops: dict[str, int]
    spikes: dict[str, int]


class Program:
    """A model compiled for a core of the given limits. Raises `InputError` if it cannot run."""

    def __init__(self, model: Model, limits: Limits) -> None:
        self._model, self.limits = model, limits
        self.tasks, found = _compile(model, limits)
        _refuse(found)
        self._plan = functools.partial(RegionPlan, model, self.tasks, limits)
        self.region_commands = functools.lru_cache(64)(self._region_commands)

    def weight_commands(self) -> bytes:
        return load_weights(self.tasks, self.limits)

    def spike_words(self, spikes: Spikes) -> NDArray[np.uint32]:
        """The body of `SEGMENT` for a classifier: by row, time step, column and group of channels.

        Each time step of a row ends in a spare column.
        """
        cast(SpikeInput, self._model.input).check(spikes, self._model.time_steps)
        lanes = self.limits.lanes
        steps, channels, rows, columns = spikes.shape
        bits = np.zeros((rows, steps, columns + 1, channels + -channels % lanes), np.uint8)
        bits[:, :, :columns, :channels] = spikes.transpose(2, 0, 3, 1)
        return np.packbits(bits, bitorder="little").view(f"<u{lanes // 8}").astype("<u4")

    @property
    def counter_words(self) -> int:
        """The words that follow a mask: the cycles, then two for each task and the upsampler."""
        return 1 + 2 * (len(self.tasks) + 1)

    def read_reply(self, reply: bytes) -> RegionReply:
        runs, counters = np.split(np.frombuffer(reply, "<u4"), [-self.counter_words])
        cycles, *pairs = counters.tolist()
        operations, spikes = Counter[str](), Counter[str]()
        for task, taps, fired in zip(self.tasks, pairs[0::2], pairs[1::2], strict=False):
            if task.layer.name == INPUT:
                continue
            operations[task.layer.name] += taps * (task.channels.stop - task.channels.start)
            spikes[task.layer.name] += fired
        return RegionReply(runs, cycles, dict(operations), dict(spikes))

    @functools.cached_property
    def widest_region(self) -> int:
        if isinstance(self._model.input, SpikeInput):
            return self._model.input.width

        def too_wide(width: int) -> bool:
            return any(self._plan(width, MAX_HEIGHT).obstacles())

        return bisect.bisect_left(range(MAX_WIDTH + 1), True, MIN_SIDE, key=too_wide) - 1

    def _region_commands(
        self, width: int, height: int, form: PixelForm = PixelForm.RGB, scores: bool = False
    ) -> bytes:
        if self._model.classifies != (form == PixelForm.SPIKES):
            given = "spikes" if form == PixelForm.SPIKES else "an image"
            raise InputError(f"this model reads {self._model.input.kind}, and was given {given}")
        if self._model.classifies:
            return self._plan(*CLASSIFIER_REGION).commands(form, scores)
        if not (MIN_SIDE <= width <= MAX_WIDTH and MIN_SIDE <= height <= MAX_HEIGHT):
            raise InputError(
                f"a region of {width}x{height} is outside the core's "
                f"{MIN_SIDE}x{MIN_SIDE} to {MAX_WIDTH}x{MAX_HEIGHT}"
            )
        plan = self._plan(width, height)
        _refuse(plan.obstacles())
        return plan.commands(form, scores)


def check_model(model: Model, limits: Limits = CORES["full"]) -> None:
    """Raise `InputError`, naming the layer and the resource, unless that core can run `model`."""
    Program(model, limits)


def obstacles(model: Model, limits: Limits = CORES["full"]) -> list[str]:
    """Every reason why that core cannot run `model`, each naming the layer and the resource."""
    return _compile(model, limits)[1]


def _compile(model: Model, limits: Limits) -> tuple[list[Task], list[str]]:
    whole = plan_tasks(model, limits)
    found = [*shape_obstacles(model, whole, limits), *range_obstacles(model)]
    try:
        place_weights(model, whole[1:], limits)
    except InputError as error:
        found.append(str(error))
    # Halving a task for speed takes room, which a large model may not have.
    smallest = CLASSIFIER_REGION if model.classifies else (MIN_SIDE, MAX_HEIGHT)
    needed = {task for task in whole if task.layer.pool > 1}
    for halved in needed | worth_halving(model, whole[1:], limits), needed:
        tasks = split_by_rows(whole, halved)
        if not (lacking := list(RegionPlan(model, tasks, limits, *smallest).obstacles())):
            break
    return tasks, found + lacking


def _refuse(reasons: Iterable[str]) -> None:
    if message := ". ".join(reasons):
        raise InputError(message)
