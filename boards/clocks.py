"""The ECP5's PLL, which makes the link's clock and the core's."""

from fractions import Fraction

from amaranth import ClockSignal, Elaboratable, Instance, Module, Signal
from amaranth.build import Platform
from amaranth.lib import io
from amaranth.lib.cdc import ResetSynchronizer

from segsnn.golden.errors import InputError

LINK_HZ = 50_000_000  # 32 bits a cycle outrun gigabit Ethernet
# By the core's size: the clock of its fastest board. `medium` is on no board, so this is assumed.
CORE_CLOCK_HZ = {"small": 107_142_857, "medium": 100_000_000, "full": 137_500_000}
_VCO_HZ = range(400_000_000, 800_000_001, LINK_HZ)
_BEST_VCO_HZ = 600_000_000
_OUTPUT_DIVIDERS = range(1, 129)
_SLOWEST_COMPARISON_HZ = 10_000_000


def pll_dividers(reference_hz: int, core_hz: int) -> dict[str, int]:
    """CLKOP is the link's clock and the feedback; CLKOS is the core's, exact to the hertz."""
    ratio = Fraction(LINK_HZ, reference_hz)
    if reference_hz / ratio.denominator < _SLOWEST_COMPARISON_HZ:
        raise InputError(f"the PLL cannot make the link's {LINK_HZ} Hz from {reference_hz} Hz")
    _, _, vco, divider = min(
        (abs(round(vco / divider) - core_hz), abs(vco - _BEST_VCO_HZ), vco, divider)
        for vco in _VCO_HZ
        for divider in _OUTPUT_DIVIDERS
    )
    if (nearest := round(vco / divider)) != core_hz:
        raise InputError(f"the PLL cannot make {core_hz} Hz; the nearest clock_hz is {nearest}")
    return {
        "CLKI_DIV": ratio.denominator,
        "CLKFB_DIV": ratio.numerator,
        "CLKOP_DIV": vco // LINK_HZ,
        "CLKOS_DIV": divider,
    }


class Clocks(Elaboratable):
    """Drives the link's domain `sync`, in reset until the PLL locks, and the clock of `core`."""

    def __init__(self, core_hz: int) -> None:
        self._core_hz = core_hz

    def elaborate(self, platform: Platform) -> Module:
        m = Module()
        m.submodules.pin = pin = io.Buffer("i", platform.request(platform.default_clk, dir="-"))
        dividers = pll_dividers(round(platform.default_clk_frequency), self._core_hz)
        link_clock, core_clock, locked = Signal(), Signal(), Signal()
        m.submodules.pll = Instance(
            "EHXPLLL",
            *(("p", name, value) for name, value in dividers.items()),
            p_FEEDBK_PATH="CLKOP",
            p_CLKOP_ENABLE="ENABLED",
            p_CLKOS_ENABLE="ENABLED",
            p_CLKOP_CPHASE=dividers["CLKOP_DIV"] - 1,
            p_CLKOS_CPHASE=dividers["CLKOS_DIV"] - 1,
            # The loop filter that Project Trellis's ecppll sets.
            a_ICP_CURRENT="12",
            a_LPF_RESISTOR="8",
            a_MFG_ENABLE_FILTEROPAMP="1",
            a_MFG_GMCREF_SEL="2",
            i_RST=0,
            i_STDBY=0,
            i_CLKI=pin.i,
            i_CLKFB=link_clock,
            o_CLKOP=link_clock,
            o_CLKOS=core_clock,
            o_LOCK=locked,
        )
        m.d.comb += [ClockSignal().eq(link_clock), ClockSignal("core").eq(core_clock)]
        m.submodules.reset = ResetSynchronizer(~locked)
        return m
