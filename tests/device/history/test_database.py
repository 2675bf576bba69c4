import math
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from lullwatch_device.history import database
from lullwatch_device.history.database import HistoryFile, Thinning
from lullwatch_device.history.entries import DAY_S, HistoryEvent, ListeningSetup
from lullwatch_device.history.figures import merge, unpack
from lullwatch_device.history.overview import HistoryReader, overview
from lullwatch_models.errors import RunError
from tests.device.history.support import MIDNIGHT_S, batch, minute

EVER = -math.inf, math.inf


@pytest.fixture
def file(tmp_path):
    return HistoryFile(tmp_path / "a ?#% name.sqlite")


def test_thinning_keeps_every_sum_and_every_peak(file, monkeypatch):
    monkeypatch.setattr(database, "THINNINGS", (Thinning(60, 100, 3600), Thinning(3600, 30, DAY_S)))
    duties = np.random.default_rng(0).random(4 * 1440) / 10
    duties[77] = 0.45
    minutes = [minute(n, duty, link={"in_time": 2}) for n, duty in enumerate(duties)]
    for first in range(0, len(minutes), 250):
        file.save(batch(minutes[first : first + 250]))
    kept = list(file.entries(*EVER))
    assert [one.seconds for one in kept] == [DAY_S] * 2 + [3600] * 46 + [60] * 120
    whole = merge(kept)
    figures = unpack([whole])
    assert figures.duty[0] == pytest.approx(duties.mean(), abs=1e-4)
    assert (figures.busiest_minute[0, 0], figures.peak[0, 0]) == (0.45, 0.9)
    assert whole.link == {"in_time": 2 * len(minutes)}


def test_a_minute_that_is_saved_again_or_is_still_unsaved_counts_once(file):
    event = HistoryEvent(MIDNIGHT_S + 5, "floor_moved", "Up.", {"change_db": 3.5}, 1, 0)
    file.save(batch([minute(0), minute(1, 0.2)], [event]))
    file.save(batch([minute(1, 0.3), minute(2)], [event]))
    history = HistoryReader(file, batch([minute(2, 0.4), minute(3)], [event]))
    assert unpack(list(history.entries(*EVER))).duty[:, 0].tolist() == [0.1, 0.3, 0.4, 0.1]
    assert history.events(*EVER) == [event]


def test_a_changed_plan_keeps_the_old_channels_and_a_restart_is_a_gap(file):
    later = ListeningSetup("rtlsdr:", (868_500_000, 868_300_000), ("new", "kept"))
    file.save(batch([minute(0, [0.1, 0.2])]))
    file.save(batch([minute(3, [0.5, 0.4], run=2, setup=later)]))
    found = overview(HistoryReader(file), *EVER)
    assert found.setup.channels_hz == (868_500_000, 868_300_000, 868_100_000)
    assert unpack([merge(found.columns)]).duty[0].tolist() == [0.5, 0.3, 0.1]
    assert found.gaps == [(MIDNIGHT_S + 60, MIDNIGHT_S + 180)]


def test_a_power_cut_in_a_write_leaves_what_was_there(file, tmp_path):
    file.save(batch([minute(n) for n in range(600)]))
    with closing(sqlite3.connect(file.path)) as writer:
        writer.execute("PRAGMA cache_size = 1")  # So that half-written pages reach the file.
        writer.execute("UPDATE entries SET words = zeroblob(2000)")
        for ending in ("", "-journal"):
            shutil.copy(f"{file.path}{ending}", tmp_path / f"cut{ending}")
    assert (tmp_path / "cut").stat().st_size > file.path.stat().st_size
    assert list(HistoryFile(tmp_path / "cut").entries(*EVER)) == [minute(n) for n in range(600)]


def test_a_damaged_file_is_set_aside_and_a_later_versions_is_left_alone(file):
    file.path.write_bytes(b"not a database" * 100)
    with pytest.raises(RunError, match="damaged"):
        file.extent()
    file.save(batch([minute(0)]))
    assert file.path.with_suffix(".damaged").read_bytes().startswith(b"not a database")
    with closing(sqlite3.connect(file.path)) as later:
        later.execute("PRAGMA user_version = 2")
    before = file.path.read_bytes()
    with pytest.raises(RunError, match="later lullwatch"):
        file.save(batch([minute(1)]))
    assert file.path.read_bytes() == before
