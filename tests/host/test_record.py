"""`record` keeps the old file until the new one is good."""

from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest

from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Block
from lullwatch_host import record
from lullwatch_host.cli.listening import listen
from lullwatch_host.cli.options import ListenOptions
from lullwatch_models.errors import InputError, RunError
from tests.support.recordings import bursty_iq

OUTPUTS = [["old.csv.gz"], ["old.sigmf-meta", "old.sigmf-data"]]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("record") / "x_433.92M_250k.cs8"
    bursty_iq(250_000, np.arange(200) % 100 >= 70, 62_500).astype("i1").tofile(path)
    return str(path)


@pytest.fixture(params=OUTPUTS, ids=["trace", "sigmf"])
def old(request, tmp_path):
    for name in request.param:
        (tmp_path / name).write_text("precious")
    return [tmp_path / name for name in request.param]


def play(monkeypatch, change):
    """Passes the source's blocks through `change`."""

    @contextmanager
    def listen_changed(*arguments, **options):
        with listen(*arguments, **options) as listening:
            blocks = listening.opened.source.blocks
            listening.opened.source.blocks = lambda: change(blocks())
            yield listening

    monkeypatch.setattr(record, "listen", listen_changed)


def slots_in(path):
    with listen(str(path), ListenOptions()) as listening:
        return sum(len(block.cells) for block in listening.blocks(None))


def partial_of(old):
    return old[0].with_name(old[0].name.replace("old", "old.partial"))


def are_intact(old):
    return all(path.read_bytes() == b"precious" for path in old)


def fault(status):
    return Block(0, np.empty((0, 8), np.int8), fault=status)


def test_a_file_is_replaced_only_on_request(source, old):
    with pytest.raises(InputError, match=r"already exists.*--force"):
        record.run(source, output=old[0])
    assert are_intact(old)
    record.run(source, output=old[0], force=True)
    assert slots_in(old[0]) == 200
    assert set(old[0].parent.iterdir()) == set(old)


def test_a_receiver_that_never_works_changes_nothing(source, old, monkeypatch):
    play(monkeypatch, lambda blocks: [fault(Status.NO_LOCK)])
    for output in (old[0], partial_of(old)):
        with pytest.raises(RunError, match=r"Nothing was heard \(NO_LOCK\)"):
            record.run(source, output=output, force=True)
    assert are_intact(old)
    assert set(old[0].parent.iterdir()) == set(old)


def test_a_receiver_that_is_deaf_replaces_nothing(source, old, monkeypatch):
    play(monkeypatch, lambda blocks: (replace(one, cells=one.cells | -1) for one in blocks))
    with pytest.raises(RunError, match="was heard"):
        record.run(source, output=old[0], force=True)
    assert are_intact(old)


def test_a_receiver_that_fails_midway_leaves_both_recordings(source, old, monkeypatch, caplog):
    play(monkeypatch, lambda blocks: [*blocks, replace(fault(Status.NO_SDR), first_slot=200)])
    with pytest.raises(RunError, match=r"failed before the end \(NO_SDR\)"):
        record.run(source, output=old[0], force=True)
    assert are_intact(old)
    assert str(partial_of(old)) in caplog.text
    assert slots_in(partial_of(old)) == 200


def test_at_any_moment_a_kill_would_leave_both_recordings(source, old, monkeypatch):
    seen = []

    def look_after_each(blocks):
        for block in blocks:
            yield block
            seen.append(are_intact(old) and slots_in(partial_of(old)) > 0)

    play(monkeypatch, look_after_each)
    record.run(source, output=old[0], force=True)
    assert set(seen) == {True}
