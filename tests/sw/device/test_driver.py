"""The driver on the simulated accelerator, at sizes too large for cocotb."""

from contextlib import closing
from itertools import pairwise

import numpy as np
import pytest
import torch

from segsnn.golden.architecture import shapes_of
from segsnn.golden.errors import InputError
from segsnn.golden.gate import GateSettings
from segsnn.golden.integer import IntegerNetwork
from segsnn.hw.core.messages import EngineState
from segsnn.sim.pipe import SimulatedPipe
from segsnn.sw.api import EventSimulator, Gating, Segmenter
from segsnn.sw.device.driver import Driver, identify
from segsnn.sw.device.gate_words import event_records
from segsnn.sw.device.pixel_forms import encode
from segsnn.sw.device.reference import VerifiedDevice
from segsnn.sw.scoring.operations import count_operations
from segsnn.sw.training.work import engine_cycles
from tests.networks import (
    SHAPES,
    STEM,
    assert_fires,
    assert_matches_golden,
    conv,
    random_model,
    scene,
    textured,
    with_thresholds,
)


@pytest.fixture(scope="module")
def pipe():
    pipe = SimulatedPipe()
    yield pipe
    pipe.close()


def test_another_protocol_is_refused():
    class Newer:
        def exchange(self, commands, replies):
            return [np.array([0x10005, 0], "<u4").tobytes()]

    with pytest.raises(RuntimeError, match="speaks protocol 5 and this host 4"):
        identify(Newer())


@pytest.mark.parametrize("steps", [1, 2, 3, 4])
def test_the_widest_region_runs_and_a_wider_one_is_refused(pipe, steps):
    rng = np.random.default_rng(steps)
    model = random_model(SHAPES["segsnnnet"], rng, steps, rate=0.05)
    device = Driver(pipe, model)
    widest = device.widest_region()
    assert widest >= 640 // steps
    with pytest.raises(InputError, match=r"spike memory is full|outside the core's"):
        device.segment([scene(rng, widest + 1, 440)])
    assert_fires(model, assert_matches_golden(device, model, [scene(rng, widest, 33)]))


def test_a_whole_frame_keeps_its_speed():
    rng = np.random.default_rng(0)
    model, image = random_model(SHAPES["segsnnnet"], rng, rate=0.04), scene(rng, 640, 440)
    with closing(SimulatedPipe()) as pipe:  # a new one, since the banks' turn moves the count
        (result,) = assert_matches_golden(Driver(pipe, model), model, [image])
    assert result.cycles <= 500_261  # simulation is exact, so a slower core cannot hide


def test_a_sparser_input_takes_fewer_cycles(pipe):
    rng = np.random.default_rng(1)
    model = random_model(SHAPES["segsnnnet"], rng, rate=0.1)
    busy = scene(rng, 128, 64)
    half = busy.copy()
    half[:, 64:] = 128
    images = [busy, half, np.full_like(busy, 128)]
    device = Driver(pipe, model)
    results = [assert_matches_golden(device, model, [image])[0] for image in images]  # each alone
    (silent,) = Driver(pipe, with_thresholds(model, 2047)).segment(images[-1:])
    for denser, sparser in zip(results, [*results[1:], silent], strict=True):
        assert sum(sparser.synaptic_ops.values()) < sum(denser.synaptic_ops.values())
        assert sparser.cycles < denser.cycles


def test_two_models_take_turns_on_one_pipe(pipe):
    rng = np.random.default_rng(2)
    models = [random_model(SHAPES["shortest"], rng) for _ in range(2)]
    devices, image = [Driver(pipe, model) for model in models], scene(rng, 20, 20)
    for turn in (0, 1, 0):
        assert_matches_golden(devices[turn], models[turn], [image])

    settings = GateSettings(width=20, height=20, rows=1, columns=1, threshold=1, refresh=5)
    for device in devices:
        device.start_gate(settings)
    events = np.zeros((2, 3), int)
    with pytest.raises(RuntimeError, match="another run has taken it"):
        devices[0].decide(*events)
    assert devices[1].decide(*events) == [(3, True)]


