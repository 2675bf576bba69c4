"""Framing, against the `smp` package's own."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from smp import packet

from lullwatch_device.wire.smp_packets import MAX_MESSAGE_BYTES, PacketReader, packet_lines

MESSAGES = st.binary(min_size=1, max_size=MAX_MESSAGE_BYTES)
ADVICE = b"$PLWA,812,3,867700000,TR,6,10,4,85,3,OK*03\r\n"


@given(MESSAGES)
def test_the_library_reads_our_packets(message):
    decoder = packet.decode()
    next(decoder)
    *lines, last = packet_lines(message)
    for line in lines:
        decoder.send(line)
    with pytest.raises(StopIteration) as end:
        decoder.send(last)
    assert end.value.value == message
    assert max(map(len, [*lines, last])) <= 127


@given(MESSAGES, st.sampled_from([32, 127, 256]))
def test_we_read_the_librarys_packets_between_lines_of_advice(message, line_length):
    assert PacketReader().feed(ADVICE.join(packet.encode(message, line_length))) == [message]


def test_a_changed_or_lost_byte_never_makes_another_message():
    message = bytes(range(100))
    sent = b"".join(packet_lines(message))
    for place in range(len(sent)):
        for stand_in in (b"", bytes([sent[place] ^ 1]), b"\n"):
            assert PacketReader().feed(sent[:place] + stand_in + sent[place + 1 :]) in (
                [],
                [message],
            )


ENDLESS = [b"\x06\x09//8A" + b"A" * 120 + b"\n", (b"\x04\x14" + b"A" * 124 + b"\n") * 40]
NOISE = st.binary(max_size=400) | st.sampled_from(
    [*ENDLESS, b"\x06\x09", b"\x06\x09=\n", b"A" * 999]
)


@given(st.lists(NOISE, max_size=20), st.integers(1, 50))
def test_after_any_bytes_the_next_good_packet_is_read(noise, step):
    reader, sent = PacketReader(), b"".join(packet_lines(b"hello" * 30))
    for data in noise:
        reader.feed(data)
        assert reader.held_bytes < 3100
    found = [one for at in range(0, len(sent), step) for one in reader.feed(sent[at : at + step])]
    assert found == [b"hello" * 30]
