"""A signal never becomes the floor, and a deaf receiver is not a quiet band."""

import numpy as np
import pytest

from lullwatch_device.sensing.floor import noise_floor
from lullwatch_device.values.spans import Spans
from lullwatch_device.values.status import Status
from lullwatch_models.occupancy import BUSY, IDLE, UNKNOWN
from tests.device.sensing.air import Air

pytestmark = pytest.mark.kernel


def dongle(seconds, rate_hz=250_000, **options):
    return Air(seconds, rate_hz, noise_lsb=2.5, **options)


def raised(air, share, rise_db, start_s, end_s, middle=0.0):
    """Raises part of the capture by `rise_db`, which may be a ramp. Gives the channels inside."""
    low_hz, high_hz = (air.rate_hz * (middle + side * share / 2) for side in (-1, 1))
    signal = dongle(end_s - start_s, air.rate_hz, seed=1).filter(
        lambda at: np.where(
            (low_hz <= at * air.rate_hz / 2) & (at * air.rate_hz / 2 <= high_hz), 0, -99
        )
    )
    ends_db = np.atleast_1d(rise_db)
    rises_db = np.linspace(ends_db[0], ends_db[-1], len(signal.volts))
    air.volts[air.during(start_s, end_s)] += np.sqrt(10 ** (rises_db / 10) - 1) * signal.volts
    offsets_hz = np.array([air.offset_hz(n) for n in range(len(air.channels))])
    half_hz = air.channels.width_hz / 2
    return (low_hz <= offsets_hz - half_hz) & (offsets_hz + half_hz <= high_hz)


def assert_quiet(cells, status):
    assert (status == Status.OK).all()
    assert (cells == IDLE).mean(axis=0).min() > 0.98


@pytest.mark.parametrize(
    ("share", "middle", "rise_db"),
    [(1, 0, 6), (1, 0, 20), (0.9, 0, 6), (0.9, 0, 10), (0.75, 0.12, 20), (0.6, -0.2, 6)],
)
def test_a_step_stays_jammed_for_as_long_as_it_lasts(share, middle, rise_db):
    air = dongle(7, count=16)
    inside = raised(air, share, rise_db, 0.5, 6.5, middle)
    cells, status = air.filter(lambda at: -5 * at**6).heard()
    assert (cells[501:850, inside] == BUSY).mean() > 0.9
    assert (cells[850:6500, inside] == BUSY).all()
    assert (status[850:6500] == Status.JAMMED).all()
    assert_quiet(cells[6600:], status[6600:])


@pytest.mark.parametrize(("share", "db_per_s"), [(1, 1), (0.6, 1), (0.9, 3), (1, 10), (0.6, 10)])
def test_a_ramp_is_jammed_by_six_decibels(share, db_per_s):
    end = 500 + round(9000 / db_per_s, -1)
    air = dongle(end / 1000 + 0.6)
    inside = raised(air, share, (0, 9), 0.5, end / 1000)
    cells, status = air.heard()
    at_6_db, end = round(500 + 6000 / db_per_s), int(end)
    assert (cells[at_6_db:end, inside] == BUSY).mean() > 0.98
    first = np.flatnonzero(status == Status.JAMMED)[0]
    assert first < at_6_db + 250
    assert (status[first:end] == Status.JAMMED).all()
    assert (status[end + 3 :] == Status.OK).all()
    assert_quiet(cells[end + 350 :], status[end + 350 :])


