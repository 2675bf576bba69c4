import logging
import queue
from contextlib import closing
from datetime import datetime, timedelta

import numpy as np
import pytest

from lullwatch_device.agent.recorder import Recorder
from lullwatch_device.formats.trace.reader import TraceSource
from lullwatch_device.values.stream import Block
from lullwatch_models.errors import InputError
from tests.support.bands import band, blocks_of
from tests.support.recordings import disk_with_room_for

CELLS = np.random.default_rng(0).integers(-1, 2, (150_000, 4), np.int8)


def record(path, blocks, cap_bytes=10**6):
    with closing(Recorder(path, band(4), cap_bytes, dict)) as recorder:
        for block in blocks:
            recorder.hear(block)


def cells_of(*paths):
    return np.concatenate([block.cells for path in paths for block in TraceSource(path).blocks()])


@pytest.mark.parametrize(("name", "cap_bytes"), [("a[1].csv", 10**6), ("a.csv.gz", 300_000)])
def test_the_files_stay_under_the_cap_and_hold_the_latest_slots(tmp_path, name, cap_bytes):
    record(tmp_path / name, blocks_of(CELLS, [700]), cap_bytes)
    files = sorted(tmp_path.iterdir())
    assert cap_bytes / 2 < sum(path.stat().st_size for path in files) <= cap_bytes
    kept = cells_of(*files)
    assert len(kept) < len(CELLS)
    np.testing.assert_array_equal(kept, CELLS[-len(kept) :])


def test_each_file_of_a_replay_starts_at_its_own_time(tmp_path):
    start = datetime(2024, 2, 1)
    metadata = {"start_time": start.isoformat()}
    with closing(Recorder(tmp_path / "a.csv", band(4), 10**5, metadata.copy)) as recorder:
        for block in blocks_of(CELLS[:2000], [1000]):
            recorder.hear(block)
    with closing(TraceSource(tmp_path / "a.csv")) as last:
        assert last.start_time == start + timedelta(seconds=1)


def test_a_restart_sets_the_last_file_aside(tmp_path):
    for cells in (CELLS[:100], CELLS[100:300]):
        record(tmp_path / "a.csv", blocks_of(cells, [50]))
    np.testing.assert_array_equal(
        cells_of(tmp_path / "a.000001.csv", tmp_path / "a.csv"), CELLS[:300]
    )


def test_files_that_it_did_not_write_are_never_moved_or_deleted(tmp_path):
    precious = tmp_path / "a.000001.csv"
    precious.write_text("time_s,1\n0,1\n")
    record(tmp_path / "a.csv", blocks_of(CELLS, [700]))
    with pytest.raises(InputError, match="no agent recorded it"):
        record(precious, [])
    assert precious.read_text() == "time_s,1\n0,1\n"


def test_blocks_that_the_disk_was_too_slow_for_are_unknown(tmp_path):
    record(tmp_path / "a.csv", [Block(0, CELLS[:10]), Block(5000, CELLS[5000:5010])])
    cells = cells_of(tmp_path / "a.csv")
    assert (cells[10:5000] == -1).all()
    np.testing.assert_array_equal(cells[5000:], CELLS[5000:5010])


@pytest.mark.parametrize("room_bytes", [0, 20])
def test_a_disk_that_is_full_from_the_start_only_delays_the_recording(
    tmp_path, monkeypatch, caplog, room_bytes
):
    monkeypatch.setattr("lullwatch_device.agent.recorder.RETRY_S", 0)
    errors = queue.Queue()
    monkeypatch.setattr(caplog.handler, "emit", errors.put)
    path = tmp_path / "a.csv.gz"
    first, *later = blocks_of(CELLS[:300], [100])
    with closing(Recorder(path, band(4), 10**6, dict)) as recorder:
        with disk_with_room_for(room_bytes):
            recorder.hear(first)
            assert errors.get(timeout=30).levelno == logging.ERROR
        assert not path.exists()
        for block in later:
            recorder.hear(block)
    np.testing.assert_array_equal(cells_of(path), CELLS[200:300])


@pytest.mark.parametrize("left", [b"", bytes(5000), b"\x1f\x8b\x08\x00\x00\x00"])
def test_what_a_power_cut_leaves_does_not_stop_the_next_start(tmp_path, left):
    (tmp_path / "a.csv.gz").write_bytes(left)
    record(tmp_path / "a.csv.gz", [Block(0, CELLS[:10])])
    np.testing.assert_array_equal(cells_of(tmp_path / "a.csv.gz"), CELLS[:10])
