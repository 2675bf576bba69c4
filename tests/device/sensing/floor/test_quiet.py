"""The quiet floor over minutes: a harmless rise becomes the floor, and a jammer never does."""

import numpy as np
import pytest

from lullwatch_device.sensing.floor import noise_floor
from lullwatch_device.sensing.floor.quiet import QuietFloor
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Samples
from lullwatch_models.occupancy import BUSY, IDLE
from tests.device.sensing.air import Air, statuses

pytestmark = pytest.mark.kernel


@pytest.fixture
def hurried(monkeypatch):
    """Two minutes pass in four seconds."""
    monkeypatch.setattr(noise_floor, "RENEWAL_S", 3.0)


def site(seconds, rate_hz=100_000):
    return Air(seconds, rate_hz, noise_lsb=2.5)


def listen(air):
    """The cells, the statuses, and each step that the floor reported."""
    iq = air.iq()
    runs = [Samples(n, iq[n : n + air.rate_hz]) for n in range(0, len(iq), air.rate_hz)]
    blocks = list(air.source(runs).blocks())
    steps_db = np.diff([block.floor_moved_db for block in blocks], prepend=0)
    cells = np.concatenate([block.cells for block in blocks])
    return cells, np.concatenate(list(map(statuses, blocks))), steps_db[steps_db != 0].tolist()


def test_a_rise_of_six_decibels_is_jammed_for_two_minutes_and_the_floor_within_five(caplog):
    cells, status, steps_db = listen(site(260, 24_000).louder(6, 10))
    assert (status[11_000:130_000] == Status.JAMMED).mean() > 0.99
    assert (status[255_000:] == Status.OK).all()
    assert (cells[255_000:] == IDLE).mean() > 0.999
    assert steps_db == pytest.approx([6], abs=0.5)
    assert "the noise has risen by 6 dB" in caplog.text


@pytest.mark.parametrize("rise_db", [3.5, 5, 7.5, 9.3])
def test_a_steady_rise_under_ten_decibels_becomes_the_floor(hurried, rise_db):
    air = site(12).louder(rise_db, 1)
    for start_s in np.arange(0, 12, 0.1):
        air.tone(air.offset_hz(2), 25, start_s, start_s + 0.02)
    cells, status, steps_db = listen(air)
    assert (status[10_000:] == Status.OK).all()
    duties = (cells[10_000:] == BUSY).mean(axis=0)
    np.testing.assert_allclose(duties, 0.21 * (np.arange(8) == 2), atol=0.02)
    assert steps_db == pytest.approx([rise_db], abs=0.5)


def test_so_does_one_that_slopes(hurried):
    air = site(12)
    air.volts[air.during(1)] = site(11).filter(lambda at: 6 + 3 * at).volts
    cells, status, _ = listen(air)
    assert (status[9000:] == Status.OK).all()
    assert (cells[9000:] == IDLE).mean(axis=0).min() > 0.99


def test_the_floor_falls_back_when_the_rise_ends(hurried, monkeypatch):
    monkeypatch.setattr(noise_floor, "SETTLING_S", 0.0)
    cells, status, steps_db = listen(site(14).louder(9, 1, 10))
    assert (status[9000:] == Status.OK).all()
    assert (cells[10_100:] == IDLE).mean() > 0.995
    assert steps_db == pytest.approx([9, -9], abs=0.6)


@pytest.mark.parametrize(
    "jam",
    [
        lambda air: air.louder(10.3, 1),
        lambda air: air.louder(15, 0, 1).louder(15, 1.5),
        lambda air: air.louder(15, 0, 1).louder(15, 1.08),
        lambda air: air.louder(12, 0, 5).louder(12, 5.2),
        lambda air: air.louder(6, 1).louder(6, 10),
        lambda air: air.louder((0, 15), 1, 14).louder(15, 14),
        lambda air: air.band(-35e3, 45e3, 15, 1),
    ],
    ids=["step", "pause", "short pause", "late pause", "two steps", "ramp", "most of the band"],
)
def test_a_jammer_never_does(hurried, jam):
    cells, status, _ = listen(jam(site(26)))
    assert (status[12_500:] == Status.JAMMED).all()
    assert IDLE not in cells[12_500:, 1:]


def test_nor_does_a_weak_one_that_pauses(hurried):
    air = site(14)
    for start_s in range(1, 14, 3):
        air.louder(7, start_s, start_s + 2.8)
    cells, _, steps_db = listen(air)
    assert (cells[10_300:12_800] == BUSY).all()
    assert steps_db == []


def test_a_weak_signal_with_edges_stays_busy_and_frees_the_rest(hurried):
    cells, status, _ = listen(site(12).band(-50e3, 20e3, 7, 1))
    assert (status[9000:] == Status.OK).all()
    assert (cells[9000:, :6] == BUSY).mean() > 0.99
    assert (cells[9000:, 7] == IDLE).mean() > 0.99


def test_a_floor_settles_only_while_it_holds(hurried, monkeypatch):
    monkeypatch.setattr(noise_floor, "SETTLING_S", 5.0)
    assert listen(site(8).louder(-10, 7))[1][-1] == Status.NO_ANTENNA
    assert listen(site(8).louder(5, 0, 3).louder(-10, 7))[1][-1] == Status.OK
    assert listen(site(8).louder(15, 1, 6.5).louder(-10, 7))[1][-1] == Status.OK


def test_a_loud_floor_never_settles_so_a_jammers_first_pause_may_come_late(monkeypatch):
    monkeypatch.setattr(noise_floor, "SETTLING_S", 1.0)
    cells, status, _ = listen(site(8).louder(12, 0, 5).louder(12, 5.5))
    assert (status[6000:] == Status.JAMMED).all()
    assert IDLE not in cells[6000:]


def test_a_floor_that_was_settled_under_a_jammer_lets_no_later_jammer_in():
    ones = np.ones(8)
    floor = QuietFloor(6 * ones, 6 * ones, settled=True).lowered(ones)
    assert floor.renewed(30 * ones).current.tolist() == ones.tolist()


def test_other_sub_bands_get_the_highest_floor_that_they_overlap():
    powers = np.array([1.0, 2, 9, 4, 5, 3])
    floor = QuietFloor(powers, powers)
    assert floor.retuned(0, 1, 4).current.tolist() == [2, 9, 5, 5]
    assert floor.retuned(0, 1, 12).baseline.tolist() == powers.repeat(2).tolist()
    assert floor.retuned(-1 / 3, 1, 6).current.argmax() == 4
