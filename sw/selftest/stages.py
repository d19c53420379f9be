"""The self-test's stages. Each yields its name once it has run, and raises any difference."""

from collections.abc import Callable, Iterator

import numpy as np

from segsnn.golden.model import Model
from segsnn.hw.limits import COLOURS, MAX_HEIGHT, MIN_SIDE, Limits
from segsnn.sw.classifying.classifier import Classifier
from segsnn.sw.device import PIXEL_FORMATS
from segsnn.sw.device.interface import Device
from segsnn.sw.device.opening import open_device
from segsnn.sw.device.pipe import Pipe
from segsnn.sw.device.pixel_forms import encode
from segsnn.sw.frames import Pixels
from segsnn.sw.gating.options import GATE_OFF, Gating
from segsnn.sw.pipeline import Segmenter
from segsnn.sw.selftest.networks import SENSOR, classifier_model, leaky_model, subtracting_model

_GATED_WIDTH, _GATED_HEIGHT = 96, 32
_SMALL_WIDTH, _SMALL_HEIGHT = 37, 24  # no whole groups of pixels, and rows that can overlap
_QUEUED = 3


def frame_stages(segmenter: Segmenter) -> Iterator[str]:
    """Sizes of frames, and gates. `segmenter` must verify."""
    random = np.random.default_rng(0)
    widest = segmenter.device.widest_region()
    gated = (min(_GATED_WIDTH, widest), _GATED_HEIGHT)
    for name, (width, height), gating in (
        ("the smallest frame", (MIN_SIDE, MIN_SIDE), GATE_OFF),
        ("a wide frame", (widest, MIN_SIDE + 1), GATE_OFF),
        ("a tall frame", (min(MIN_SIDE + 3, widest), MAX_HEIGHT), GATE_OFF),
        ("the paper's gate", gated, Gating(policy="paper", threshold=0.5)),
        ("the adaptive gate", gated, Gating(policy="adaptive", budget=0.5)),
    ):
        segmenter.restart(gating)
        # Noise makes most neurons fire somewhere, and so brings their weights into play.
        pixels = random.integers(256, size=(height, width, COLOURS), dtype=np.uint8)
        for _ in range(1 if gating is GATE_OFF else 3):
            x, y = random.integers([[width // 2], [height]], size=(2, width * height // 3))
            segmenter.push(pixels, (x, y, x % 2 ^ y % 2))
        yield name


def feature_stages(device: Pipe | Callable[[Model], Device], limits: Limits) -> Iterator[str]:
    """What one model of frames leaves out, each with a small network of its own."""
    random = np.random.default_rng(0)

    def frame() -> Pixels:
        """Noise that grows down the frame, so that the compact form takes each of its steps."""
        spread = np.geomspace(2, 256, _SMALL_HEIGHT)[:, None, None]
        noise = random.uniform(-1, 1, (_SMALL_HEIGHT, _SMALL_WIDTH, COLOURS))
        return np.asarray((128 + spread * noise).clip(0, 255), np.uint8)

    leaky = open_device(device, leaky_model(limits), verify=True)
    leaky.segment([frame()])
    yield "a network of several time steps"
    leaky.segment([frame()], scores=True)
    yield "each class score"
    leaky.segment([frame() for _ in range(_QUEUED)])
    yield "a run of overlapped frames"
    for form in (each for each in PIXEL_FORMATS if each != "rgb"):
        leaky.segment([encode(frame(), form)])
        yield f"a frame sent as {form}"
    if not limits.spike_input:
        return
    open_device(device, subtracting_model(limits), verify=True).segment([frame()])
    yield "a network that subtracts and decays"
    classifier = Classifier(device, model=classifier_model(limits), verify=True)
    shape = _QUEUED, classifier.model.time_steps, SENSOR.polarities, SENSOR.height, SENSOR.width
    list(classifier.run(random.poisson(0.5, shape)))
    yield "a classifier of spikes"