def test_an_interrupted_region_cannot_spoil_the_next(monkeypatch):
    rng = np.random.default_rng(3)
    device = Driver(SimulatedPipe(), random_model(SHAPES["shortest"], rng))
    monkeypatch.setattr("segsnn.sim.pipe.QUIET_LIMIT", -1)
    with pytest.raises(RuntimeError, match="stuck"):
        device.segment([scene(rng, 640, 440)])
    with pytest.raises(RuntimeError, match="closed"):
        device.segment([scene(rng, 16, 16)])


def test_large_counts_are_split_into_records():
    counts = np.array([0, 8191, 8192, 1])
    words = np.frombuffer(event_records(np.arange(4), np.arange(4) + 10, counts), "<u4").tolist()
    records = [(word & 1023, word >> 10 & 511, word >> 19) for word in words]
    assert records == [(1, 11, 8191), (2, 12, 8191), (2, 12, 1), (3, 13, 1)]


@pytest.mark.parametrize("steps", [1, 3])
def test_regions_of_every_pixel_form_take_turns(pipe, steps):
    rng = np.random.default_rng(steps)
    model = random_model(SHAPES["dilated"], rng, steps)
    device = VerifiedDevice(Driver(pipe, model), model)
    images = [scene(rng, *size) for size in ((16, 16), (17, 440), (18, 19), (19, 18), (640, 21))]
    forms = ("ycbcr420", "rgb", "compact")
    results = device.segment([encode(image, form) for image in images for form in forms])
    assert_fires(model, results)
    assert all(one.spikes != other.spikes for one, other in pairwise(results[:3]))


def test_the_adaptive_gate_on_the_gateware(pipe):
    model = random_model(SHAPES["shortest"], np.random.default_rng(4))
    segmenter, simulate = (
        Segmenter(pipe, model=model, gating=Gating(), verify=True),
        EventSimulator(),
    )
    street, passes = textured(0, 300, 48), []
    for step in range(24):
        pixels = street[:, 2 * max(step - 8, 0) :][:, :256].copy()
        pixels[10:40, 200:215] *= step < 3
        passes.append(
            [view.x1 - view.x0 for view in segmenter.push(pixels, simulate(pixels)).views]
        )
    assert passes[:3] == [[256], [], []]
    assert 0 < passes[3][0] < 128
    assert [256] in passes[9:]


def test_the_profile_accounts_for_every_cycle_and_agrees_with_the_spikes(pipe):
    rng = np.random.default_rng(5)
    model, image = random_model(SHAPES["segsnnnet"], rng, rate=0.1), scene(rng, 128, 64)
    device = Driver(pipe, model)
    pipe.take_profile()
    (result,) = device.segment([image])
    profile = pipe.take_profile()
    assert np.abs(profile.sum(axis=(1, 2)) - result.cycles).max() <= 1
    assert 0 < pipe.tail_cycles < result.cycles
    trains = IntegerNetwork(model).spike_trains(image)
    ideal = engine_cycles(shapes_of(model), {k: torch.tensor(v).float() for k, v in trains.items()})
    busy = profile[..., [EngineState.SILENT, EngineState.SPIKES]].sum()
    assert 1 <= busy / ideal < 1.1


def test_equation_4_counts_the_gatewares_operations_and_those_past_the_edge(pipe):
    rng = np.random.default_rng(6)
    for kernel, most in ((1, 1.0), (3, 1.05)):
        model = random_model([STEM, conv("scores", "stem", 5, kernel)], rng)
        result = Segmenter(pipe, model=model).push(scene(rng, 96, 96))
        counts = count_operations(model, result.views, result.spikes)
        synapses = counts["acc"] - counts["mac"] - counts["spikes"]
        assert 1 <= synapses / result.synaptic_ops["scores"] <= most
