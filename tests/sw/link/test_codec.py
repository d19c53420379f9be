"""The host's packet decoders, on any bytes at all."""

from hypothesis import given
from hypothesis import strategies as st

from segsnn.sw.link.codec import ANSWER, decode_answer, seal
from segsnn.sw.link.transports import slip_decode, slip_encode

bodies = st.integers(0, 40).flatmap(
    lambda words: st.binary(min_size=ANSWER.size + 4 * words, max_size=ANSWER.size + 4 * words)
)


@given(bodies, st.data())
def test_an_answer_decodes_whole_and_any_damage_is_noticed(body, data):
    packet = seal(body)
    *fields, payload = decode_answer(packet)
    assert ANSWER.pack(*fields) + payload == body
    place = data.draw(st.integers(0, len(packet) - 1))
    flipped = bytes([packet[place] ^ data.draw(st.integers(1, 255))])
    assert decode_answer(packet[:place] + flipped + packet[place + 1 :]) is None
    assert decode_answer(packet[:place] + packet[place + 1 :]) is None


@given(st.binary(max_size=80))
def test_a_good_crc_on_a_body_of_the_wrong_length_is_no_answer(body):
    whole = len(body) >= ANSWER.size and len(body) % 4 == 0
    assert (decode_answer(seal(body)) is not None) == whole


@given(st.lists(st.sampled_from(b"\xc0\xdb\xdc\xdd\x00")).map(bytes))
def test_slip_carries_any_bytes(packet):
    _, frame, _ = slip_encode(packet).split(b"\xc0")
    assert slip_decode(frame) == packet
