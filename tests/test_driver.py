"""The driver on the simulated accelerator, at sizes too large for cocotb."""

import numpy as np
import pytest

from segsnn.golden.errors import InputError
from segsnn.golden.gate import GateSettings
from segsnn.hw.limits import Limits
from segsnn.sim.pipe import SimulatedPipe
from segsnn.sw.driver import Accelerator, event_records, identify
from tests.networks import (
    SHAPES,
    assert_fires,
    assert_matches_golden,
    random_model,
    random_shape,
    scene,
    with_thresholds,
)


@pytest.fixture(scope="module")
def pipe():
    pipe = SimulatedPipe()
    yield pipe
    pipe.close()


def test_the_device_reports_its_limits(pipe):
    assert identify(pipe) == Limits()


def test_another_protocol_is_refused():
    class Newer:
        def exchange(self, commands, replies):
            return [np.array([2, 0], "<u4").tobytes()]

    with pytest.raises(RuntimeError, match="speaks protocol 2 and this host 1"):
        identify(Newer())


@pytest.mark.parametrize("seed", range(16))
def test_random_networks_and_sizes(pipe, seed):
    rng = np.random.default_rng(seed)
    model = random_model(random_shape(rng), rng, time_steps=1 + seed % 4)
    images = [scene(rng, *rng.integers(16, 72, 2)) for _ in range(2)]
    assert_fires(model, assert_matches_golden(Accelerator(pipe, model), model, images))


@pytest.mark.parametrize("steps", [1, 2, 3, 4])
def test_the_widest_region_runs_and_a_wider_one_is_refused(pipe, steps):
    rng = np.random.default_rng(steps)
    model = random_model(SHAPES["segsnnnet"], rng, steps, rate=0.05)
    device = Accelerator(pipe, model)
    widest = device.widest_region()
    assert widest >= 640 // steps
    with pytest.raises(InputError, match=r"spike memory is full|outside the core's"):
        device.segment([scene(rng, widest + 1, 440)])
    assert_fires(model, assert_matches_golden(device, model, [scene(rng, widest, 33)]))


@pytest.mark.parametrize(("width", "height"), [(16, 440), (17, 439), (639, 17)])
def test_narrow_regions(pipe, width, height):
    rng = np.random.default_rng(width)
    model = random_model(SHAPES["segsnnnet"], rng, rate=0.05)
    results = assert_matches_golden(Accelerator(pipe, model), model, [scene(rng, width, height)])
    assert_fires(model, results)


def test_a_whole_frame_keeps_its_speed(pipe):
    rng = np.random.default_rng(0)
    model = random_model(SHAPES["segsnnnet"], rng, rate=0.04)
    (result,) = assert_matches_golden(Accelerator(pipe, model), model, [scene(rng, 640, 440)])
    assert_fires(model, [result])
    assert result.cycles <= 499_342  # simulation is exact, so a slower core cannot hide


def test_a_sparser_input_takes_fewer_cycles(pipe):
    rng = np.random.default_rng(1)
    model = random_model(SHAPES["segsnnnet"], rng, rate=0.1)
    busy = scene(rng, 128, 64)
    half = busy.copy()
    half[:, 64:] = 128
    images = [busy, half, np.full_like(busy, 128)]
    results = assert_matches_golden(Accelerator(pipe, model), model, images)
    (silent,) = Accelerator(pipe, with_thresholds(model, 2047)).segment(images[-1:])
    for denser, sparser in zip(results, [*results[1:], silent], strict=True):
        assert sum(sparser.synaptic_ops.values()) < sum(denser.synaptic_ops.values())
        assert sparser.cycles < denser.cycles


def test_two_models_take_turns_on_one_pipe(pipe):
    rng = np.random.default_rng(2)
    models = [random_model(SHAPES["shortest"], rng) for _ in range(2)]
    devices, image = [Accelerator(pipe, model) for model in models], scene(rng, 20, 20)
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
    device = Accelerator(SimulatedPipe(), random_model(SHAPES["shortest"], rng))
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
