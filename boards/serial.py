"""Packets over a UART, 8N1, framed by SLIP."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.build import Platform
from amaranth.lib import io, wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import Out

from segsnn.boards.clocks import LINK_HZ
from segsnn.hw.link.endpoint import packet_port
from segsnn.hw.link.packets import BAUD, SLIP_END, SLIP_ESCAPE, SLIP_ESCAPED

_PHASE_BITS = 12  # the baud rate is then within 0.2%


def _bit_clock(m: Module, running: Value, phase_at_rest: float) -> Value:
    """Strobes at the baud rate, which need not divide the clock's."""
    phase = Signal(_PHASE_BITS + 1)
    step = round(BAUD / LINK_HZ * 2**_PHASE_BITS)
    m.d.sync += phase.eq(Mux(running, phase[:-1] + step, int(phase_at_rest * 2**_PHASE_BITS)))
    return phase[-1]


class SerialBridge(wiring.Component):
    """Uses the platform's `uart`. `carrier` is high while the line rests at its idle level."""

    packets: Out(packet_port(0))
    carrier: Out(1)

    def elaborate(self, platform: Platform) -> Module:
        m = Module()
        pins = platform.request("uart", dir="-")
        m.submodules.rx = rx = io.Buffer("i", pins.rx)
        m.submodules.tx = tx = io.Buffer("o", pins.tx)
        m.submodules.line = FFSynchronizer(rx.i, self.carrier, init=1)
        self._receive(m, self.carrier)
        m.d.comb += tx.o.eq(self._transmit(m))
        return m

    def _receive(self, m: Module, line: Value) -> None:
        byte, bits_left, arrived = Signal(8), Signal(range(11)), Signal()
        # The first sample is due half a bit after the edge, less the cycles taken to notice it.
        sample = _bit_clock(m, bits_left != 0, 0.5 + 2 * BAUD / LINK_HZ)
        m.d.sync += arrived.eq(0)
        with m.If(bits_left == 0):
            m.d.sync += bits_left.eq(Mux(line, 0, 10))
        with m.Elif(sample & (bits_left == 1)):
            m.d.sync += [bits_left.eq(0), arrived.eq(line)]
        with m.Elif(sample):
            m.d.sync += [bits_left.eq(bits_left - 1), byte.eq(Cat(byte[1:], line))]

        # A word is held back until the next byte shows whether it was the packet's last.
        beat = self.packets.incoming.payload
        escaped, held, count = Signal(), Signal(), Signal(2)
        m.d.comb += beat.last.eq(byte == SLIP_END)
        with m.If(arrived):
            m.d.sync += escaped.eq(byte == SLIP_ESCAPE)
            with m.If(byte == SLIP_END):
                m.d.comb += self.packets.incoming.valid.eq(1)
                m.d.sync += [held.eq(0), count.eq(0)]
            with m.Elif(byte != SLIP_ESCAPE):
                special = Mux(byte == SLIP_ESCAPED[SLIP_END], SLIP_END, SLIP_ESCAPE)
                m.d.comb += self.packets.incoming.valid.eq(held)
                m.d.sync += [
                    beat.word.eq(Cat(beat.word[8:], Mux(escaped, special, byte))),
                    count.eq(count + 1),
                    held.eq(count == 3),
                ]

    def _transmit(self, m: Module) -> Value:
        outgoing = self.packets.outgoing
        frame, bits_left = Signal(9, init=1), Signal(range(11))
        count, escaped, ending = Signal(2), Signal(), Signal()
        byte = outgoing.payload.word.word_select(count, 8)

        def send(value: Value | int) -> None:
            m.d.sync += [frame.eq(value << 1), bits_left.eq(9)]

        with m.If(_bit_clock(m, Value.cast(1), 0)):
            with m.If(bits_left != 0):
                m.d.sync += [frame.eq(Cat(frame[1:], 1)), bits_left.eq(bits_left - 1)]
            with m.Elif(ending):
                send(SLIP_END)
                m.d.sync += ending.eq(0)
            with m.Elif(outgoing.valid & byte.matches(*SLIP_ESCAPED) & ~escaped):
                send(SLIP_ESCAPE)
                m.d.sync += escaped.eq(1)
            with m.Elif(outgoing.valid):
                code = Mux(byte == SLIP_END, SLIP_ESCAPED[SLIP_END], SLIP_ESCAPED[SLIP_ESCAPE])
                send(Mux(escaped, code, byte))
                m.d.comb += outgoing.ready.eq(count == 3)
                m.d.sync += [
                    count.eq(count + 1),
                    escaped.eq(0),
                    ending.eq(outgoing.ready & outgoing.payload.last),
                ]
        return frame[0]
