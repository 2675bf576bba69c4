import os
import stat
import time

import pytest

from lullwatch_device.system.output_file import recording, write_output
from lullwatch_models.errors import RunError
from tests.support.recordings import disk_with_room_for


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "band.csv.gz"
    path.write_bytes(b"old")
    return path


def record(path, data):
    with recording(path) as [partial]:
        partial.write_bytes(data)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("write", [write_output, record])
def test_a_replaced_file_keeps_its_permissions_owner_and_link(old, tmp_path_factory, write):
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(old, *owner)
    old.chmod(0o640)
    link = tmp_path_factory.mktemp("links") / "link.csv.gz"
    link.symlink_to(old)
    write(link, b"new")
    assert link.is_symlink()
    assert contents(old.parent) == {old.name: b"new"}
    info = old.stat()
    assert (stat.S_IMODE(info.st_mode), info.st_uid, info.st_gid) == (0o640, *owner)


def test_the_mode_is_for_a_new_file_only(old):
    old.chmod(0o644)
    for path, mode in [(old, 0o644), (old.with_name("x" * 255), 0o600)]:
        write_output(path, b"new", mode=0o600)
        assert stat.S_IMODE(path.stat().st_mode) == mode


def test_a_full_disk_leaves_the_old_file_and_nothing_else(old):
    with disk_with_room_for(10), pytest.raises(RunError, match="can't be written"):
        write_output(old, bytes(100))
    assert contents(old.parent) == {old.name: b"old"}


def test_the_data_is_synced_before_the_rename_and_the_folder_after(old, monkeypatch):
    seen = []
    monkeypatch.setattr(
        os, "fsync", lambda fd: seen.append((stat.S_ISDIR(os.fstat(fd).st_mode), old.read_bytes()))
    )
    write_output(old, b"new")
    assert seen == [(False, b"old"), (True, b"new")]


def test_a_draft_that_a_power_cut_left_is_cleared_away_later(old, monkeypatch):
    draft = old.with_name(f".{old.name}.0123abcd.draft")
    draft.touch()
    write_output(old, b"new")
    assert draft.exists(), "It may be another program's, and still in use."
    monkeypatch.setattr(time, "time", lambda: draft.stat().st_ctime + 86_400)
    write_output(old, b"new")
    assert not draft.exists()


@pytest.mark.parametrize("write", [write_output, record])
def test_a_pipe_is_written_to_and_not_replaced(tmp_path, write):
    os.mkfifo(pipe := tmp_path / "pipe.csv")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as far_end:
        write(pipe, b"new")
        assert far_end.read() == b"new"


def test_recordings_that_fail_are_kept_beside_the_old_one(old, caplog):
    def fail_after(data):
        with recording(old) as [partial]:
            partial.write_bytes(data)
            raise EOFError

    for data in (b"first", b"", b"second"):
        with pytest.raises(EOFError):
            fail_after(data)
    assert contents(old.parent) == {
        "band.csv.gz": b"old",
        "band.partial.csv.gz": b"first",
        "band.partial1.csv.gz": b"second",
    }
    assert "band.partial1.csv.gz" in caplog.text


def test_a_pair_whose_halves_are_links_to_different_folders(tmp_path, tmp_path_factory):
    meta, data = tmp_path / "x.sigmf-meta", tmp_path / "x.sigmf-data"
    elsewhere = tmp_path_factory.mktemp("disk")
    meta.write_bytes(b"old")
    data.symlink_to(elsewhere / "samples")
    with recording(meta, data) as partials:
        for partial in partials:
            partial.write_bytes(partial.suffix.encode())
    assert contents(tmp_path) == {meta.name: b".sigmf-meta", data.name: b".sigmf-data"}
    assert contents(elsewhere) == {"samples": b".sigmf-data"}
