"""The boards' top levels around the stand-in core, through real sockets and terminals."""

import errno
import random
import socket
import time
from contextlib import closing

import numpy as np
import pytest
import serial
from serial.urlhandler.protocol_loop import Serial as Loop

from segsnn.boards.catalog import BOARDS
from segsnn.golden.errors import InputError
from segsnn.hw.link.packets import (
    ANSWER_PAYLOAD,
    COMMAND_WORDS,
    END,
    LINK_VERSION,
    MAX_PACKET,
    REPLY_WORDS,
    REQUEST_PAYLOAD,
    Ask,
    Status,
)
from segsnn.sim.emulator import serving
from segsnn.sim.wires import Rgmii, udp_payload
from segsnn.sw.bench.cable import HOST, Cable
from segsnn.sw.link import LinkError, Session, connect, session
from segsnn.sw.link.codec import Outbox, decode_answer, encode_request, seal, split_burst
from segsnn.sw.link.transports import open_transport
from tests.stand_in import COPIES_SHIFT, LAST, VALUE_MASK, Conversation, emulated
from tests.sw.link.faults import FaultyTransport, malformed_samples

NAMES = [name for name in BOARDS if not name.endswith("-r7")]  # which differs only in its pins
every_board = pytest.mark.parametrize("board", NAMES, indirect=True)


@pytest.fixture
def board(request, monkeypatch):
    monkeypatch.setattr(session, "ABANDONED_SECONDS", 0.6)
    return emulated(getattr(request, "param", "ecpix5-85f"))


@pytest.fixture
def url(board):
    with serving(board) as url:
        yield url


def converse(url):
    with closing(connect(url)) as pipe:
        Conversation(0).check(pipe, 500, replies=2)


def ask(
    board, flags=Ask.ANSWER, *, who=7, version=LINK_VERSION, position=0, acknowledged=0, words=b""
):
    """Put one request straight onto the Ethernet pins."""
    packet = encode_request(who, version, flags.value, 0, 0, position, acknowledged, payload=words)
    frames = board.play(board.wire.encode(board.datagram(HOST, packet)), idle=24)
    return [decode_answer(udp_payload(frame)[2]) for frame in frames]


@pytest.fixture
def opened(board):
    """The board, with session 7 open. It is closed afterwards."""
    ask(board, Ask.OPEN, position=ask(board)[0].activity)
    yield board
    ask(board, Ask.CLOSE)


