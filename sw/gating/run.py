"""One run of a gate: segment the regions that are due, and paste them into the kept mask."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from segsnn.golden.model import Model
from segsnn.sw.confidence import Confidence, calibration_of, pixel_scores, probability
from segsnn.sw.device import PixelFormat
from segsnn.sw.device.interface import Device, Pending, RegionResult, submit
from segsnn.sw.device.pixel_forms import encode
from segsnn.sw.frames import Events, Pixels, Size
from segsnn.sw.gating.adaptive import Adaptive
from segsnn.sw.gating.layout import Layout
from segsnn.sw.gating.masks import KeptMask, Mask
from segsnn.sw.gating.motion import Flow
from segsnn.sw.gating.options import Gating
from segsnn.sw.gating.policies import Paper, Periodic, Plan, Planner, Ungated
from segsnn.sw.gating.result import FrameResult
from segsnn.sw.gating.steadying import Steadier

_PLANNERS: dict[str | None, type[Planner]] = {
    "off": Ungated,
    "paper": Paper,
    "periodic": Periodic,
    "adaptive": Adaptive,
}


@dataclass
class _Ticket:
    plan: Plan
    pending: Pending
    result: FrameResult | None = None


class Run:
    """Frames of one size. They are planned in order and, perhaps later, finished in order."""

    def __init__(
        self,
        model: Model,
        device: Device,
        gating: Gating,
        size: Size,
        steady: bool,
        confidence: bool,
    ) -> None:
        layout = Layout(gating, *size, device.widest_region(), model.alignment)
        self.size, self.failed = size, False
        self._device, self._moves = device, gating.reuse == "move"
        self._planner = _PLANNERS[gating.policy](gating, layout, device, steady)
        self._model = model
        self._kept = KeptMask(size, np.uint8)
        self._kept_confidence = KeptMask(size, np.float32) if confidence else None
        self._steadier = Steadier(size) if steady else None
        self._unfinished: deque[_Ticket] = deque()

    def submit(
        self, pixels: Pixels, channels: Pixels, events: Events | None, form: PixelFormat
    ) -> Callable[[], FrameResult]:
        """The gate looks at `pixels`, and the network at `channels`. A first frame's events are
        None.
        """
        with self._ended_by_failure():
            planner = self._planner
            plan = planner.first(pixels) if events is None else planner.next(pixels, events)
            images = [encode(channels[piece.view.slices()], form) for piece in plan.pieces]
            scores = self._kept_confidence is not None
            ticket = _Ticket(plan, submit(self._device, images, scores=scores))
        self._unfinished.append(ticket)
        return lambda: self._collect(ticket)

    def _collect(self, ticket: _Ticket) -> FrameResult:
        """A mask builds on the one before, so earlier frames are finished first."""
        while ticket.result is None:
            with self._ended_by_failure():
                oldest = self._unfinished[0]
                oldest.result = self._finish(oldest.plan, oldest.pending())
            self._unfinished.popleft()
        return ticket.result

    def _finish(self, plan: Plan, results: list[RegionResult]) -> FrameResult:
        segmented = [region.box for region in plan.regions if region.segmented]
        reuses = len(segmented) < len(plan.regions)
        flow = plan.motion.flow if plan.motion and reuses and self._moves else None
        mask = self._kept.follow(flow)
        mask = mask.copy() if segmented else mask
        synaptic_ops = Counter({layer.name: 0 for layer in self._model.layers})
        spikes = synaptic_ops.copy()
        for (view, boxes), result in zip(plan.pieces, results, strict=True):
            for box in boxes:
                mask[box.slices()] = result.mask[box.slices(view.x0, view.y0)]
            synaptic_ops.update(result.synaptic_ops)
            spikes.update(result.spikes)
        if self._steadier:
            mask = self._steadier(mask, segmented, plan.motion)
        if segmented:
            self._kept.replace(mask)
        cycles = sum(result.cycles or 0 for result in results) if self._device.clock_hz else None
        views = [piece.view for piece in plan.pieces]
        counters = cycles, dict(synaptic_ops), dict(spikes)
        confidence = self._confidence(plan, results, mask, flow)
        return FrameResult(mask.copy(), plan.regions, *counters, views, self._model, confidence)

    def _confidence(
        self, plan: Plan, results: list[RegionResult], mask: Mask, flow: Flow | None
    ) -> Confidence | None:
        """It moves with the mask, and is of the class that is shown, be that a steadied one."""
        if not (kept := self._kept_confidence):
            return None
        confidence, model = kept.follow(flow).copy(), self._model
        for (view, boxes), result in zip(plan.pieces, results, strict=True):
            assert result.scores is not None
            for box in boxes:
                scores = pixel_scores(result.scores, model.scale, *box.slices(view.x0, view.y0))
                place = box.slices()
                confidence[place] = probability(scores, mask[place], calibration_of(model))
        if results:
            kept.replace(confidence.copy())
        return confidence

    @contextmanager
    def _ended_by_failure(self) -> Iterator[None]:
        """The device's counts and the kept mask no longer agree once a frame is lost."""
        try:
            yield
        except BaseException:
            self.failed = True
            raise
