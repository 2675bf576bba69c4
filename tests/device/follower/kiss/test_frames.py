import tracemalloc

from hypothesis import given
from hypothesis import strategies as st

from lullwatch_device.follower.kiss.frames import KissReader, encode
from tests.device.follower.kiss.modems import framed

AWKWARD = st.lists(st.sampled_from(b"\xc0\xdb\xdc\xdd\0a"), min_size=1, max_size=20).map(bytes)


def pieces(data, size):
    reader = KissReader()
    return [one for at in range(0, len(data), size) for one in reader.feed(data[at : at + size])]


def read(data, size):
    """The KISS frames, and None for each bad one."""
    return [one and one.kiss_frame for one in pieces(data, size) if not one or one.kiss_frame]


@given(st.lists(AWKWARD), st.integers(1, 30))
def test_it_agrees_with_another_implementation_however_the_stream_is_cut(bodies, size):
    assert b"".join(map(encode, bodies)) == framed(*bodies)
    assert read(framed(*bodies), size) == bodies


@given(AWKWARD, st.integers(1, 30))
def test_no_noise_spoils_the_next_packet(noise, size):
    assert read(noise + framed(b"\0good"), size)[-1] == b"\0good"


TEXTS = st.sampled_from(
    [
        b"LoRa TNC\r\ncmd:",
        b"\r\n",
        b"0 errors",
        b"\x11\x18\x1b@K\r",
        b"\xc0\xc0",
        b"\xc0\rKISS ON\r",
    ]
)


@given(st.lists(TEXTS | AWKWARD.map(lambda body: framed(b"\0" + body))), st.integers(1, 30))
def test_text_is_never_held_changed_or_taken_for_a_frame(parts, size):
    assert b"".join(one.raw for one in pieces(b"".join(parts), size)) == b"".join(parts)
    assert len(read(b"".join(parts), size)) == sum(one.startswith(b"\xc0\0") for one in parts)


def test_a_bad_escape_is_malformed_and_one_fend_may_serve_two():
    assert read(b"\xc0\0a\xdbx\xc0\0b\xdb\xc0\0c\xc0\0d\xc0", 3) == [None, None, b"\0c", b"\0d"]


def test_half_a_frame_is_dropped_where_one_writer_followed_another():
    found = KissReader().feed(framed(b"\0a") + b"\xc0\0hal" + framed(b"\0b", b"\0c"), has_seam=True)
    assert [one and one.kiss_frame for one in found] == [b"\0a", None, b"\0b", b"\0c"]


def test_the_limit_is_on_the_unescaped_size():
    longest = b"\xc0" * 4096
    for size in (1, 1000, 100_000):
        stream = framed(longest, longest + b"a", b"a" * 20_000, b"\0z")
        assert read(stream, size) == [longest, None, None, b"\0z"]


def test_an_endless_one_is_counted_once_and_not_kept():
    reader = KissReader()
    reader.feed(b"\xc0")
    tracemalloc.start()
    found = [one for _ in range(5000) for one in reader.feed(b"a" * 1000)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found, reader.feed(framed(b"\0z"))[0].kiss_frame) == ([None], b"\0z")
    assert peak < 100_000