@every_board
def test_words_arrive_in_order_and_each_session_starts_afresh(board, url, request):
    for seed in range(2):
        with closing(connect(url)) as pipe:
            assert pipe.clock_hz == BOARDS[request.node.callspec.params["board"]].clock_hz
            conversation = Conversation(seed)
            conversation.check(pipe, 1, replies=5)
            assert pipe.exchange(b"", 0) == pipe.exchange(bytes(8), 0) == []
            conversation.check(pipe, REPLY_WORDS // 20, copies=127)
            conversation.check(pipe, COMMAND_WORDS + 500)


@every_board
def test_faults_change_nothing(board, url):
    transport = FaultyTransport(url, 0.08, seed=1)
    conversation = Conversation(1)
    with closing(Session(transport)) as pipe:
        for words in [3, 400, 1, 1500] * (8 if url.startswith("udp") else 1):
            conversation.check(pipe, words, replies=2, copies=3)
    assert set(transport.faults) > set(transport.FAULTS)


@pytest.mark.parametrize("failing", ["setsockopt", "send"])
def test_the_link_works_without_segmentation_offload(url, failing, monkeypatch):
    class PlainSocket(socket.socket):
        def setsockopt(self, *option):
            if failing == "setsockopt":
                raise OSError(errno.ENOPROTOOPT, "another system")
            super().setsockopt(*option)

        def send(self, packet):
            if len(packet) > 1472:
                raise OSError(errno.EIO, "a network card with no checksum offload")
            return super().send(packet)

    monkeypatch.setattr(socket, "socket", PlainSocket)
    with closing(connect(url)) as pipe:
        Conversation(0).check(pipe, COMMAND_WORDS + 500)


@pytest.mark.parametrize("first", [0, 2**32 - 1000])
def test_requests_made_ahead_equal_those_made_singly(first):
    words = memoryview(random.Random(0).randbytes(4 * (700 * REQUEST_PAYLOAD + 7)))
    outbox, end = Outbox(9), len(words) // 4
    for packet in (0, 9, 18, 9, 18, 590, 599, 683, 692):  # in order, back after a gap, and ahead
        start, stop = packet * REQUEST_PAYLOAD, min((packet + 9) * REQUEST_PAYLOAD, end)
        questions = [(255, first + start + 4 * REQUEST_PAYLOAD), (0, first + stop)]
        burst = outbox.burst(words[4 * start :], first + start, questions, 5, 77)
        marks = {3: (1, 5, 255), 8: (1, 5, 0)}  # flags, epoch and tag
        assert split_burst(burst) == [
            encode_request(
                *(9, LINK_VERSION, *marks.get(index, (0, 0, 0)), (first + at) % 2**32, 77),
                payload=words[4 * at : 4 * (at + REQUEST_PAYLOAD)],
            )
            for index, at in enumerate(range(start, stop, REQUEST_PAYLOAD))
        ]


@every_board
def test_batches_overlap_under_faults_and_are_collected_in_any_order(board, url):
    conversation = Conversation(2)
    with closing(Session(FaultyTransport(url, 0.05, seed=2))) as pipe:
        sizes = [(700, 1), (1, 3), (300, 2), (2, 1)] * (4 if url.startswith("udp") else 1)
        batches = [conversation.draw(words, replies, copies=2) for words, replies in sizes]
        pending = [pipe.submit(commands, len(expected)) for commands, expected in batches]
        conversation.check(pipe, 10)
    for collect, (_, expected) in reversed([*zip(pending, batches, strict=True)]):
        assert collect() == expected


def test_reply_words_of_every_width_arrive(url):
    wanted = np.array([0, 1, 0x7FFF, 0x8000, 0xFFFF, 0xFF, 0x7FFF, 0x10000], np.int64)
    with closing(connect(url)) as pipe:
        total = 0
        for length in range(1, len(wanted) + 1):  # each word ends a reply, on either half
            words, sent = [], []
            for value in wanted[:length]:
                # Silent words move the stand-in's sum to just below the next reply's.
                flags = 1 << COPIES_SHIFT | LAST * (len(sent) == length - 1)
                steps, rest = divmod(int(value - flags - total) % 2**32, VALUE_MASK)
                words += [VALUE_MASK] * steps + [rest, flags]
                sent.append(total := value)
            (reply,) = pipe.exchange(np.array(words, "<u4").tobytes(), 1)
            assert np.frombuffer(reply, "<u4").tolist() == sent


def test_full_packets_just_fit_ethernet_both_ways(board):
    cable = Cable(board, udp_payload, reaction=100e-6)
    with closing(Session(transport := FaultyTransport(cable, 0, seed=0), cable.clock)) as pipe:
        Conversation(0).check(pipe, 2 * ANSWER_PAYLOAD, copies=8)
    assert [max(map(len, transport.history[way])) for way in ("out", "in")] == [1472, 1472]


def test_the_wire_refuses_a_frame_that_is_too_long(opened):
    ask(opened, words=bytes(4 * REQUEST_PAYLOAD + 4))
    assert ask(opened)[0].received == 0
    frame = opened.datagram(HOST, bytes(4 * MAX_PACKET + 1))
    on_the_pins = opened.wire.encode_raw(b"\x55" * 7 + b"\xd5" + seal(frame))
    with pytest.raises(RuntimeError, match="1515 bytes, too many for Ethernet"):
        Rgmii().decode(on_the_pins)


def test_a_serial_port_needs_no_file_descriptor(monkeypatch):
    """As on Windows, where `select` takes only sockets."""
    monkeypatch.setattr(
        serial, "Serial", lambda _, *rest, **options: Loop("loop://", *rest, **options)
    )
    with closing(open_transport("serial://COM3")) as transport:
        assert transport.receive(0.01) == []
        transport.send(b"\xc0 back")
        assert b"\xc0 back" in transport.receive(0.01)


@every_board
def test_malformed_packets_wedge_nothing(board):
    rng = random.Random(2)
    for _ in range(1500 if isinstance(board.wire, Rgmii) else 150):
        board.play(malformed_samples(rng, board))
    board.play(idle=24)
    with serving(board) as url:
        converse(url)


@every_board
def test_a_killed_host_is_followed_cleanly(board, url):
    transport = FaultyTransport(url, 0, seed=0)
    pipe = Session(transport)
    flood = np.full(100, 127 << COPIES_SHIFT, "<u4").tobytes()
    request = encode_request(pipe._id, LINK_VERSION, Ask.ANSWER.value, 1, 0, 0, 0, payload=flood)
    transport.send(request)  # the core now stalls mid-reply
    with pipe._lock:
        pipe._closed = True
        transport.close()
    converse(url)


def test_a_second_host_is_refused_and_does_no_harm(url):
    with closing(connect(url)) as pipe:
        conversation = Conversation(0)
        conversation.check(pipe, 100)
        with pytest.raises(LinkError, match="in use by another host"):
            connect(url)
        conversation.check(pipe, 100)


def test_a_serial_port_has_one_user():
    with serving(emulated("ulx3s-85f")) as url, closing(connect(url)):
        with pytest.raises(InputError, match="lock"):
            connect(url)


def test_a_host_that_was_taken_over_is_told(url):
    with closing(connect(url)) as first:
        with first._lock:  # as if it were suspended
            second = connect(url)
        with closing(second):
            with pytest.raises(LinkError, match="taken over"):
                first.exchange(bytes([1] * 4), 0)
            Conversation(0).check(second, 100)


def test_an_earlier_session_replayed_does_no_harm(url):
    old = FaultyTransport(url, 0, seed=0)
    with closing(Session(old)) as pipe:
        Conversation(0).check(pipe, 100)
    with closing(connect(url)) as pipe, closing(FaultyTransport(url, 0, seed=0)) as echo:
        for packet in old.history["out"]:
            echo.send(packet)
        Conversation(1).check(pipe, 100)


@every_board
def test_a_reset_is_noticed(board, url, monkeypatch):
    def reset_once(*arguments, **options):
        monkeypatch.undo()
        board.reset()
        return []

    with closing(connect(url)) as pipe:
        monkeypatch.setattr(board, "play", reset_once)
        with pytest.raises(LinkError, match="has been reset"):
            Conversation(0).check(pipe, 1000)
        with pytest.raises(LinkError, match="no longer connected"):
            pipe.exchange(bytes(4), 0)
    converse(url)


def test_silence_says_what_to_check(monkeypatch):
    monkeypatch.setattr(session, "SILENCE_SECONDS", 0.3)
    with socket.socket(type=socket.SOCK_DGRAM) as deaf:
        deaf.bind(("127.0.0.1", 0))
        began = time.monotonic()
        with pytest.raises(LinkError, match=r"does not answer.*link LED"):
            connect("udp://{}:{}".format(*deaf.getsockname()))
    assert time.monotonic() - began < 3


def test_a_slow_device_is_not_silent(board, url, monkeypatch):
    def play_slowly(samples=None, *, idle=0, play=board.play):
        time.sleep(0.03 if samples is None or len(samples) < 1000 else 0.4)
        return play(samples, idle=idle)

    monkeypatch.setattr(board, "play", play_slowly)
    monkeypatch.setattr(session, "SILENCE_SECONDS", 1.5)
    with closing(connect(url)) as pipe:
        Conversation(0).check(pipe, 5 * REQUEST_PAYLOAD, copies=0)
    monkeypatch.undo()


def test_a_missing_reply_is_an_error_and_no_hang(url, monkeypatch):
    with closing(connect(url)) as pipe:
        monkeypatch.setattr(session, "STALL_SECONDS", 0.3)
        with pytest.raises(LinkError, match="is stuck"):
            pipe.exchange(bytes(4), 1)


def test_words_changed_behind_the_packet_s_crc_are_caught(url, monkeypatch):
    def swap_words(outbox, words, *rest, burst=Outbox.burst):
        return burst(outbox, bytes(words[4:]) + bytes(words[:4]), *rest)

    with closing(connect(url)) as pipe:
        monkeypatch.setattr(Outbox, "burst", swap_words)
        with pytest.raises(LinkError, match="other words than were sent"):
            pipe.exchange(np.arange(2, dtype="<u4").tobytes(), 0)


def test_another_version_is_refused(url, monkeypatch):
    monkeypatch.setattr(session, "LINK_VERSION", LINK_VERSION + 1)
    with pytest.raises(LinkError, match=f"link version {LINK_VERSION}, not {LINK_VERSION + 1}"):
        connect(url)


def test_strangers_change_nothing_and_get_no_reply_words(opened):
    word = np.array([LAST | 1 << COPIES_SHIFT], "<u4").tobytes()
    ask(opened, words=word)
    for stranger in ({"who": 8}, {"version": 9}):
        (answer,) = ask(
            opened, Ask.ANSWER | Ask.CLOSE, position=1, acknowledged=1, words=word, **stranger
        )
        assert (answer.flags, answer.received, answer.payload) == (Status.OPEN.value, 1, b"")
    assert (
        ask(opened, position=1)[0].payload
        == np.array([0x8000, 0x8000, 0x8204, END], "<u2").tobytes()
    )


def test_words_beyond_the_credit_are_dropped(opened):
    flood = np.full(256, 127 << COPIES_SHIFT, "<u4").tobytes()
    for position in range(0, COMMAND_WORDS + 512, 256):
        ask(opened, Ask(0), position=position, words=flood)
    answer = ask(opened, position=COMMAND_WORDS + 512, acknowledged=5000)[0]
    assert (answer.received, answer.position) == (COMMAND_WORDS, 0)
    assert answer.flags & Status.GAP.value


def test_answers_go_only_to_a_single_sender(board):
    request = encode_request(7, LINK_VERSION, Ask.ANSWER.value, 0, 0, 0, 0)
    for ip, answered in (("127.0.0.9", True), ("127.0.0.255", False), ("224.0.0.1", False)):
        frames = board.play(board.wire.encode(board.datagram((ip, 9), request)), idle=4)
        assert [udp_payload(frame)[1] for frame in frames] == [(ip, 9)] * answered


def test_leds_show_link_session_and_activity(opened):
    ask(opened, words=(1 << COPIES_SHIFT).to_bytes(4, "little"))
    assert ~opened.led_pins & 0b1110 == 0b1110  # lit when low
    opened.reset()
    assert ~opened.led_pins & 0b1110 == 0b0010
    assert opened.reset_seconds == pytest.approx(0.02, rel=0.01)  # the PHY needs 0.01


@pytest.mark.parametrize(
    "url",
    [
        "tcp://127.0.0.1:1",
        "udp://",
        "udp://127.0.0.1:0",
        "udp://127.0.0.1:x",
        "serial://",
        "serial:///absent",
    ],
)
def test_bad_urls_are_named(url):
    with pytest.raises(InputError, match=url):
        connect(url)
