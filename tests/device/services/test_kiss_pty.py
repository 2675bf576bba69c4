"""The bridge's pty, as applications come and go."""

import fcntl
import os
import select
import termios

import pytest

from lullwatch_device.follower.kiss.counts import FrameCounts
from lullwatch_device.follower.kiss.frames import KissReader
from lullwatch_device.services.kiss_pty import ApplicationPty
from lullwatch_models.errors import RunError
from tests.device.follower.kiss.modems import Deframer, framed

TIOCGEXCL = 0x80045440


class Bench:
    """It takes the loop's place, so that a test says when the pty gets a turn."""

    def __init__(self, link):
        self.link, self.frames, self._counts = link, [], FrameCounts()
        self._reader, self._readers = KissReader(), {}
        self.add_reader, self.remove_reader = self._readers.__setitem__, self._readers.pop
        self.pty = ApplicationPty(self, link, self, self._counts)
        self.pty.start()

    @property
    def counts(self):
        return self._counts.by_outcome["received"], self._counts.by_outcome["unread"]

    def open(self):
        return os.fdopen(os.open(self.link, os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK), "r+b", 0)

    def turn(self):
        while ready := select.select(self._readers, [], [], 0)[0]:
            self._readers[ready[0]]()

    def took(self, data, has_seam):
        self.frames += [one and one.kiss_frame for one in self._reader.feed(data, has_seam)]

    def writer_left(self):
        self.frames += self._reader.restart()


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path / "kiss")
    yield bench
    if bench.link.exists():
        bench.pty.close()


def read(application):
    assert select.select([application], [], [], 20)[0]
    return application.read(4096)


def test_an_application_that_stalls_gets_whole_frames_and_the_rest_are_counted(bench):
    body = bytes(range(1, 190))
    bench.pty.write(framed(body), True)
    with bench.open() as application:
        for _ in range(999):
            bench.pty.write(framed(body), True)
        taken = 1000 - bench.counts[1]
        assert (bench.counts[0], 0 < taken < 999) == (0, True)
        deframer, received = Deframer(), []
        while len(received) < taken:
            received += deframer.feed(read(application))
            bench.turn()
    assert (received, bench.counts) == ([body] * taken, (taken, 1000 - taken))


def test_what_an_application_leaves_unread_is_counted_and_not_given_to_the_next(bench):
    with bench.open() as application:
        bench.pty.write(framed(b"\0read"), True)
        assert read(application)
        bench.pty.write(b"a banner", False)
        bench.pty.write(framed(b"\0stale"), True)
    bench.turn()
    with bench.open() as application:
        bench.pty.write(framed(b"\0fresh"), True)
        assert read(application) == framed(b"\0fresh")
    bench.turn()
    assert bench.counts == (2, 1)


def test_a_reader_stays_served_while_others_come_and_go(bench):
    with bench.open() as reader:
        for other in [bench.open(), bench.open()]:
            other.close()
        bench.pty.write(b"still here", False)
        assert read(reader) == b"still here"


@pytest.mark.parametrize("turns", range(8))
@pytest.mark.parametrize("overlaps", [False, True])
def test_half_a_frame_is_dropped_however_soon_the_next_application_writes(bench, overlaps, turns):
    """The bits of `turns` say after which steps the pty is served."""
    successor = bench.open() if overlaps else None
    with bench.open() as dying:
        dying.write(framed(b"\0first") + b"\xc0\0hal")
        if turns & 1:
            bench.turn()
    if turns & 2:
        bench.turn()
    with successor or bench.open() as application:
        if turns & 4:
            bench.turn()
        application.write(framed(b"\0whole"))
        bench.turn()
    assert bench.frames == [b"\0first", None, b"\0whole"]


def test_frames_that_share_their_fends_survive_a_writer_that_leaves_at_once(bench):
    with bench.open():
        with bench.open() as writer:
            writer.write(b"\xc0\0a\xc0\0b\xc0")
        bench.turn()
    assert bench.frames == [b"\0a", b"\0b"]


def test_exclusive_use_ends_with_the_application(bench):
    with bench.open() as application:
        fcntl.ioctl(application, termios.TIOCEXCL)
        bench.turn()
        assert any(fcntl.ioctl(application, TIOCGEXCL, bytes(4)))
    bench.turn()
    with bench.open() as application:  # Root may open it regardless, so we ask.
        assert not any(fcntl.ioctl(application, TIOCGEXCL, bytes(4)))


def test_closing_takes_the_last_words(bench):
    with bench.open() as application:
        application.write(framed(b"\0last"))
        bench.pty.close()
    assert bench.frames == [b"\0last"]


def test_somebodys_file_is_left_alone(tmp_path):
    (tmp_path / "kiss").write_text("mine")
    with pytest.raises(RunError, match="Move it"):
        Bench(tmp_path / "kiss")
    assert (tmp_path / "kiss").read_text() == "mine"
