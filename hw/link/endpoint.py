"""The device's end of the link: sessions, and a buffer for each direction."""

from amaranth import Cat, Module, Mux, ResetInserter, Signal, Value
from amaranth.lib import memory, stream, wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw.link.packer import Packer
from segsnn.hw.link.packets import (
    ANSWER_PAYLOAD,
    ANSWER_WORDS,
    COMMAND_WORDS,
    CRC32,
    LINK_VERSION,
    MAX_PACKET,
    REPLY_WORDS,
    REQUEST_WORDS,
    Answer,
    Ask,
    Beat,
    Request,
    Status,
)
from segsnn.hw.protocol import Reply


def packet_port(address_bits: int) -> wiring.Signature:
    """Packets as a bridge to a wire offers them. An address means something only to the bridge."""
    return wiring.Signature(
        {
            "incoming": Out(stream.Signature(Beat, always_ready=True)),
            "sender": Out(address_bits),  # valid with a packet's first word
            "outgoing": In(stream.Signature(Beat)),  # has no gaps within a packet
            "recipient": In(address_bits),  # this and `length` hold throughout a packet
            "length": In(range(MAX_PACKET + 1)),  # in words
        }
    )


class _Ring:
    """A block RAM addressed by position. A word read while it is written is never used."""

    def __init__(self, m: Module, name: str, depth: int) -> None:
        attrs = {"no_rw_check": 1, "ram_style": "block"}
        m.submodules[name] = ram = memory.Memory(shape=32, depth=depth, init=[], attrs=attrs)
        self._m, self._writer, self._reader = m, ram.write_port(), ram.read_port(domain="comb")
        self.word = Signal(32, reset_less=True, name=f"{name}_word")

    def write(self, position: Value, word: Value) -> None:
        port = self._writer
        self._m.d.comb += [port.en.eq(1), port.addr.eq(position), port.data.eq(word)]

    def read(self, position: Value, enable: Value) -> None:
        """`word` follows a cycle later."""
        self._m.d.comb += self._reader.addr.eq(position)
        with self._m.If(enable):
            self._m.d.sync += self.word.eq(self._reader.data)


