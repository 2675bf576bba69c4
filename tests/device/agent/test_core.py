import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest

from lullwatch_device.agent.core import Agent
from lullwatch_device.policy.advisor import Advisor, Rules
from lullwatch_device.values.advice import KeepOff, OnAir, Pin
from lullwatch_device.values.spans import Spans
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Block
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import UNKNOWN
from tests.support.bands import Scripted, band

HORIZON = Horizon(10, 20)


@pytest.fixture
def rig(monkeypatch):
    """An agent on two channels, with a clock that the test sets."""
    rig = SimpleNamespace(now_s=100.0, batch=[], on_air=Spans(), heard=[])
    monkeypatch.setattr(time, "monotonic", lambda: rig.now_s)
    advisor = Advisor(
        band(2),
        HORIZON,
        Scripted(HORIZON, lambda _: [0.01, 0.4]),
        Rules(calibrates=False),
        rig.on_air,
    )
    rig.agent = Agent(advisor)
    rig.agent.outputs.append(SimpleNamespace(send=rig.batch.extend))
    rig.agent.listeners.append(rig.heard.append)

    def feed(first, end, late_s=0.005, status=Status.OK):
        for slot in range(first, end, 10):
            rig.now_s = 100 + (slot + 10) / 1000 + late_s
            cells, statuses = np.zeros((10, 2), np.int8), np.full(10, status, np.uint8)
            rig.agent.run([Block(slot, cells, statuses, origin_s=100.0)])

    rig.feed = feed
    return rig


def test_reports_carry_the_time_of_their_frame(rig):
    rig.feed(0, 20)
    assert [(r.seq, r.advice.slot, r.start_s) for r in rig.batch] == [
        (0, 30, 100.03),
        (1, 40, 100.04),
    ]


def test_late_advice_is_dropped_and_leaves_a_gap_in_seq(rig):
    rig.feed(0, 10)
    rig.feed(10, 30, late_s=0.025)
    rig.feed(30, 40)
    assert [outgoing.seq for outgoing in rig.batch] == [0, 3]


def test_an_agent_that_stays_behind_says_so_twice_a_second(rig):
    rig.feed(0, 2000, late_s=0.025)
    assert [outgoing.advice.status for outgoing in rig.batch] == [Status.LATE] * 3


def test_a_fault_is_reported_with_no_samples(rig):
    rig.agent.run([Block(0, np.zeros((0, 2), np.int8), fault=Status.NO_SDR)])
    assert [(r.advice.mode, r.advice.status) for r in rig.batch] == [("WAIT", Status.NO_SDR)]


def test_seq_wraps(rig):
    rig.agent.run([Block(0, np.zeros((655_380, 2), np.int8))])
    assert [outgoing.seq for outgoing in rig.batch[-4:]] == [65_534, 65_535, 0, 1]


def test_our_own_transmission_is_unknown_and_no_overload(rig):
    rig.feed(0, 100, late_s=0.0155)
    rig.agent.obey(OnAir(400))
    assert np.flatnonzero(rig.on_air.covered(0, 1000)).tolist() == list(range(110, 521))
    rig.feed(100, 120)
    rig.feed(120, 510, status=Status.OVERLOAD)
    rig.feed(510, 600)

    unknown = np.flatnonzero((np.concatenate([b.cells for b in rig.heard]) == UNKNOWN).all(axis=1))
    assert (unknown[0], unknown[-1] + 1, len(unknown)) == (110, 521, 411)
    assert {outgoing.advice.status for outgoing in rig.batch} == {Status.OK}


def test_a_flood_of_overlapping_transmissions_is_one_unknown_stretch(rig):
    rig.feed(0, 100, late_s=0.0155)
    for duration_ms in [*range(1, 200), 50] * 100:
        rig.agent.obey(OnAir(duration_ms))
    rig.feed(100, 400)
    assert sum((block.cells == UNKNOWN).all(axis=1).sum() for block in rig.heard) == 210


def test_keep_off_runs_from_the_moment_it_arrived(rig):
    rig.feed(0, 100, late_s=0.015)
    rig.agent.obey(KeepOff(0, 2000))
    rig.feed(100, 2200)
    moved = [outgoing.advice.slot for outgoing in rig.batch if outgoing.advice.channel == 1]
    assert (moved[0], moved[-1]) == (130, 2110)


def test_orders_for_channels_that_do_not_exist_are_ignored(rig):
    for order in (Pin(1), Pin(2), KeepOff(2, 100)):
        rig.agent.obey(order)
    rig.feed(0, 10)
    assert rig.batch[0].advice.channel == 1


def test_a_snapshot_that_is_asked_for_counts_all_that_came_before(rig, monkeypatch):
    monkeypatch.setattr("lullwatch_device.agent.core.HEARTBEAT_S", 30)
    rig.feed(0, 100)
    rig.agent.obey(Pin(1))
    assert not rig.agent.snapshot.orders["PLWC"]
    taken = []
    asker = threading.Thread(target=lambda: taken.append(rig.agent.fresh_snapshot()))
    asker.start()
    while not rig.agent._askers:
        asker.join(0.001)
    rig.feed(100, 110)
    asker.join()
    assert (taken[0].orders["PLWC"], sum(taken[0].frames.values())) == (1, 11)
