from dataclasses import replace

import numpy as np
import pytest

from lullwatch_device.config.plan import Plan
from lullwatch_device.policy.advisor import Rules
from lullwatch_device.receivers.scanning.pace import set_pace
from lullwatch_device.receivers.scanning.schedule import Schedule
from lullwatch_device.receivers.scanning.segments import split_plan
from lullwatch_models.bundle.archive import DEFAULT_BUNDLE, read_bundle
from lullwatch_models.bundle.loaded import LoadedBundle
from lullwatch_models.horizon import Horizon, outcomes
from lullwatch_models.occupancy import UNKNOWN
from lullwatch_sim.api import simulate
from lullwatch_sim.scenario import load_scenario
from lullwatch_sim.scoring.evaluation import Setting, scored_starts
from lullwatch_sim.scoring.scanning import replay_scan, score_scan
from lullwatch_sim.tuner import scan
from tests.support.bands import assert_within_budget

# With a hold, the hit rate is that of whichever quiet channel was picked, however it is scanned.
SETTING = Setting(Horizon(10, 20), Rules(hold_ms=0, scanning=True))


def schedule(**keys):
    segments = split_plan(load_scenario("wide").channels.resolve())
    return Schedule(segments, set_pace(Plan(retune_ms=15, **keys), 8, 1, 10))


def replayed(whole, steer, **keys):
    make = LoadedBundle(read_bundle(DEFAULT_BUNDLE)).forecaster
    return replay_scan(whole, schedule(**keys), make, SETTING, steer=steer)


def ages(scanned):
    """`(frames, channels)`: the slots since each channel was heard, as each frame fell due."""
    now = np.arange(1, len(scanned.heard.cells) + 1)[:, None]
    last = np.maximum.accumulate(np.where(scanned.heard.cells != UNKNOWN, now, -(10**6)))
    return (now - last)[scanned.run.starts - 21]


@pytest.fixture(scope="module")
def whole():
    return simulate("wide", 40)


@pytest.fixture(scope="module")
def predictive(whole):
    return replayed(whole, steer=True)


def test_one_tuner_hears_one_segment_and_nothing_for_15_ms_between_two(whole):
    def heard(block_slots):
        return np.concatenate([one.cells for one in scan(whole.blocks(block_slots), schedule())])

    cells = heard(2048)
    np.testing.assert_array_equal(cells, heard(77))
    known = cells != UNKNOWN
    np.testing.assert_array_equal(cells[known], whole.cells[known])
    assert set(known.sum(axis=1)) == {0, 8}
    slots = np.flatnonzero(known.any(axis=1))
    moved = np.diff(known[slots].argmax(axis=1)) != 0
    assert set(np.diff(slots)[moved]) == {16}


def test_predictive_scanning_finds_half_as_many_idle_frames_again(whole, predictive):
    ours, theirs = (score_scan(one, SETTING) for one in (predictive, replayed(whole, steer=False)))
    assert ours["listening_share"] == pytest.approx(theirs["listening_share"], abs=0.015)
    other = simulate("wide", 40, seed=1)  # Seeds differ by 0.05 in the ratio, and 0.1 in TR.
    more = [score_scan(replayed(other, steer), SETTING) for steer in (True, False)]
    found = [one["idle_frames_per_s"] for one in (ours, theirs, *more)]
    assert sum(found[::2]) >= 1.5 * sum(found[1::2])
    assert ours["hit_rate"] <= theirs["hit_rate"]
    assert (ours["tr_share"] + more[0]["tr_share"]) / 2 > 0.5
    assert_within_budget(ours)
    assert max(ours["longest_away_ms"], theirs["longest_away_ms"]) < 1000


@pytest.mark.parametrize("seed", [0, 4])
def test_with_a_hold_it_settles_on_a_periodic_channel_of_the_clearest_segment(seed):
    setting = replace(SETTING, rules=Rules(scanning=True))
    make = LoadedBundle(read_bundle(DEFAULT_BUNDLE)).forecaster
    scanned = replay_scan(simulate("wide", 60, seed), schedule(), make, setting, steer=True)
    assert scanned.run.channel[-1] in (40, 42, 44, 46)
    scores = score_scan(scanned, setting)
    assert scores["tr_share"] > 0.35
    assert_within_budget(scores)


def test_the_forecast_for_a_channel_long_unheard_is_its_calibrated_duty_average(whole, predictive):
    starts = scored_starts(whole, SETTING)
    scored = np.isin(predictive.run.starts, starts)
    said, age = predictive.run.where(scored).forecast, ages(predictive)[scored]
    seen = outcomes(whole.labels, starts, 10)
    fresh, old = (age == 0) & seen.scorable, (age > 100) & seen.scorable
    for half in (said.risk < np.median(said.risk[old]), said.risk >= np.median(said.risk[old])):
        assert said.risk[old & half].mean() == pytest.approx(seen.hit[old & half].mean(), rel=0.25)
    assert said.starts_idle[age > 100].mean() == pytest.approx(
        seen.starts_idle[age > 100].mean(), abs=0.03
    )
    assert (said.risk[fresh] < 0.01).mean() > 0.2
    assert not (said.risk[old] < 0.01).any()


def test_no_channel_is_advised_once_it_has_gone_unheard_for_a_second(whole):
    opening = replace(whole, cells=whole.cells[:8000], status=whole.status[:8000])
    scanned = replayed(opening, steer=False, revisit_ms=4000)
    age, run = ages(scanned), scanned.run
    sent = np.flatnonzero(run.mode != "WAIT")
    assert len(sent) > 400
    assert age[sent, run.channel[sent]].max() < 1000
    assert (age >= 1000).mean() > 0.5
    assert np.isnan(run.forecast.risk[age >= 1000]).all()
