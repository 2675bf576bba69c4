import os
import queue
import select
import threading
from contextlib import closing

import pytest

from lullwatch_device.follower.kiss.application import ApplicationPty
from lullwatch_models.errors import RunError
from tests.device.follower.kiss.modems import Deframer, framed


def test_an_application_that_stalls_gets_whole_kiss_frames_and_the_next_gets_none(tmp_path):
    link, arrived, has_left = tmp_path / "kiss", queue.SimpleQueue(), threading.Event()
    body = bytes(range(1, 190))
    with closing(ApplicationPty(link, arrived.put, has_left.set)) as pty:
        assert not pty.write(framed(body))
        fd = os.open(link, os.O_RDWR | os.O_NOCTTY)
        pty.start()
        taken = sum(pty.write(framed(body)) for _ in range(2000))
        assert 0 < taken < 2000
        deframer, received = Deframer(), []
        while len(received) < taken:
            assert select.select([fd], [], [], 20)[0]
            received += deframer.feed(os.read(fd, 4096))
        assert received == [body] * taken

        assert pty.write(framed(b"\0stale"))
        os.write(fd, b"last words")
        os.close(fd)
        assert has_left.wait(20)
        assert arrived.get_nowait() == b"last words"
        fd = os.open(link, os.O_RDWR | os.O_NOCTTY)
        assert pty.write(framed(b"\0fresh"))
        assert os.read(fd, 4096) == framed(b"\0fresh")
        os.close(fd)


def test_somebodys_file_is_left_alone(tmp_path):
    (tmp_path / "kiss").write_text("mine")
    with pytest.raises(RunError, match="Move it"):
        ApplicationPty(tmp_path / "kiss", print, print)
    assert (tmp_path / "kiss").read_text() == "mine"
