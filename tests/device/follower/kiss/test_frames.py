import tracemalloc

from hypothesis import given
from hypothesis import strategies as st

from lullwatch_device.follower.kiss.frames import KissReader, encode
from tests.device.follower.kiss.modems import framed

AWKWARD = st.lists(st.sampled_from(b"\xc0\xdb\xdc\xdd\0a"), min_size=1, max_size=20).map(bytes)


def read(data, piece):
    reader = KissReader()
    return [one for at in range(0, len(data), piece) for one in reader.feed(data[at : at + piece])]


@given(st.lists(AWKWARD), st.integers(1, 30))
def test_it_agrees_with_another_implementation_however_the_stream_is_cut(bodies, piece):
    assert b"".join(map(encode, bodies)) == framed(*bodies)
    assert read(framed(*bodies), piece) == bodies


@given(AWKWARD, st.integers(1, 30))
def test_no_noise_spoils_the_next_kiss_frame(noise, piece):
    assert read(noise + framed(b"\0good"), piece)[-1] == b"\0good"


def test_a_bad_escape_is_malformed_and_one_fend_may_serve_two():
    assert read(b"\xc0\0a\xdbx\xc0\0b\xdb\xc0\0c\xc0\0d\xc0", 3) == [None, None, b"\0c", b"\0d"]


def test_the_limit_is_on_the_unescaped_size():
    longest = b"\xc0" * 4096
    for piece in (1, 1000, 100_000):
        stream = framed(longest, longest + b"a", b"a" * 20_000, b"\0z")
        assert read(stream, piece) == [longest, None, None, b"\0z"]


def test_an_endless_one_is_counted_once_and_not_kept():
    reader = KissReader()
    tracemalloc.start()
    found = [one for _ in range(5000) for one in reader.feed(b"a" * 1000)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found, reader.feed(framed(b"\0z"))) == ([None], [b"\0z"])
    assert peak < 100_000
