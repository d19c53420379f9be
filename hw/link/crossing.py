"""The core in its own clock domain, behind the link's endpoint."""

from amaranth import (
    ClockDomain,
    ClockSignal,
    DomainRenamer,
    Module,
    Mux,
    ResetSignal,
    Signal,
    Value,
)
from amaranth.lib import fifo, wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out

from segsnn.hw.link.endpoint import Endpoint, packet_port

RESET_CYCLES = 64  # the core needs 32, and the FIFOs a few of the link's slower cycles


class LinkedCore(wiring.Component):
    """Serves packets in `sync`, and runs `core` on the clock of the domain `core`.

    The core is reset at the start of each session.
    """

    def __init__(self, core: wiring.Component, *, clock_hz: int, address_bits: int) -> None:
        self._core = core
        self._endpoint = Endpoint(clock_hz=clock_hz, address_bits=address_bits)
        super().__init__({"packets": In(packet_port(address_bits)), "open": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.endpoint = endpoint = self._endpoint
        m.submodules.core = core = DomainRenamer("core_session")(self._core)
        wiring.connect(m, wiring.flipped(self.packets), endpoint.packets)
        m.d.comb += self.open.eq(endpoint.open)

        # A four-phase handshake, so that the two clocks may have any ratio.
        m.domains += [ClockDomain("link_session"), ClockDomain("core_session")]
        reset, cycles = Signal(), Signal(range(RESET_CYCLES + 1))
        # The two extra stages let the last one sit in the middle of the core that it resets.
        m.submodules.reset = FFSynchronizer(
            endpoint.reset, reset, o_domain="core", init=1, stages=4
        )
        m.submodules.resetting = FFSynchronizer(cycles[-1], endpoint.resetting)
        with m.If(~reset):
            m.d.core += cycles.eq(0)
        with m.Elif(~cycles[-1]):
            m.d.core += cycles.eq(cycles + 1)
        m.d.comb += [
            ClockSignal("link_session").eq(ClockSignal()),
            ResetSignal("link_session").eq(endpoint.reset),
            ClockSignal("core_session").eq(ClockSignal("core")),
            ResetSignal("core_session").eq(reset),
        ]

        for name, source, sink, writer, reader in (
            ("commands", endpoint.commands, core.commands, "link_session", "core_session"),
            ("replies", core.replies, endpoint.replies, "core_session", "link_session"),
        ):
            m.submodules[name] = queue = fifo.AsyncFIFO(
                width=len(Value.cast(source.payload)), depth=16, w_domain=writer, r_domain=reader
            )
            m.d.comb += [
                queue.w_data.eq(source.payload),
                queue.w_en.eq(source.valid),
                source.ready.eq(queue.w_rdy),
                queue.r_en.eq(~sink.valid),
            ]
            # A word every other cycle outruns the wire, and keeps `ready` off the FIFO's paths.
            m.d[reader] += sink.valid.eq(Mux(sink.valid, ~sink.ready, queue.r_rdy))
            with m.If(~sink.valid):
                m.d[reader] += sink.payload.eq(queue.r_data)
        return m
