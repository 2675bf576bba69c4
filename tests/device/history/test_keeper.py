"""Dating and saving, against clocks that the test turns."""

import math
import time
from datetime import UTC, datetime
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest

from lullwatch_device.history import clocks
from lullwatch_device.history.database import HistoryFile
from lullwatch_device.history.journal import Observation
from lullwatch_device.history.keeper import HistoryKeeper
from lullwatch_device.system.store import card
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Block
from lullwatch_models.occupancy import Band
from tests.device.history.support import SETUP

BAND = Band(SETUP.channels_hz, 1000.0)
WITNESS = SimpleNamespace(observe=lambda: Observation({}, 0, False, None, ""), senders=lambda _: [])
TODAY_S = (time.time() // 60 + 1440) * 60
YEAR_S = 365 * 86_400


class Pi:
    def __init__(self, path):
        self.path, self.up_s, self.boot_s = path, 0.0, 0.0

    def start(self, date_s, **options):
        self.up_s, self.boot_s = 0.0, date_s
        options = options or {"is_timed": True}
        self.keeper = HistoryKeeper(self.path, SETUP, BAND, WITNESS, **options)
        return self

    def run(self, seconds, fault=None):
        for _ in range(seconds // 10):
            self.up_s += 10
            self.keeper.hear(Block(int(self.up_s) - 10, np.zeros((10, 2), np.int8), fault=fault))
        card.finish(None)
        return self

    def spans(self):
        """What is saved, in seconds from `TODAY_S`, with entries that touch joined."""
        entries = list(HistoryFile(self.path).entries(-math.inf, math.inf))
        edges = [round(at_s - TODAY_S) for one in entries for at_s in (one.start_s, one.end_s)]
        assert all(before <= after for before, after in pairwise(edges))
        return [edge for edge in edges if edges.count(edge) == 1]


@pytest.fixture
def pi(tmp_path, monkeypatch):
    pi = Pi(tmp_path / "history.sqlite")
    turned = SimpleNamespace(time=lambda: pi.boot_s + pi.up_s, clock_gettime=lambda _: pi.up_s)
    monkeypatch.setattr(clocks, "time", turned)
    return pi


def test_it_saves_every_five_minutes_and_at_a_stop(pi):
    assert pi.start(TODAY_S).run(290).spans() == []
    assert pi.run(200).spans() == [0, 300]
    pi.keeper.close()
    assert pi.spans() == [0, 490]


@pytest.mark.parametrize("wrong_s", [0, TODAY_S - 1800, TODAY_S + 100, TODAY_S + YEAR_S])
def test_a_run_takes_the_date_that_is_set_later_and_never_overlaps_the_one_before(pi, wrong_s):
    pi.start(TODAY_S).run(200).keeper.close()
    pi.start(wrong_s).run(400, Status.NO_SDR)
    assert pi.spans()[0] == 0
    pi.boot_s = TODAY_S + 1000
    pi.run(100).keeper.close()
    assert pi.spans() == [0, 200, 1000, 1500]
    [event] = HistoryFile(pi.path).events(-math.inf, math.inf)
    assert event.at_s == TODAY_S + 1000


def test_one_run_dated_in_the_future_misdates_no_other(pi):
    for date_s in (TODAY_S + YEAR_S, TODAY_S, TODAY_S - 600):
        pi.start(date_s).run(100).keeper.close()
    assert pi.spans() == [0, 200, YEAR_S, YEAR_S + 100]


def test_what_a_failing_disk_refused_is_saved_when_it_works_again(pi, caplog):
    pi.path.mkdir()
    pi.start(TODAY_S).run(900)
    assert "can't be used" in pi.keeper.trouble.problem
    assert caplog.text.count("waits in memory") == 1
    pi.path.rmdir()
    assert (pi.run(300).spans(), pi.keeper.trouble) == ([0, 1200], None)


def test_a_dated_recording_has_its_own_dates_and_counts_once(pi):
    start_time = datetime.fromtimestamp(TODAY_S - YEAR_S, UTC)
    for _ in range(2):
        pi.start(TODAY_S, is_timed=False, start_time=start_time).run(150).keeper.close()
    assert pi.spans() == [-YEAR_S, 150 - YEAR_S]