@pytest.mark.parametrize(("rate_hz", "slot_ms"), [(2_400_000, 1), (48_000, 1), (48_000, 15)])
def test_it_is_the_same_at_other_rates_and_slots(rate_hz, slot_ms):
    air = dongle(1.8 if rate_hz < 1e6 else 1.2, rate_hz)
    inside = raised(air, 0.7, 6, 0.6, len(air.volts) / rate_hz)
    cells, status = air.heard(slot_ms=slot_ms)
    assert Status.JAMMED not in status[: 600 // slot_ms]
    assert (status[1100 // slot_ms :] == Status.JAMMED).all()
    assert (cells[1100 // slot_ms :, inside] == BUSY).all()


def test_a_wide_signal_that_creeps_in_stays_busy_without_jamming_the_rest():
    air = dongle(12)
    inside = raised(air, 0.42, (0, 10), 0.5, 12, 0.2)
    cells, status = air.heard()
    assert (cells[9500:, inside] == BUSY).mean() > 0.99
    assert_quiet(cells[9500:, :3], status[500:])


def test_drift_to_either_side_is_followed():
    air = dongle(12)
    air.volts *= 10 ** (2 * np.sin(np.linspace(0, 13, len(air.volts), dtype=np.float32)) / 20)
    cells, status = air.heard()
    assert_quiet(cells[500:], status[500:])


def test_heavy_traffic_is_not_jamming():
    air = dongle(3)
    for start_s in np.arange(0.3, 2.9, 0.1):
        air.louder(15, start_s, start_s + 0.08)
    cells, status = air.heard()
    assert (status[500:] == Status.OK).all()
    assert (cells[500:2900].reshape(-1, 100, 8)[:, 82:] == IDLE).mean() > 0.99


def test_a_crowd_that_was_always_there_leaves_its_free_channel_usable():
    air = dongle(3)
    for channel in (0, 1, 2, 4, 5, 6, 7):
        air.band(air.offset_hz(channel) - 9000, air.offset_hz(channel) + 9000, 12)
    cells, status = air.heard()
    assert_quiet(cells[500:, 3:4], status[500:])
    assert (np.delete(cells[500:], 3, axis=1) == BUSY).all()


@pytest.mark.parametrize("read_ahead", [False, True])
@pytest.mark.parametrize(("share", "rise_db"), [(1, 6), (1, 20), (0.9, 10)])
def test_a_jammer_that_was_on_from_the_start_is_known_after_one_pause(
    share, rise_db, read_ahead, caplog
):
    air = dongle(7)
    raised(air, share, rise_db, 0, 2.5)
    raised(air, share, rise_db, 3.3, 7)
    cells, status = air.heard(read_ahead=read_ahead)
    assert (status[3600:] == Status.JAMMED).all()
    assert (cells[3600:] == BUSY).all()
    assert f"the noise has fallen by {rise_db} dB" in caplog.text
    assert caplog.text.count("JAMMED") == 1
    assert ("-11 dBFS, which is loud" in caplog.text) == (rise_db == 20)


def test_reading_ahead_finds_the_quiet_floor_behind_a_loud_opening():
    cells, status = dongle(2).louder(10, 0, 1.5).heard(read_ahead=True)
    assert (cells[:1500] == BUSY).all()
    assert_quiet(cells[1600:], status[1600:])


@pytest.mark.parametrize(("settled", "fall_db"), [(True, 10), (True, 7), (False, 10)])
def test_only_a_large_fall_under_a_settled_floor_is_a_lost_antenna(
    settled, fall_db, monkeypatch, caplog
):
    if settled:
        monkeypatch.setattr(noise_floor, "SETTLING_S", 0.0)
    cells, status = dongle(5).louder(-fall_db, 1.5, 4.5).heard()
    if settled and fall_db == 10:
        assert (status[1570:4500] == Status.NO_ANTENNA).all()
        assert (cells[1570:4500] == UNKNOWN).all()
        assert_quiet(cells[4570:], status[4570:])
        assert caplog.text.count("Check the antenna") == 1
    else:
        assert_quiet(cells[1600:4500], status[1600:4500])


def test_neither_our_own_radio_nor_a_loud_neighbour_hides_a_lost_antenna(monkeypatch):
    monkeypatch.setattr(noise_floor, "SETTLING_S", 0.0)
    air, on_air = dongle(2).louder(-11, 1), Spans()
    for first in range(500, 2000, 40):
        on_air.add(first, first + 10)
    assert IDLE not in air.tone(50_000, 25, 1.5, 1.7).cells(on_air=on_air)[1100:]


def test_a_settled_floor_ignores_a_short_dip(monkeypatch):
    monkeypatch.setattr(noise_floor, "SETTLING_S", 0.0)
    cells, status = dongle(5).louder(-7, 1.5, 1.9).heard()
    assert_quiet(cells[4100:], status[4100:])


@pytest.mark.parametrize("start_s", [0, 0.5])
@pytest.mark.parametrize("offset", [0, 0.2 - 0.1j, 0.27 + 0.27j])
def test_noise_too_faint_to_measure_is_a_lost_antenna(offset, start_s, caplog):
    air = dongle(3).louder(-28, start_s, 2.4)
    air.volts += offset
    cells, status = air.heard()
    deaf = slice(round(1000 * start_s) + 200, 2400)
    assert (cells[deaf] == UNKNOWN).all()
    assert (status[deaf] == Status.NO_ANTENNA).mean() > 0.8  # The rest is wholly constant.
    assert_quiet(cells[2700:], status[2700:])
    assert "Raise --gain" in caplog.text


def test_a_faint_recording_still_shows_its_bursts_unless_it_has_none(caplog):
    air = dongle(1).louder(-20)
    assert (air.cells(read_ahead=True) == UNKNOWN).all()
    cells = air.tone(air.offset_hz(2), 30, 0.4, 0.5).cells(read_ahead=True)
    assert (cells[400:500, 2] == BUSY).all()
    assert (cells[:400] == IDLE).mean() > 0.99
    assert "weak signals are lost" in caplog.text


@pytest.mark.parametrize("returns", [False, True])
def test_a_neighbour_that_passed_for_the_roll_off_blinds_nobody(returns, monkeypatch):
    if not returns:
        monkeypatch.setattr(noise_floor, "SETTLING_S", 0.0)
    air = dongle(7).louder(12).filter(lambda at: -13.0 * (np.abs(at) > 0.86))
    neighbour = dongle(7, seed=1).louder(11.8).filter(lambda at: -99.0 * (np.abs(at) <= 0.86))
    neighbour.volts[air.during(1.5, 1.9 if returns else None)] = 0
    air.volts += neighbour.volts
    cells, status = air.heard()
    assert_quiet(cells[6000:], status[6000:])
