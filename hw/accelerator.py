"""The core and the gate behind one stream of commands."""

from typing import Any

from amaranth import Array, Cat, Const, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw.core.core import START_LATENCY, Core
from segsnn.hw.core.messages import Activity
from segsnn.hw.gate.gate import Gate
from segsnn.hw.lib.loader import Load
from segsnn.hw.lib.parts import Queue, delayed, register
from segsnn.hw.limits import Limits
from segsnn.hw.protocol import Header, Opcode, Reply, identity

SETTLE_CYCLES = START_LATENCY  # also enough for a command's last word to take effect


class Accelerator(wiring.Component):
    """A core of the given size and the gate, speaking `segsnn.hw.protocol`.

    commands  words from the host, taken at up to one a cycle
    replies   words to the host; they must be drained while a region's pixels come in
    busy      a command is running
    activity  what each engine does, for a profile in simulation

    A command waits for the last one's reply, except for a `SEGMENT` that the core can overlap.
    A reset of `RESET_CYCLES` ends any command. The host then loads the tables again.
    """

    commands: In(stream.Signature(32))
    replies: Out(stream.Signature(Reply))
    busy: Out(1)
    activity: Out(Activity)

    def __init__(self, limits: Limits = Limits()) -> None:  # noqa: B008
        self._limits = limits
        super().__init__()

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.core = core = Core(self._limits)
        m.submodules.gate = gate = Gate()
        words, pixels, replies = Queue(m, 32, 16), Queue(m, 32, 16), Queue(m, Reply, 16)
        words.fill_from(self.commands)
        pixels.drain_to(core.pixels)
        m.d.comb += self.activity.eq(core.activity)
        replies.drain_to(self.replies)
        pixel_room, reply_room = pixels.admits(latency=1), replies.admits(latency=1)

        header, first = register(Header), register(1)
        remaining = register(len(header.count) + 1)  # less one, so that the top bit says none
        body = words.valid & ~remaining[-1]
        accepting = Signal()
        moves = body & accepting
        m.d.comb += words.pop.eq(accepting & ~remaining[-1])
        with m.If(moves):
            m.d.sync += [remaining.eq(remaining - 1), first.eq(0)]

        load, to_core = register(Load), Signal()
        m.d.sync += [
            load.word.eq(words.head),
            load.target.eq(header.target),
            load.first.eq(first),
            load.valid.eq(0),
            core.start.eq(0),
            gate.decide.valid.eq(0),
            gate.decide.payload.eq(load.word),
        ]
        m.d.comb += [core.load.eq(load), gate.load.eq(load), gate.records.payload.eq(words.head)]
        pixels.push(load.word, delayed(m, to_core))

        # Only one kind of command runs at a time, so only one of these is ever valid.
        identifying = stream.Signature(Reply).create()
        reply = Signal(Reply)
        sources = (core.replies, gate.replies, identifying)
        for source in sources:
            m.d.comb += source.ready.eq(reply_room)
            with m.If(source.valid):
                m.d.comb += reply.eq(source.payload)
        sent = delayed(m, reply_room & Cat(source.valid for source in sources).any())
        sent_reply = delayed(m, reply)
        replies.push(sent_reply, sent)
        owed, asks = Signal(range(3)), Signal()  # replies
        m.d.sync += owed.eq(owed + delayed(m, asks) - delayed(m, sent & sent_reply.last))
        overlaps = core.takes_next & (header.opcode == Opcode.SEGMENT)
        may_start = delayed(m, (owed == 0) | ((owed == 1) & overlaps))

        counter = register(range(SETTLE_CYCLES))
        with m.FSM() as fsm:
            with m.State("HEADER"):
                m.d.comb += words.pop.eq(1)
                m.d.sync += [header.eq(words.head), first.eq(1), counter.eq(0)]
                with m.If(words.valid):
                    m.next = "LOOK"
            with m.State("LOOK"):
                m.next = "WAIT"
            with m.State("WAIT"):
                with m.If(may_start):
                    m.next = "DECODE"
            with m.State("DECODE"):
                m.d.sync += remaining.eq(header.count - 1)
                with m.Switch(header.opcode):
                    with m.Case(Opcode.IDENTIFY):
                        m.d.comb += asks.eq(1)
                        m.next = "IDENTIFY"
                    with m.Case(Opcode.LOAD):
                        m.next = "LOAD"
                    with m.Case(Opcode.EVENTS):
                        m.next = "EVENTS"
                    with m.Case(Opcode.DECIDE):
                        m.d.comb += asks.eq(1)
                        m.next = "DECIDE"
                    with m.Case(Opcode.SEGMENT):
                        m.d.comb += asks.eq(1)
                        m.d.sync += core.start.eq(1)
                        m.next = "START"
                    with m.Default():
                        m.next = "HEADER"
            with m.State("IDENTIFY"):
                fields = identity(self._limits)
                last = counter == len(fields) - 1
                m.d.comb += [
                    identifying.payload.word.eq(Array(Const(f, 32) for f in fields)[counter]),
                    identifying.payload.last.eq(last),
                    identifying.valid.eq(1),
                ]
                with m.If(reply_room):
                    m.d.sync += counter.eq(counter + 1)
                    with m.If(last):
                        m.next = "HEADER"
            with m.State("LOAD"):
                m.d.comb += accepting.eq(1)
                m.d.sync += load.valid.eq(body)
                with m.If(remaining[-1]):
                    m.next = "SETTLE"
            with m.State("EVENTS"):
                m.d.comb += [accepting.eq(gate.records.ready), gate.records.valid.eq(body)]
                with m.If(remaining[-1]):
                    m.next = "SETTLE"
            with m.State("DECIDE"):
                m.d.comb += accepting.eq(1)
                with m.If(remaining[-1]):
                    m.d.sync += gate.decide.valid.eq(1)
                    m.next = "HEADER"
            with m.State("PIXELS"):
                m.d.comb += [accepting.eq(pixel_room), to_core.eq(body & pixel_room)]
                with m.If(remaining[-1]):
                    m.next = "HEADER"
            for state, then in (("START", "PIXELS"), ("SETTLE", "HEADER")):
                with m.State(state):
                    m.d.sync += counter.eq(counter + 1)
                    with m.If(counter == SETTLE_CYCLES - 1):
                        m.next = then
        m.d.sync += self.busy.eq(~fsm.ongoing("HEADER") | (owed != 0))
        return m
