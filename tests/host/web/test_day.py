"""From blocks, through the tally, to the day's CSV file."""

import csv
import io
import time
from datetime import datetime

import numpy as np
import pytest

from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Block
from lullwatch_host.web.day import Day
from lullwatch_host.web.messages import About
from lullwatch_host.web.tally import Tally

ABOUT = About("run", "test", "", (868_100_000, 868_300_000), ("=1+1", 'a,"b"'), 1.0, 10, {})


def block(first, second, floor_dbfs=None):
    floor = None if floor_dbfs is None else np.array([floor_dbfs, np.nan], np.float32)
    return Block(0, np.array([first, second], np.int8).T, floor_dbfs=floor)


def rows(day):
    return list(csv.DictReader(io.StringIO(b"".join(day.csv(ABOUT)).decode())))


def test_a_minute_gives_duty_of_what_was_heard_the_mean_noise_power_and_faults():
    tally, day = Tally(2, 6000, 0), Day()
    tally.add([block([1, 0, 0, 0], [-1] * 4, -60)], 1)
    day.note(tally.minute(1))
    tally.add([block([-1, -1, -1, 1], [-1] * 4, -50)], 2)
    tally.add_fault(Status.JAMMED, 1.5)
    day.note(tally.minute(60))
    first, second = (list(row.values())[1:] for row in rows(day))
    # The mean of 1 and 10 parts is 5.5, or 7.4 dB.
    assert first == ["60", "0", "'=1+1", "868100000", "0.4", "0.5", "-52.6", "JAMMED 1.5 s"]
    assert second == ["60", "1", 'a,"b"', "868300000", "", "0", "", "JAMMED 1.5 s"]


def test_the_recent_duty_forgets_what_is_over_a_minute_old():
    tally = Tally(2, 6000, 0)
    for now_s, busy in ((0, 1), (30, 0), (61, 0), (62, 1)):
        tally.add([block([busy] * 300, [-1] * 300)], now_s)
    np.testing.assert_array_equal(tally.recent_duties(), [1 / 3, np.nan])


def test_it_keeps_24_hours_and_dates_them_by_the_clock_as_it_is_now(monkeypatch):
    now_s = time.monotonic()
    tally, day = Tally(2, 1, now_s - 60 * 1500), Day()
    for ago in reversed(range(1500)):
        day.note(tally.minute(now_s - 60 * ago))
        tally.end_minute(now_s - 60 * ago)
    monkeypatch.setattr(time, "time", lambda: 2e9 + time.monotonic() - now_s)
    starts = [datetime.fromisoformat(row["time"]).timestamp() for row in rows(day)[::2]]
    assert starts == pytest.approx([2e9 - 60 * ago for ago in range(1441, 0, -1)], abs=1)
