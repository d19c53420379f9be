"""Compiles a model into the tables that the core runs, or says why it does not fit."""

import bisect
import functools
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.errors import InputError
from segsnn.golden.model import Model
from segsnn.hw.limits import CORES, MAX_HEIGHT, MAX_WIDTH, MIN_SIDE, Limits
from segsnn.hw.program import PixelForm
from segsnn.sw.compiler.placement import place_weights
from segsnn.sw.compiler.ranges import prove_ranges
from segsnn.sw.compiler.region import RegionPlan
from segsnn.sw.compiler.tasks import plan_tasks
from segsnn.sw.compiler.weights import load_weights


class RegionReply(NamedTuple):
    """The reply to `SEGMENT`, with its counters by layer name."""

    runs: NDArray[np.uint32]  # and scores, if those were asked for
    cycles: int
    synaptic_ops: dict[str, int]
    spikes: dict[str, int]


class Program:
    """A model compiled for a core of the given limits. Raises `InputError` if it cannot run."""

    def __init__(self, model: Model, limits: Limits) -> None:
        self.limits = limits
        self.tasks = plan_tasks(model, limits)
        place_weights(model, self.tasks[1:], limits)
        prove_ranges(model)
        self._plan = functools.partial(RegionPlan, model, self.tasks, limits)
        self._plan(MIN_SIDE, MAX_HEIGHT)
        self.region_commands = functools.lru_cache(64)(self._region_commands)

    def weight_commands(self) -> bytes:
        return load_weights(self.tasks, self.limits)

    @property
    def counter_words(self) -> int:
        """The words that follow a mask: the cycles, then two for each task and the upsampler."""
        return 1 + 2 * (len(self.tasks) + 1)

    def read_reply(self, reply: bytes) -> RegionReply:
        runs, counters = np.split(np.frombuffer(reply, "<u4"), [-self.counter_words])
        cycles, *pairs = counters.tolist()
        operations, spikes = Counter[str](), Counter[str]()
        for task, taps, fired in zip(self.tasks, pairs[0::2], pairs[1::2], strict=False):
            operations[task.layer.name] += taps * (task.channels.stop - task.channels.start)
            spikes[task.layer.name] += fired
        return RegionReply(runs, cycles, dict(operations), dict(spikes))

    @functools.cached_property
    def widest_region(self) -> int:
        def too_wide(width: int) -> bool:
            try:
                self._plan(width, MAX_HEIGHT)
            except InputError:
                return True
            return False

        return bisect.bisect_left(range(MAX_WIDTH + 1), True, MIN_SIDE, key=too_wide) - 1

    def _region_commands(
        self, width: int, height: int, form: PixelForm = PixelForm.RGB, scores: bool = False
    ) -> bytes:
        if not (MIN_SIDE <= width <= MAX_WIDTH and MIN_SIDE <= height <= MAX_HEIGHT):
            raise InputError(
                f"a region of {width}x{height} is outside the core's "
                f"{MIN_SIDE}x{MIN_SIDE} to {MAX_WIDTH}x{MAX_HEIGHT}"
            )
        return self._plan(width, height).commands(form, scores)


def check_model(model: Model, limits: Limits = CORES["full"]) -> None:
    """Raise `InputError`, naming the layer and the resource, unless that core can run `model`."""
    Program(model, limits)