class Endpoint(wiring.Component):
    """Turns requests into command words, and reply words into answers.

    It acts only on whole packets with a good CRC, never stalls `incoming`, sends only when
    asked, and has no timers. A new session raises `reset` until `resetting` rises, and the
    endpoint is deaf until that falls again.
    """

    def __init__(self, *, clock_hz: int, address_bits: int) -> None:
        self._clock_hz = clock_hz
        super().__init__(
            {
                "packets": In(packet_port(address_bits)),
                "commands": Out(stream.Signature(32)),
                "replies": In(stream.Signature(Reply)),
                "reset": Out(1, init=1),
                "resetting": In(1),
                "open": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.commands = commands = ResetInserter(self.reset)(_CommandBuffer())
        m.submodules.answers = answers = ResetInserter(self.reset)(_Answerer(self._clock_hz))
        m.submodules.packer = packer = ResetInserter(self.reset)(Packer())
        m.submodules.crc = crc = CRC32.create()
        wiring.connect(m, commands.words, wiring.flipped(self.commands))
        wiring.connect(m, wiring.flipped(self.replies), packer.replies)
        wiring.connect(m, packer.words, answers.words)
        wiring.connect(m, answers.outgoing, wiring.flipped(self.packets.outgoing))

        request, sender = Signal(Request), Signal.like(self.packets.sender)
        index = Signal(range(REQUEST_WORDS + 1))
        ended = Signal()
        beat, valid = self.packets.incoming.payload, self.packets.incoming.valid
        first, in_payload = valid & (index == 0), index == REQUEST_WORDS
        m.d.comb += [crc.start.eq(first), crc.valid.eq(valid), crc.data.eq(beat.word)]
        m.d.sync += ended.eq(valid & beat.last & in_payload)
        with m.If(first):
            m.d.sync += sender.eq(self.packets.sender)
        with m.If(valid & ~in_payload):
            m.d.sync += request.eq(Cat(request.as_value()[32:], beat.word))
        with m.If(valid):
            m.d.sync += index.eq(Mux(beat.last, 0, index + ~in_payload))

        def asks(flag: Ask) -> Value:
            return (request.flags & flag) == flag

        session, activity = Signal(32), Signal(32)
        pending, waiting, recipient = Signal(), Signal(Answer), Signal.like(sender)
        settled = ~self.reset & ~self.resetting
        intact = ended & crc.match_detected & settled
        understood = request.version == LINK_VERSION
        owner = understood & self.open & (request.session == session)
        # Quoting `activity` shows that the last owner has been silent since the asker looked,
        # and that this is no late copy of an old request.
        opens = understood & asks(Ask.OPEN) & ~owner & (request.position == activity)
        opens &= ~pending & answers.idle
        carries = owner & ~asks(Ask.OPEN)
        ahead = (request.position - commands.received)[:32].as_signed()

        m.d.comb += [
            commands.start.eq(valid & ~in_payload),
            commands.write.eq(valid & in_payload & ~beat.last),
            commands.word.eq(beat.word),
            commands.commit.eq(intact & carries & (request.position == commands.received)),
            answers.acknowledge.eq(intact & carries),
            answers.acknowledged.eq(request.acknowledged),
        ]
        with m.If(self.resetting):
            m.d.sync += self.reset.eq(0)
        with m.If(intact & (owner | opens)):
            m.d.sync += [activity.eq(activity + 1), self.open.eq(~asks(Ask.CLOSE))]
        with m.If(intact & opens):
            m.d.sync += [session.eq(request.session), self.reset.eq(1)]

        # The newest request replaces one that still waits for its answer.
        m.d.comb += [
            answers.start.eq(pending & settled & answers.idle),
            answers.header.eq(waiting),
            answers.header.received.eq(commands.received),
            answers.header.consumed.eq(commands.consumed),
            answers.header.digest.eq(commands.digest),
            answers.header.activity.eq(activity),
            self.packets.length.eq(answers.length),
        ]
        with m.If(answers.start):
            m.d.sync += [pending.eq(answers.more), self.packets.recipient.eq(recipient)]
        with m.If(intact & asks(Ask.ANSWER)):
            m.d.sync += [
                pending.eq(1),
                recipient.eq(sender),
                waiting.session.eq(request.session),
                waiting.epoch.eq(request.epoch),
                waiting.tag.eq(request.tag),
                waiting.flags.eq(Cat(self.open | opens, owner | opens, carries & (ahead > 0))),
            ]
        return m


class _CommandBuffer(wiring.Component):
    """Takes a payload into free space on trust, and passes it on once it is committed."""

    start: In(1)
    write: In(1)
    word: In(32)
    commit: In(1)  # ignored if the payload did not fit
    words: Out(stream.Signature(32))
    received: Out(32)
    consumed: Out(32)
    digest: Out(32)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        ring = _Ring(m, "ring", COMMAND_WORDS)
        m.submodules.crc = crc = CRC32.create()
        bits = COMMAND_WORDS.bit_length()
        count, fetched, overflowed = Signal(bits), Signal(bits), Signal()

        position = self.received[:bits] + count
        with m.If(self.start):
            m.d.sync += [count.eq(0), overflowed.eq(0)]
        with m.Elif(self.write & (position - self.consumed[:bits])[bits - 1]):
            m.d.sync += overflowed.eq(1)
        with m.Elif(self.write):
            ring.write(position, self.word)
            m.d.sync += count.eq(count + 1)
        with m.If(self.commit & ~overflowed):
            m.d.sync += self.received.eq(self.received + count)

        advance = ~self.words.valid | self.words.ready
        available = fetched != self.received[:bits]
        ring.read(fetched, advance)
        with m.If(advance):
            m.d.sync += [self.words.valid.eq(available), fetched.eq(fetched + available)]
        m.d.comb += [
            self.words.payload.eq(ring.word),
            crc.data.eq(ring.word),
            crc.valid.eq(self.words.valid & self.words.ready),
            self.digest.eq(crc.crc),
        ]
        m.d.sync += self.consumed.eq(self.consumed + crc.valid)
        return m


class _Answerer(wiring.Component):
    """Holds the words of packed replies until they are acknowledged, and sends answers."""

    words: In(stream.Signature(32))
    acknowledge: In(1)
    acknowledged: In(32)
    start: In(1)
    header: In(Answer)  # the first two words are taken at `start`, the others as they are sent
    more: Out(1)  # an answer that starts now leaves words behind
    idle: Out(1)
    outgoing: Out(stream.Signature(Beat))
    length: Out(range(MAX_PACKET + 1))

    def __init__(self, clock_hz: int) -> None:
        self._clock_hz = clock_hz
        super().__init__()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        ring = _Ring(m, "ring", REPLY_WORDS)
        m.submodules.crc = crc = CRC32.create()

        # Counted back from `written`, which keeps the arithmetic narrow.
        written = Signal(32)
        held, unsent = Signal(range(REPLY_WORDS + 1)), Signal(range(REPLY_WORDS + 1))
        taken = self.words.valid & self.words.ready
        m.d.comb += self.words.ready.eq(held != REPLY_WORDS)
        with m.If(taken):
            ring.write(written, self.words.payload)
            m.d.sync += written.eq(written + 1)
        missing = (written - self.acknowledged)[:32]
        m.d.sync += held.eq(Mux(self.acknowledge & (missing < held), missing, held) + taken)

        epoch = Signal(8)
        yours = (self.header.flags & Status.YOURS) == Status.YOURS
        due = Mux((self.header.epoch != epoch) | (held < unsent), held, unsent)
        count = Mux(yours, Mux(due > ANSWER_PAYLOAD, ANSWER_PAYLOAD, due), 0)
        m.d.comb += self.more.eq(yours & (due > ANSWER_PAYLOAD))
        m.d.sync += unsent.eq(unsent + taken)

        taken_header, header = Signal(Answer), Signal(Answer)
        digest = Signal(32, reset_less=True)  # a word old, so that it goes with `consumed`
        m.d.comb += [
            header.eq(Cat(taken_header.as_value()[:96], self.header.as_value()[96:])),
            header.digest.eq(digest),
            header.version.eq(LINK_VERSION),
            header.clock_hz.eq(self._clock_hz),
        ]
        index, position = Signal.like(self.length), Signal(range(REPLY_WORDS))
        sending = Signal()
        m.d.comb += self.idle.eq(~sending & ~self.outgoing.valid)
        with m.If(self.start):
            m.d.sync += [
                taken_header.eq(self.header),
                taken_header.position.eq(written - due),
                position.eq(written - due),
                self.length.eq(ANSWER_WORDS + 1 + count),
                index.eq(0),
                sending.eq(1),
            ]
            with m.If(yours):
                m.d.sync += [epoch.eq(self.header.epoch), unsent.eq(due - count + taken)]

        advance = ~self.outgoing.valid | self.outgoing.ready
        final = index == self.length - 1
        fetch = sending & advance & (index >= ANSWER_WORDS - 1)
        ring.read(position, fetch)
        header_word = header.as_value().word_select(index[:3], 32)
        m.d.comb += [
            crc.start.eq(index == 0),
            crc.valid.eq(sending & advance),
            crc.data.eq(Mux(index < ANSWER_WORDS, header_word, ring.word)),
        ]
        with m.If(advance):
            m.d.sync += self.outgoing.valid.eq(sending)
        with m.If(sending & advance):
            m.d.sync += [
                self.outgoing.payload.word.eq(Mux(final, crc.crc, crc.data)),
                self.outgoing.payload.last.eq(final),
                digest.eq(self.header.digest),
                index.eq(index + 1),
                position.eq(position + fetch),
                sending.eq(~final),
            ]
        return m
