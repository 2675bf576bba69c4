"""The tracker against senders that change channel."""

import numpy as np
import pytest

from lullwatch_models.occupancy import BUSY, Band
from lullwatch_models.periods.tracker import PeriodTracker

pytestmark = pytest.mark.kernel

BAND = Band(tuple(range(8)), 1)


def band_of(slots, *senders, seed=0):
    """`(channels, slots)`. Each sender is its starts, its length and the channels it draws from."""
    cells, rng = np.zeros((8, slots + 100), np.int8), np.random.default_rng(seed)
    for starts, length, channels in senders:
        for start in np.round(starts).astype(int):
            cells[rng.choice(channels), start : start + length] = BUSY
    return cells[:, :slots]


def tracked(cells):
    tracker = PeriodTracker(BAND)
    tracker.learn(cells)
    return tracker


def listed(tracker):
    return [(round(one.period_slots), one.channels) for one in tracker.all_senders()]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("channels", [(1, 2), (0, 4, 7), tuple(range(8))])
def test_a_hopper_is_listed_once_beside_a_fixed_sender_and_strays(channels, seed):
    hopper, fixed = np.arange(70, 200_000, 1730.4), np.arange(300, 200_000, 910)
    strays = np.random.default_rng(seed).uniform(0, 200_000, 150)
    senders = (hopper, 20, channels), (fixed, 8, [3]), (strays, 20, [5, 6])
    found = tracked(band_of(200_000, *senders, seed=seed)).all_senders()
    assert [round(one.period_slots) for one in found] == [910, 1730]
    assert found[0].channels == (3,)
    assert set(channels) <= set(found[1].channels)


def test_a_wide_sender_is_no_hopper():
    starts = np.arange(70, 60_000, 1000)
    cells = band_of(60_000, *((starts, 20, [channel]) for channel in (2, 3, 4)))
    assert listed(tracked(cells)) == [(1000, (2,)), (1000, (3,)), (1000, (4,))]


def test_a_hoppers_risk_is_spread_over_its_channels():
    tracker = tracked(band_of(200_000, (np.arange(500, 200_000, 1000), 20, [0, 1, 2, 3])))
    curves = np.empty((8, 1000), np.float32)
    tracker.predict(curves)
    assert curves[:4, 510].min() > 0.12
    assert curves[4:].max() < 0.01
    assert curves[:, :480].max() < 0.01


def test_one_with_a_fixed_order_is_listed_once_and_forecast_on_the_right_channel():
    senders = [(np.arange(100 + 200 * n, 80_000, 800), 10, [n]) for n in range(4)]
    tracker, curves = tracked(band_of(80_000, *senders)), np.empty((8, 200), np.float32)
    tracker.predict(curves)
    assert listed(tracker) == [(200, (0, 1, 2, 3))]
    assert curves[0, 105] > 0.9
    assert curves[1:].max() < 0.01


def test_in_a_crowd_with_one_period_a_newcomer_is_forecast_from_its_first_burst():
    phases = np.random.default_rng(0).uniform(0, 9000, 20)
    crowd = [(np.arange(phase, 100_000, 10_000), 4, range(8)) for phase in phases]
    turns = tracked(band_of(100_000, *crowd, ([99_500], 4, [0]))).turns(109_400, 109_600)
    assert turns.start_slot == pytest.approx(109_500, abs=1)
    assert 0.2 < turns.chance.sum() < 0.7


def test_turns_are_given_an_hour_ahead():
    starts = np.arange(5000, 9 * 36_000, 36_000)  # Half an hour, in slots of 50 ms.
    turns = tracked(band_of(9 * 36_000, (starts, 10, [6]))).turns(9 * 36_000, 11 * 36_000)
    assert turns.channel.tolist() == [6, 6]
    assert turns.start_slot == pytest.approx(5000 + 36_000 * np.array([9, 10]), abs=1)
    assert turns.chance.min() > 0.8


@pytest.mark.parametrize("grid_slots", [1, 27])
def test_random_bursts_make_no_hopper_even_on_a_grid(grid_slots):
    starts = np.random.default_rng(0).integers(300_000 // grid_slots, size=1500) * grid_slots
    lost = []
    tracker = PeriodTracker(BAND, on_lost=lost.append)
    tracker.learn(band_of(300_000, (starts, 5, range(8))))
    assert lost + tracker.all_senders() == []


def test_any_blocks_give_the_same():
    hoppers = [(np.arange(9, 60_000, period), 12, range(8)) for period in (700.3, 1111)]
    cells, cut = band_of(60_000, *hoppers), PeriodTracker(BAND)
    for block in np.split(cells, np.sort(np.random.default_rng(0).integers(0, 60_000, 900)), 1):
        cut.learn(block)
    assert len(cut.hoppers()) == 2
    assert cut.all_senders() == tracked(cells).all_senders()
