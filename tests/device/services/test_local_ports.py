import os
import select
import socket
import stat
import time
from contextlib import ExitStack, closing
from queue import SimpleQueue

import pytest

from lullwatch_device.services.advice_port import AdvicePort
from lullwatch_device.services.local_ports import BAUD, MAX_CLIENTS, LocalPorts
from lullwatch_device.system import local_socket
from lullwatch_device.values.advice import Advice, Outgoing
from lullwatch_device.values.status import Status
from lullwatch_device.wire.advice_lines import AdviceLines
from lullwatch_models.horizon import Horizon
from tests.support.bands import band


def offered(loop, folder, on_bytes=lambda port, data: port.answer([data.upper()])):
    lines = AdviceLines(band(1), Horizon(10, 20), BAUD)
    return closing(LocalPorts(loop, folder, lambda name: AdvicePort(loop, name, lines, on_bytes)))


def read(fd):
    assert select.select([fd], [], [], 20)[0]
    return os.read(fd, 4096)


def ask(fd, text):
    os.write(fd, text)
    return read(fd)


def advise(ports, seq):
    ports.send([Outgoing(seq, Advice(0, Status.WARMUP))])


@pytest.mark.parametrize("name", ["port", "socket"])
@pytest.mark.parametrize("kind", ["file", "folder", "link", "dangling link"])
def test_a_users_file_with_one_of_our_names_stays(loop, tmp_path, caplog, name, kind):
    path, notes = tmp_path / name, tmp_path / "notes"
    if kind == "folder":
        path.mkdir()
    elif kind == "file":
        path.write_text("mine")
    else:
        path.symlink_to(notes)
    if kind == "link":
        notes.write_text("mine")
    before = path.lstat()
    with offered(loop, tmp_path):
        assert {"port", "socket"} <= {one.name for one in tmp_path.iterdir()}
    assert (path.lstat().st_ino, path.lstat().st_ctime_ns) == (before.st_ino, before.st_ctime_ns)
    assert f"{path}: another file has that name" in caplog.text


def test_files_put_in_place_of_ours_and_another_programs_socket_stay(loop, tmp_path):
    with offered(loop, tmp_path):
        for name in ("port", "socket"):
            (tmp_path / name).unlink()
            (tmp_path / name).write_text("mine")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine", "mine"]

    (tmp_path / "socket").unlink()
    with closing(local_socket.ListeningSocket(tmp_path / "socket")):
        with offered(loop, tmp_path):
            pass
        local_socket.connect(tmp_path / "socket").close()


def test_what_a_killed_agent_left_is_replaced_and_a_clean_stop_leaves_nothing(loop, tmp_path):
    (tmp_path / "port").symlink_to("/dev/pts/99999")
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(tmp_path / "socket"))
    with offered(loop, tmp_path), local_socket.connect(tmp_path / "socket") as link:
        assert ask(link.fileno(), b"a") == b"A"
        assert [stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()] == [0o660] * 2
    assert not list(tmp_path.iterdir())


def test_each_program_gets_all_advice_and_only_its_own_answers(loop, tmp_path):
    folder = tmp_path / ("deep" * 40)
    folder.mkdir()
    with offered(loop, folder) as ports, ExitStack() as stack:
        links = [stack.enter_context(local_socket.connect(folder / "socket")) for _ in range(3)]
        fds = [os.open(folder / "port", os.O_RDWR | os.O_NOCTTY), *(one.fileno() for one in links)]
        stack.callback(os.close, fds[0])
        assert [ask(fd, b"a%d" % fd) for fd in fds] == [b"A%d" % fd for fd in fds]
        advise(ports, 7)
        assert [read(fd)[:8] for fd in fds] == [b"$PLWA,7,"] * 4


def test_the_pty_serves_one_program_after_another(loop, tmp_path):
    received = SimpleQueue()
    with offered(loop, tmp_path, lambda _, data: received.put(data)) as ports:
        (tmp_path / "port").write_bytes(b"come and gone")
        assert received.get(timeout=20) == b"come and gone"
        for seq in (1, 2):
            fd = os.open(tmp_path / "port", os.O_RDONLY | os.O_NOCTTY)
            while not select.select([fd], [], [], 0.02)[0]:
                advise(ports, seq)
            assert read(fd).startswith(b"$PLWA,%d," % seq)
            advise(ports, 99)
            select.select([fd], [], [], 20)
            os.close(fd)
            while ports._ports:
                time.sleep(0.02)


def test_one_client_too_many_is_turned_away(loop, tmp_path):
    with offered(loop, tmp_path), ExitStack() as stack:
        *served, extra = (
            stack.enter_context(local_socket.connect(tmp_path / "socket"))
            for _ in range(MAX_CLIENTS + 1)
        )
        assert read(extra.fileno()) == b""
        assert ask(served[-1].fileno(), b"a") == b"A"
