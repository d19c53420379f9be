"""Runs a model on the gateware, simulated or on a board."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.colour import Compact, Ycbcr
from segsnn.golden.gate import NO_HINTS, Decision, GateSettings, Hints
from segsnn.golden.model import Model
from segsnn.hw import protocol
from segsnn.hw.limits import Limits
from segsnn.hw.program import PixelForm
from segsnn.hw.protocol import RUN_MARK_BIT, Opcode, Run, Score
from segsnn.sw.compiler import CLASSIFIER_REGION, Program
from segsnn.sw.device.commands import command, header, read_field
from segsnn.sw.device.fitting import compile_for
from segsnn.sw.device.gate_words import decide_commands, gate_commands, read_verdicts
from segsnn.sw.device.interface import Image, Pending, RegionResult
from segsnn.sw.device.pipe import Pipe, submit_commands


@dataclass
class _Loaded:
    """What a device's tables hold. Every driver on one pipe sees the same record."""

    program: Program | None = None
    form: tuple[int, int, PixelForm, bool] | None = None  # as `region_commands` takes it
    gate: GateSettings | None = None


_LOADED = WeakKeyDictionary[Pipe, _Loaded]()


class Driver:
    """A `Device` at the far end of a pipe.

    Several may take turns on one pipe: each loads its model again if another has run since.
    The device has one gate, which belongs to the last to start it.
    """

    def __init__(self, pipe: Pipe, model: Model) -> None:
        self._pipe, self._model = pipe, model
        self._program = compile_for(model, identify(pipe))
        self._loaded = _LOADED.setdefault(pipe, _Loaded())
        self._gate: GateSettings | None = None
        self._load_weights()

    @property
    def clock_hz(self) -> int:
        return self._pipe.clock_hz

    def widest_region(self) -> int:
        return self._program.widest_region

    def start_gate(self, settings: GateSettings) -> None:
        self._loaded.gate = self._gate = replace(settings)  # a copy that no other driver has
        self._pipe.exchange(gate_commands(settings), 0)

    def decide(
        self, x: NDArray[np.integer], y: NDArray[np.integer], hints: Hints = NO_HINTS
    ) -> list[Decision]:
        if self._gate is None or self._gate is not self._loaded.gate:
            raise RuntimeError("this run has not started the gate, or another run has taken it")
        (reply,) = self._pipe.exchange(decide_commands(self._gate, x, y, hints), 1)
        return read_verdicts(reply)

    def segment(self, regions: Sequence[Image], *, scores: bool = False) -> list[RegionResult]:
        return self.submit(regions, scores=scores)()

    def submit(self, regions: Sequence[Image], *, scores: bool = False) -> Pending:
        self._load_weights()
        pending = [self._submit_region(region, scores) for region in regions]
        return lambda: [collect() for collect in pending]

    def _submit_region(self, region: Image, scores: bool) -> Callable[[], RegionResult]:
        """Each goes by itself, which tells a link where the core will pause."""
        if isinstance(region, np.ndarray) and self._model.classifies:
            (width, height), held_as = CLASSIFIER_REGION, PixelForm.SPIKES
            words = self._program.spike_words(region)
        else:
            (height, width, _), held_as = region.shape, form_of(region)
            words = pixel_words(region)
        if (form := (width, height, held_as, scores)) != self._loaded.form:
            submit_commands(self._pipe, self._program.region_commands(*form), 0)
            self._loaded.form = form
        replies = submit_commands(self._pipe, header(Opcode.SEGMENT, len(words)) + words.data, 1)
        return lambda: self._read_region(*replies(), width=width, height=height, scores=scores)

    def _load_weights(self) -> None:
        if self._loaded.program is not self._program:
            self._pipe.exchange(self._program.weight_commands(), 0)
            self._loaded.program, self._loaded.form = self._program, None

    def _read_region(self, reply: bytes, *, width: int, height: int, scores: bool) -> RegionResult:
        runs, cycles, synaptic_ops, spikes = self._program.read_reply(reply)
        found = None
        if scores:
            is_run = (runs >> RUN_MARK_BIT).astype(bool)
            runs, found = runs[is_run], self._read_scores(runs[~is_run], width, height)
        lengths = read_field(Run, "length", runs)
        if lengths.sum() != height * width:
            raise RuntimeError(f"the core sent {lengths.sum()} pixels for {width}x{height}")
        mask = read_field(Run, "class_id", runs).astype(np.uint8).repeat(lengths)
        return RegionResult(mask.reshape(height, width), synaptic_ops, spikes, cycles, found)

    def _read_scores(self, words: NDArray[np.uint32], width: int, height: int) -> NDArray[np.int32]:
        scale = self._model.scale
        shape = -(-height // scale), -(-width // scale), len(self._model.classes)
        if words.size != math.prod(shape):
            raise RuntimeError(f"the core sent {words.size} scores for {width}x{height}")
        spare = 32 - Score.width
        scores = (words << spare).view(np.int32) >> spare
        return np.ascontiguousarray(scores.reshape(shape).transpose(2, 0, 1))


def identify(pipe: Pipe) -> Limits:
    (reply,) = pipe.exchange(command(Opcode.IDENTIFY), 1)
    words = np.frombuffer(reply, "<u4").tolist()
    if (version := words[0] % 2**protocol.VERSION_BITS) != protocol.VERSION:
        raise RuntimeError(
            f"the device speaks protocol {version} and this host {protocol.VERSION}: "
            "build and flash it again with this version of segsnn"
        )
    return protocol.limits_in(words)


def form_of(region: Image) -> PixelForm:
    if isinstance(region, Compact):
        return PixelForm.COMPACT
    return PixelForm.YCBCR420 if isinstance(region, Ycbcr) else PixelForm.RGB


def pixel_words(region: Image) -> NDArray[np.uint32]:
    """The body of `SEGMENT`: lines in whole groups of four pixels."""
    height, width, _ = region.shape
    if isinstance(region, Compact):
        return region.words.ravel()
    if not isinstance(region, Ycbcr):
        lines = np.pad(region, ((0, 0), (0, -width % 4), (0, 0))) if width % 4 else region
        return lines.ravel().view("<u4")
    luma = np.pad(region.luma, ((0, height % 2), (0, -width % 4))).view("<u4")
    chroma = np.pad(region.chroma, ((0, 0), (0, region.chroma.shape[1] % 2), (0, 0)))
    planes = chroma.reshape(len(chroma), -1).view("<u4"), luma[0::2], luma[1::2]
    return np.stack(planes, axis=-1).ravel()
