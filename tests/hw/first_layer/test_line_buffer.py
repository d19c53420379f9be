"""Random words of each form, read as early and as fast as the first layer ever reads them."""

import cocotb
import numpy as np
from cocotb.triggers import ClockCycles, FallingEdge
from cocotb.utils import get_sim_time

from segsnn.golden.colour import to_rgb
from segsnn.hw.first_layer.line_buffer import READ_LATENCY, LineBuffer
from segsnn.hw.program import Region
from segsnn.sim.bench import PERIOD_NS, StreamSource, run_cocotb, start
from segsnn.sw.device import PIXEL_FORMATS
from segsnn.sw.device.driver import form_of, pixel_words
from segsnn.sw.device.pixel_forms import encode
from tests.hw.ports import bench, pack

SIZES = [(16, 16), (17, 19), (30, 17), (35, 16), (640, 16)]
ROW_OVERHEAD = 2  # cycles in which the first layer changes jobs


def test_line_buffer():
    run_cocotb(LineBuffer(), __name__)


def random_region(rng, form, width, height):
    region = encode(np.zeros((height, width, 3), np.uint8), form)
    for array in [region] if form == "rgb" else region:
        if isinstance(array, np.ndarray):
            array[:] = rng.integers(256**array.itemsize, size=array.shape)
    return region


async def read_lines(dut, width, height):
    """The image, from the three lines of each output row; and the cycles waited after the first."""
    columns, edge = -(-width // 2), FallingEdge(dut.clk)
    lines, waited = np.zeros((height + 2, 2 * columns, 3), np.uint8), 0

    async def keep(line, column):
        await ClockCycles(dut.clk, READ_LATENCY, rising=False)
        pair = list(int(dut.pair.value).to_bytes(6, "little"))
        lines[line, 2 * column : 2 * column + 2] = np.reshape(pair, (2, 3))

    for row in range(-(-height // 2)):
        began = get_sim_time("ns")
        while not dut.filled.value:
            await edge
        waited += (row > 0) * (get_sim_time("ns") - began) / PERIOD_NS
        for column, kernel_row in np.ndindex(columns, 3):
            await edge
            dut.column.value, dut.kernel_row.value = column, kernel_row
            dut["release"].value = (column, kernel_row) == (columns - 1, 2)
            cocotb.start_soon(keep(2 * row + kernel_row, column))
        await edge
        dut["release"].value = 0
        await ClockCycles(dut.clk, ROW_OVERHEAD, rising=False)
    await ClockCycles(dut.clk, READ_LATENCY)
    return lines[1 : 1 + height, :width], waited


@bench
@cocotb.parametrize(gaps=[0.0, 0.6], form=PIXEL_FORMATS)
async def holds_the_golden_model_s_pixels(dut, gaps, form):
    rng, pixels = np.random.default_rng(0), StreamSource(dut, "pixels", gaps=gaps)
    await start(dut)
    for width, height in SIZES[: -1 if gaps else None]:
        region = random_region(rng, form, width, height)
        dut.running.value = 0
        dut.region.value = pack(Region, last_x=width - 1, last_y=height - 1, form=form_of(region))
        await ClockCycles(dut.clk, 8)
        dut.running.value = 1
        sending = cocotb.start_soon(pixels.send([*pixel_words(region), 1, 2]))  # two too many
        image, waited = await read_lines(dut, width, height)
        np.testing.assert_array_equal(image, to_rgb(region))
        assert gaps or width < 640 or waited < 8 * height
        await sending
