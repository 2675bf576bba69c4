"""The tracker against senders whose periods are known."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from lullwatch_models.occupancy import BUSY, UNKNOWN, Band, SensingErrors
from lullwatch_models.periods.tracker import PeriodTracker
from lullwatch_sim.durations import Exponential
from lullwatch_sim.emitters import Periodic, Renewal
from lullwatch_sim.scenario import load_scenario
from lullwatch_sim.traffic import Traffic, misread

pytestmark = pytest.mark.kernel

NOISY = Band((1,), 1, SensingErrors(0.001, 0.05))


def heard(emitters, duration_s, seed=0, band=NOISY):
    """`(1, slots)`."""
    truth = Traffic(emitters, 1, band.slot_ms, seed).read(round(duration_s * 1000 / band.slot_ms))
    return misread(truth, band.errors, np.random.default_rng(seed)).T


def tracked(cells, band=NOISY):
    tracker = PeriodTracker(band)
    tracker.learn(cells)
    return tracker


def periods(tracker):
    return [sender.period_slots for sender in tracker.senders(0)]


def curve(tracker, slots):
    chances = np.empty((1, slots), np.float32)
    tracker.predict(chances)
    return chances[0]


def test_it_finds_36_of_40_sensors_under_a_fast_sender_and_invents_none():
    emitters = load_scenario("suburb").emitters
    true = np.array([one.period_ms for one in emitters if isinstance(one, Periodic)])
    matches = np.abs(np.array(periods(tracked(heard(emitters, 1800))))[:, None] - true) < 4
    assert matches.any(axis=1).all()
    assert matches.any(axis=0)[1:].sum() >= 36
    assert matches.sum(axis=0).max() == 1


@pytest.mark.parametrize("seed", range(8))
def test_it_finds_a_slow_sender_wherever_it_falls_on_a_fast_one(seed):
    tracker = tracked(heard([Periodic(500, 60), Periodic(31_000, 135)], 300, seed))
    assert periods(tracker) == pytest.approx([500, 31_000], abs=0.5)


@pytest.mark.parametrize("offset", [100, 150])
def test_unlike_bursts_at_a_simple_fraction_of_one_period_stay_two_senders(offset):
    slots = np.arange(40_000)
    busy = (slots % 300 < 30) | ((slots > 20_000) & ((slots - offset) % 300 < 8))
    assert periods(tracked(busy[None].astype(np.int8))) == pytest.approx([300, 300], abs=0.1)


def test_it_follows_60_senders():
    true = np.sort(np.random.default_rng(0).uniform(10_000, 40_000, 60))
    tracker = tracked(heard([Periodic(ms, 12, jitter_ms=1, skip=0.05) for ms in true], 900))
    assert periods(tracker) == pytest.approx(true, rel=1e-4)


@pytest.mark.parametrize("slot_ms", [0.5, 50, 1000])
def test_a_period_of_15_min_is_found_at_any_slot_length(slot_ms):
    band = Band((1,), slot_ms)
    stray = Renewal(Exponential(200_000), 40)
    cells = heard([Periodic(900_000, 100, jitter_ms=2), stray], 900 * 9, band=band)
    assert periods(tracked(cells, band)) == [pytest.approx(900_000 / slot_ms, abs=3)]


def test_it_follows_a_drifting_clock():
    starts = np.cumsum(np.linspace(5000, 5010, 200)).round().astype(int)
    cells = np.zeros((1, starts[-1] + 50), np.int8)
    cells[0, starts[:, None] + np.arange(20)] = BUSY
    tracker = tracked(cells[:, : starts[-1] - 100])
    assert [sender.intervals for sender in tracker.senders(0)] == [198]
    assert np.flatnonzero(curve(tracker, 200) > 0.5)[0] == pytest.approx(100, abs=3)


def test_deafness_for_half_the_time_loses_no_sender():
    cells = heard(load_scenario("three").emitters, 120)
    cells[0, np.repeat(np.random.default_rng(0).random(8000) < 0.5, 15)] = UNKNOWN
    assert periods(tracked(cells)) == pytest.approx([102.4, 250, 730], abs=0.2)


def test_the_curve_gives_the_share_of_turns_that_are_used():
    cells = heard([Periodic(1000, 30, skip=0.4)], 400)
    tracker = tracked(cells[:, :300_000])
    chances, to_come = curve(tracker, 1000), cells[0, 300_000:].reshape(-1, 1000).mean(axis=0)
    assert chances[to_come > 0.3].mean() == pytest.approx(0.6, abs=0.2)
    assert chances[to_come < 0.1].mean() < 0.01


def test_false_alarms_that_line_up_are_not_forecast_and_a_sender_of_single_slots_is():
    tracker, highest = PeriodTracker(NOISY), 0
    for cells in np.split(heard([], 300), 300, axis=1):
        tracker.learn(cells)
        highest = max(highest, curve(tracker, 1000).max())
    assert highest < 0.05
    assert curve(tracked(heard([Periodic(5000, 1)], 120)), 5000).max() > 0.3


def test_a_sender_that_stops_is_reported_and_no_longer_forecast():
    lost = []
    tracker = PeriodTracker(NOISY, on_lost=lost.append)
    tracker.learn(heard([Periodic(700, 20, stop_s=30)], 45))
    assert [sender.period_slots for sender in lost] == [pytest.approx(700, abs=0.1)]
    assert (periods(tracker), curve(tracker, 1000).max() < 0.5) == ([], True)


def test_a_skipped_gap_keeps_the_phase_and_any_gap_is_quick():
    cells = heard([Periodic(5000, 50), Periodic(7.3, 1, stop_s=2)], 200)
    tracker = tracked(cells[:, :100_000])
    tracker.skip(60_000)
    chances = curve(tracker, 5000)
    assert cells[0, 160_000:165_000][chances > 0.5].mean() > 0.8
    tracker.skip(10**13)
    assert periods(tracker) == []


def test_senders_on_a_shared_grid_give_no_lucky_multiples():
    cells = np.zeros((1, 600_000), np.int8)
    cells[0, ::100] = np.random.default_rng(0).random(6000) < 0.15
    found = []
    tracker = PeriodTracker(Band((1,), 1), on_lost=found.append)
    tracker.learn(cells)
    assert {round(one.period_slots) for one in [*found, *tracker.senders(0)]} <= {100}


@pytest.mark.parametrize("seed", range(6))
def test_any_cells_in_any_blocks_give_the_same(seed):
    rng = np.random.default_rng(seed)
    cells = heard([Periodic(rng.uniform(3, 900), rng.uniform(1, 200)), Periodic(3100, 9)], 60, seed)
    for start in rng.integers(0, 60_000, 300):
        cells[0, start : start + int(2000 ** rng.random() ** 3)] = rng.integers(-1, 2)
    whole, cut = tracked(cells), PeriodTracker(NOISY)
    for block in np.split(cells, np.sort(rng.integers(0, 60_000, 3000)), axis=1):
        cut.learn(block)
    assert cut.senders(0) == whole.senders(0)
    assert np.array_equal(curve(cut, 999), curve(whole, 999))
    assert 0 <= curve(cut, 999).min() <= curve(cut, 999).max() <= 1


def test_arrays_of_the_wrong_shape_are_refused():
    tracker = PeriodTracker(replace(NOISY, channels_hz=(1, 2)))
    with pytest.raises(ValueError, match="3 rows of cells for 2 channels"):
        tracker.learn(np.zeros((3, 10), np.int8))
    with pytest.raises(ValueError, match="1 curves for 2 channels"):
        curve(tracker, 10)


def test_a_channel_takes_under_64_kb_however_busy():
    cells = heard([*load_scenario("suburb").emitters, Renewal(Exponential(100), 3)], 900)
    tracemalloc.start()
    tracker = tracked(cells)
    held_bytes = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert tracker.senders(0)
    assert held_bytes < 64_000


@pytest.mark.parametrize("deaf_share", [0, 0.7])
def test_the_rate_of_strays_leaves_out_senders_and_false_alarms(deaf_share):
    cells = heard([Periodic(100, 8), Renewal(Exponential(400), 3)], 300)
    cells[0, np.repeat(np.random.default_rng(0).random(10_000) < deaf_share, 30)] = UNKNOWN
    assert tracked(cells).strays()[0, 1] == pytest.approx(1 / 400, rel=0.25)
