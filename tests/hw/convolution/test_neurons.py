import cocotb
import numpy as np
from cocotb.triggers import RisingEdge

from segsnn.golden.arithmetic import fire
from segsnn.hw.convolution.neurons import Neurons
from segsnn.hw.core.messages import NeuronControl
from segsnn.sim.bench import run_cocotb, start
from tests.hw.ports import bench, join, pack

LANES, BITS = 8, 8


def test_neurons():
    run_cocotb(Neurons(lanes=LANES, contexts=2, current_bits=BITS, voltage_bits=BITS + 2), __name__)


@bench
@cocotb.parametrize(leak_shift=[0, 1, 2], steps=[1, 2, 4])
async def two_contexts_fire_as_the_golden_neurons(dut, leak_shift, steps):
    rng = np.random.default_rng([leak_shift, steps])
    await start(dut)
    for _ in range(20):
        # A narrow range makes a voltage often equal its threshold.
        currents = rng.integers(-6, 10, (2, steps, LANES))
        thresholds = rng.integers(-1, 9, (2, LANES))
        spikes = np.zeros_like(currents)
        for step in range(steps):
            dut.control.value = pack(NeuronControl, first_time=step == 0, leak_shift=leak_shift)
            for cycle in range(-1, 5):  # the second context is a cycle behind the first
                dut.valid.value = 0 <= cycle < 2
                dut.context.value = (cycle + 1) % 2
                dut.currents.value = join(currents[(cycle - 1) % 2, step], BITS)
                dut.thresholds.value = join(thresholds[cycle % 2], BITS)
                await RisingEdge(dut.clk)
                if cycle >= 3:
                    spikes[cycle - 3, step] = int(dut.spikes.value) >> np.arange(LANES) & 1
        for context in range(2):
            expected = fire(currents[context], thresholds[context], leak_shift)
            np.testing.assert_array_equal(spikes[context], expected)
