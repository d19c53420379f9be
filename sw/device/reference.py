"""The golden model as a device, and a device held to it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.colour import to_rgb
from segsnn.golden.gate import NO_HINTS, Decision, Gate, GateSettings, Hints
from segsnn.golden.model import Model
from segsnn.hw.limits import MAX_WIDTH
from segsnn.sw.device.interface import Device, Image, Pending, RegionResult, submit


class MismatchError(RuntimeError):
    """A device's answer is not the golden model's."""


class GoldenGates:
    """The half of a `Device` that decides."""

    def start_gate(self, settings: GateSettings) -> None:
        self._gate = Gate(settings)

    def decide(
        self, x: NDArray[np.integer], y: NDArray[np.integer], hints: Hints = NO_HINTS
    ) -> list[Decision]:
        return self._gate.decide(x, y, hints)


class GoldenDevice(GoldenGates):
    clock_hz = None

    def __init__(self, model: Model) -> None:
        from segsnn.golden.integer import IntegerNetwork  # PyTorch takes seconds to import

        self._network = IntegerNetwork(model)

    def widest_region(self) -> int:
        return MAX_WIDTH

    def segment(self, regions: Sequence[Image], *, scores: bool = False) -> list[RegionResult]:
        return [
            RegionResult(
                each.mask, each.synaptic_ops, each.spikes, None, each.scores if scores else None
            )
            for each in map(self._network, map(to_rgb, regions))
        ]


class VerifiedDevice:
    """Gives `device`'s answers, once each of their numbers equals the golden model's."""

    def __init__(self, device: Device, model: Model) -> None:
        self._device = device
        self._golden = GoldenDevice(model)
        self.clock_hz = device.clock_hz

    def widest_region(self) -> int:
        return self._device.widest_region()

    def start_gate(self, settings: GateSettings) -> None:
        self._device.start_gate(settings)
        self._golden.start_gate(settings)

    def decide(
        self, x: NDArray[np.integer], y: NDArray[np.integer], hints: Hints = NO_HINTS
    ) -> list[Decision]:
        decisions = self._device.decide(x, y, hints)
        _compare("the gate's decisions", decisions, self._golden.decide(x, y, hints))
        return decisions

    def segment(self, regions: Sequence[Image], *, scores: bool = False) -> list[RegionResult]:
        return self.submit(regions, scores=scores)()

    def submit(self, regions: Sequence[Image], *, scores: bool = False) -> Pending:
        pending = submit(self._device, regions, scores=scores)
        golden = self._golden.segment(regions, scores=scores)
        return lambda: [_verified(*pair) for pair in zip(pending(), golden, strict=True)]


def _verified(result: RegionResult, golden: RegionResult) -> RegionResult:
    _compare("a mask's shape", result.mask.shape, golden.mask.shape)
    if len(wrong := np.argwhere(result.mask != golden.mask)):
        raise MismatchError(
            f"{len(wrong)} of a region's pixels differ from the golden model's, "
            f"the first at x = {wrong[0, 1]}, y = {wrong[0, 0]}"
        )
    if golden.scores is not None and not np.array_equal(result.scores, golden.scores):  # type: ignore[arg-type]
        raise MismatchError("a region's class scores differ from the golden model's")
    for layer, spikes in golden.spikes.items():
        found = result.spikes.get(layer), result.synaptic_ops.get(layer)
        wanted = spikes, golden.synaptic_ops[layer]
        _compare(f"spikes and synaptic operations of {layer!r}", found, wanted)
    return result


def _compare(what: str, found: object, golden: object) -> None:
    if found != golden:
        raise MismatchError(f"{what}: {found} on the device, {golden} in the golden model")
