import pytest
from hypothesis import given
from hypothesis import strategies as st

from lullwatch_device.values.advice import KeepOff, Mode, OnAir, Pin, Result
from lullwatch_device.values.booking import (
    BookingAnswer,
    BookingRequest,
    BookingStatus,
    Cancellation,
)
from lullwatch_device.wire.nmea import write_line
from lullwatch_device.wire.sentences import AdviceLine, SentenceReader, encode
from tests.support.command import sentence

EXAMPLES = {
    b"$PLWA,812,3,867700000,TR,6,10,4,85,3,OK*03\r\n": AdviceLine(
        812, 3, 867_700_000, Mode.TR, 6, 10, 4, 85, 3, "OK"
    ),
    b"$PLWA,813,,,WAIT,,,,,,NO_SDR*20\r\n": AdviceLine(
        813, None, None, Mode.WAIT, None, None, None, None, None, "NO_SDR"
    ),
    sentence("PLWB,7,60000,10000,100,20"): BookingRequest(7, 60_000, 10_000, 100, 20),
    sentence("PLWB,7,0,900,9,0,3,,55"): BookingRequest(7, 0, 900, 9, 0, 3, None, 55),
    sentence("PLWX,7"): Cancellation(7),
    sentence("PLWK,7,NO_ROOM,,,,9"): BookingAnswer(7, BookingStatus.NO_ROOM, clock_ms=9),
    sentence("PLWK,7,OK,61234,3,12,9,867700000"): BookingAnswer(
        7, BookingStatus.OK, 61_234, 3, 12, 9, 867_700_000
    ),
    sentence("PLWT,400"): OnAir(400),
    sentence("PLWC,0"): Pin(0),
    sentence("PLWC,"): Pin(None),
    sentence("PLWV,2,5000"): KeepOff(2, 5000),
    sentence("PLWR,3,1"): Result(3, delivered=True),
    sentence("PLWR,0,0"): Result(0, delivered=False),
    sentence("PLWA,1,3,5,TS,6,10,4,85,3,OK,97"): AdviceLine(
        1, 3, 5, Mode.TS, 6, 10, 4, 85, 3, "OK", 97
    ),
    sentence("PLWA,1,,,WAIT,,,,,,STALE,,5"): AdviceLine(
        1, None, None, Mode.WAIT, *[None] * 5, "STALE", None, 5
    ),
}


@pytest.mark.parametrize(("line", "value"), EXAMPLES.items())
def test_lines_and_values_correspond(line, value):
    assert encode(value) == line
    assert SentenceReader().feed(line) == [value]


@pytest.mark.kernel
@given(st.lists(st.none() | st.integers(-(2**63), 2**63 - 1) | st.just("OK"), max_size=30))
def test_a_line_is_written_as_python_would_or_refused_as_too_long(fields):
    body = ",".join(["PLWX", *("" if field is None else str(field) for field in fields)])
    if len(body) > 260:
        with pytest.raises(ValueError, match="too long"):
            write_line(b"PLWX", tuple(fields), 0)
    elif len(body) < 220:
        assert write_line(b"PLWX", tuple(fields), 0) == sentence(body.rstrip(","))


def test_fields_from_later_versions_are_ignored():
    assert SentenceReader().feed(sentence("PLWV,2,5000,NEW,1")) == [KeepOff(2, 5000)]


@pytest.mark.parametrize(
    "body", ["PLWT,", "PLWT,-5", "PLWT,1.5", "PLWV,2", "PLWC,X", "PLWZ,1", "PLWR,1", "PLWR,1,2"]
)
def test_a_malformed_order_is_dropped(body):
    assert SentenceReader().feed(sentence(body)) == []


def test_no_single_changed_bit_makes_another_order():
    line = sentence("PLWV,2,5000")
    for place in range(len(line)):
        for bit in range(8):
            damaged = line[:place] + bytes([line[place] ^ 1 << bit]) + line[place + 1 :]
            assert SentenceReader().feed(damaged) in ([], [KeepOff(2, 5000)])


NOISE = st.binary(max_size=300) | st.sampled_from([b"$PLWT,", b"$PLWA,1,", b"9" * 200, b"*", b"$"])


@given(st.lists(NOISE, max_size=20), st.integers(1, 20))
def test_after_any_bytes_the_next_good_line_is_read(noise, step):
    reader, line = SentenceReader(), sentence("PLWT,77")
    for data in noise:
        reader.feed(data)
        assert len(reader.unfinished) <= 82
    found = [one for at in range(0, len(line), step) for one in reader.feed(line[at : at + step])]
    assert found == [OnAir(77)]
