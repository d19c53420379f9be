"""The accelerator behind AXI4-Stream ports, and its Verilog, for other FPGAs."""

import re
from typing import Any

from amaranth import ClockDomain, Module
from amaranth.lib import wiring
from amaranth.lib.cdc import ResetSynchronizer
from amaranth.lib.wiring import In, Out

from segsnn.hw.lib.parts import RESET_CYCLES
from segsnn.hw.lib.verilog import convert

MODULE = "segsnn_axis"


class AxiStreamPorts(wiring.Component):
    """Wraps an `Accelerator`: commands come in on `s_axis`, and each reply is a packet on `m_axis`.

    `aresetn` may fall at any moment and for any time. `s_axis_tready` and `m_axis_tvalid` fall
    with it, and stay low for `RESET_CYCLES` after it rises, while the core's pipelines flush.
    `s_axis_tlast` is ignored, since a command's header gives its length.
    """

    aclk: In(1)
    aresetn: In(1)
    s_axis_tdata: In(32)
    s_axis_tvalid: In(1)
    s_axis_tready: Out(1)
    s_axis_tlast: In(1)
    m_axis_tdata: Out(32)
    m_axis_tvalid: Out(1)
    m_axis_tready: In(1)
    m_axis_tlast: Out(1)
    busy: Out(1)

    def __init__(self, accelerator: wiring.Component) -> None:
        self._accelerator = accelerator
        super().__init__()

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.domains.sync = sync = ClockDomain()
        m.submodules.reset = ResetSynchronizer(~self.aresetn, stages=RESET_CYCLES)
        m.submodules.accelerator = accelerator = self._accelerator
        commands, replies = accelerator.commands, accelerator.replies
        m.d.comb += [
            sync.clk.eq(self.aclk),
            commands.payload.eq(self.s_axis_tdata),
            commands.valid.eq(self.s_axis_tvalid & ~sync.rst),
            self.s_axis_tready.eq(commands.ready & ~sync.rst),
            self.m_axis_tdata.eq(replies.payload.word),
            self.m_axis_tlast.eq(replies.payload.last),
            self.m_axis_tvalid.eq(replies.valid & ~sync.rst),
            replies.ready.eq(self.m_axis_tready),
            self.busy.eq(accelerator.busy),
        ]
        return m


def axi_verilog(accelerator: wiring.Component) -> str:
    """Module `MODULE`, and the modules in it, whose names start with that."""
    text = convert(AxiStreamPorts(accelerator), name=MODULE)
    # Only a simulator needs the memories zeroed, and Yosys takes minutes to read those lines.
    return re.sub(r"(?s)  initial begin\n.*?\n  end\n", r"`ifndef SYNTHESIS\n\g<0>`endif\n", text)
