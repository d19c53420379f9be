import numpy as np
from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from cocotb.triggers import FallingEdge
from PIL import Image

from segsnn.golden.colour import Ycbcr, to_rgb
from segsnn.hw.first_layer import colour
from segsnn.hw.lib.parts import delayed
from segsnn.sim.bench import run_cocotb, start
from segsnn.sw.device.pixel_forms import to_ycbcr
from tests.hw.ports import bench, join


class Converter(wiring.Component):
    ycbcr: In(24)
    rgb: Out(24)

    def elaborate(self, platform):
        m = Module()
        luma, *chroma = (self.ycbcr.word_select(i, 8) for i in range(3))
        m.d.comb += self.rgb.eq(colour.to_rgb(m, [delayed(m, luma, colour.LUMA_LAG)], chroma))
        return m


def samples():
    values = np.random.default_rng(0).integers(256, size=(3000, 3), dtype=np.uint8)
    values[:500] = values[:500] // 128 * 255
    luma = values[None, :, 0].repeat(2, axis=1)
    return values, to_rgb(Ycbcr(luma, values[None, :, 1:]))[0, ::2]


def test_colour():
    run_cocotb(Converter(), __name__)


def test_the_matrix_is_jpegs_and_a_plain_colour_survives():
    values, rgb = samples()
    pillows = Image.frombytes("YCbCr", (len(values), 1), values.tobytes()).convert("RGB")
    assert np.abs(rgb - np.asarray(pillows, int)[0]).max() <= 1
    blocks = rgb[None].repeat(2, axis=1).repeat(3, axis=0)[:, :-1]
    assert np.abs(to_rgb(to_ycbcr(blocks)) - blocks.astype(int)).max() <= 2


@bench
async def converts_as_the_golden_model(dut):
    await start(dut)
    values, rgb = samples()
    found = []
    for value in [*values, *values[: colour.COLOUR_LATENCY]]:
        await FallingEdge(dut.clk)
        found.append(int(dut.rgb.value))
        dut.ycbcr.value = join(value, 8)
    assert found[colour.COLOUR_LATENCY :] == [join(pixel, 8) for pixel in rgb]
