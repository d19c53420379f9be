"""The time that a frame takes, with a simulator's own slowness left out."""

import time
from collections.abc import Callable, Sequence

from segsnn.sw.device.interface import Device, Image, RegionResult
from segsnn.sw.pipeline import FrameResult


class MeteredDevice:
    """Charges a region its cycles if the device has a clock, and else the seconds that it took."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self.clock_hz, self.widest_region = device.clock_hz, device.widest_region
        self.start_gate, self.decide = device.start_gate, device.decide
        self._correction = 0.0

    def segment(self, regions: Sequence[Image], *, scores: bool = False) -> list[RegionResult]:
        assert not scores, "a score of speed or accuracy takes masks alone"
        began = time.perf_counter()
        answers = list(map(self.measure, regions))
        self._correction += sum(seconds for _, seconds in answers) - (time.perf_counter() - began)
        return [result for result, _ in answers]

    def timed(self, step: Callable[[], FrameResult]) -> tuple[FrameResult, float]:
        """The result of a step that uses this device, and the host's and the device's seconds."""
        self._correction, began = 0.0, time.perf_counter()
        return step(), time.perf_counter() - began + self._correction

    def measure(self, region: Image) -> tuple[RegionResult, float]:
        """A region's result, and its seconds."""
        began = time.perf_counter()
        (result,) = self._device.segment([region])
        if self.clock_hz and result.cycles:
            return result, result.cycles / self.clock_hz
        return result, time.perf_counter() - began
